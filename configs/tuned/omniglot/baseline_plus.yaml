# @package _global_
# A short training, on 60,000 images.
defaults:
  - override /backbone: conv4
  - override /recipe: transfer

model:
  scale: 10.0 # The authors' code uses this for Omniglot's many classes.

train:
  episodes: 2000
  validate_every: 500
  validation_episodes: 100
