# @package _global_
# A short training, on 40,000 images.
defaults:
  - override /backbone: conv4
  - override /recipe: omniglot_metric

train:
  episodes: 500
  way: 10
  query: 3
  validate_every: 250
  validation_episodes: 100
