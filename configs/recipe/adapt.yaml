# @package _global_
# tunes a copy of the last blocks of model=auto's network; the same as model.adapt=true
train:
  strategy: adapt
  episodes: 1000
  learning_rate: 0.0005
  hidden_size: 512
  contrastive: 3
  validate_every: 334
