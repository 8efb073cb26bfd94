# @package _global_
# transductive: a classifier tuned to make the queries confident
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: transductive_finetune
  iterations: 25
  learning_rate: 0.00005
  temperature: 1.0
  similarity: cosine
  centre: false
