# @package _global_
# nearest neighbours on frozen features
defaults:
  - override /backbone: resnet18
  - override /recipe: paper

model:
  name: knn
  neighbours: 5
