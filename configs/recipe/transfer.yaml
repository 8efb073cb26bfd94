# @package _global_
# ours with a plain classifier, as Baseline and Baseline++ train
train:
  label_smoothing: 0
  hidden_size: 0
  contrastive: 0
