# @package _global_
# the subspace paper's Table 2: ten partitions of 300 supports and 80 queries
defaults:
  - override /model: scnmfs
  - override /data: bloodmnist

classes: all
split: random
way: all
support_size: 300
query_size: 80
episodes: 10
image_size: 50
default_weights:
  resnet18: resnet18.tv_in1k
model_defaults:
  unit_codes: false
