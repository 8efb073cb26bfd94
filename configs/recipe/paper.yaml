# @package _global_
# the IPNet paper's: episodes, by SGD; a head that passes no gradient stays frozen
recipe:
  ipnet_normalise: minmax # As in the first author's public code.

train:
  strategy: episodic
  episodes: 5000
  way: null
  batch_size: 5
  optimizer: sgd
  weight_decay: 0
  schedule: constant
  label_smoothing: 0
  hidden_size: 0
  contrastive: 0
  augment:
    rotation: 30
    scale: 0.2
    shift: 0
    colour: 0
  validate_every: 500
