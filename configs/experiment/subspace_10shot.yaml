# @package _global_
# the subspace paper's Table 3: all classes, 10 supports and 10 queries each
defaults:
  - override /model: scnmfs
  - override /data: bloodmnist

classes: all
way: all
shot: 10
query: 10
image_size: 50
default_weights:
  resnet18: resnet18.tv_in1k
model_defaults:
  unit_codes: false
