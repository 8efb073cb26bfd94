# @package _global_
# nearest class mean, on centred, unit-length features
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: simpleshot
