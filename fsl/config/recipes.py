"""The networks that start from random weights."""

NETWORKS_TRAINED_FROM_SCRATCH = ("conv4", "conv6", "mddnet")
