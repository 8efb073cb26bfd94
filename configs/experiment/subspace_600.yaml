# @package _global_
# the subspace paper's Table 2: ten partitions of 600 supports and 160 queries
defaults:
  - override /model: scnmfs
  - override /data: bloodmnist

classes: all
split: random
way: all
support_size: 600
query_size: 160
episodes: 10
image_size: 50
default_weights:
  resnet18: resnet18.tv_in1k
model_defaults:
  unit_codes: false
