# @package _global_
# A short training, on 100,000 images.
defaults:
  - override /backbone: conv4
  - override /recipe: omniglot_metric

train:
  episodes: 2000
  way: 5
  validate_every: 500
  validation_episodes: 100
