# @package _global_
# Baseline: supervised training, then a linear classifier for each episode
defaults:
  - override /recipe: transfer

model:
  name: baseline
  steps: 100
  learning_rate: 0.01
