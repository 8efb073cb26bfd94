# @package _global_
# ridge regression on frozen features
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: ridge
  penalty: 1.0
