# @package _global_
# transductive: TIM for queries of unequal classes
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: alpha_tim
  alpha: auto
  iterations: 1000
  learning_rate: 0.0001
  temperature: 15.0
  similarity: squared_distance
  centre: false
