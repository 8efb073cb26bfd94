# @package _global_
# recommended: ridge regression on whitened DINOv2 features
defaults:
  - override /backbone: dinov2_salient
  - override /recipe: paper

model:
  name: auto
  penalty: 1.0
  shrinkage: 0.9
  block: 384
  centre: training
  adapt: false # true is recipe=adapt: medfsl train tunes the backbone on the training classes
