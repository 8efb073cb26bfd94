# @package _global_
# FEAT: PNet, with prototypes that a transformer adapts to each other
defaults:
  - override /recipe: learned_metric

model:
  name: feat
  temperature: 16.0
  contrastive: 0.1
  dropout: 0.5
  distance: squared
