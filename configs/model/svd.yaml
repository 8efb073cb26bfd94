# @package _global_
# nearest neighbours in the supports' SVD subspace
defaults:
  - override /backbone: resnet18
  - override /recipe: paper

model:
  name: svd
  rank: 30
  solver: fast
  neighbours: 5
