# @package _global_
# logistic regression on frozen features
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: logistic
  penalty: 1.0
  iterations: 100
