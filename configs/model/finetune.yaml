# @package _global_
# a cosine classifier tuned to each episode; model.layers=N tunes the backbone's last N blocks too
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: finetune
  iterations: 25
  learning_rate: 0.001
  temperature: 10.0
  unit_length: true
  layers: 0
  backbone_learning_rate: 0.00005
