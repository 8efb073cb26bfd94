# @package _global_
# Relation Networks: a small network compares a query's feature map with each class's
defaults:
  - override /recipe: learned_metric

model:
  name: relation
  channels: 64
  hidden_size: 8
