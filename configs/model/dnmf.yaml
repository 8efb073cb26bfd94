# @package _global_
# discriminative NMF, whose codes also predict the labels
defaults:
  - override /backbone: resnet18
  - override /recipe: paper

model:
  name: dnmf
  rank: 30
  solver: fast
  iterations: auto
  alpha: 0.5
  neighbours: 5
  unit_codes: true
