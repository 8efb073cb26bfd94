# @package _global_
# the earlier recipe of auto, on the slower features of dinov2_pooled
defaults:
  - override /backbone: dinov2_pooled
  - override /recipe: paper

model:
  name: auto_v1
  penalty: 1.0
  shrinkage: 0.9
  block: 384
