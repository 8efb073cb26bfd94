# @package _global_
# supervised NMF that learns one code per class
defaults:
  - override /backbone: resnet18
  - override /recipe: paper

model:
  name: scnmfs
  rank: 30
  solver: fast
  iterations: auto
  beta: 0.5
  neighbours: 5
