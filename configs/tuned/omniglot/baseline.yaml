# @package _global_
# A short training, on 60,000 images.
defaults:
  - override /backbone: conv4
  - override /recipe: transfer

train:
  episodes: 2000
  validate_every: 500
  validation_episodes: 100
