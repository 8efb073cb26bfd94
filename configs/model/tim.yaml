# @package _global_
# transductive: information maximisation (TIM)
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: tim
  iterations: 1000
  learning_rate: 0.0001
  temperature: 15.0
  support_weight: 0.1
  confidence_weight: 0.1
  balance_weight: 1.0
  similarity: squared_distance
  centre: false
