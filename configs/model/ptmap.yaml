# @package _global_
# transductive: a power transform and optimal transport (PT-MAP)
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: ptmap
  power: 0.5
  temperature: 10.0
  step_size: 0.2
  iterations: 20
  centre: true
