# @package _global_
# transductive: neighbouring queries are drawn to one class
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: laplacianshot
  neighbours: 2
  neighbour_weight: 0.7
  iterations: 20
  score_shifted: true
  centre: false
