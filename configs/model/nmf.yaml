# @package _global_
# nearest neighbours after non-negative matrix factorisation (NMF)
defaults:
  - override /backbone: resnet18
  - override /recipe: paper

model:
  name: nmf
  rank: 30
  solver: fast
  iterations: auto
  neighbours: 5
  unit_codes: true
