# @package _global_
# episodes of 20 classes, by Adam
defaults:
  - paper
  - _self_

train:
  episodes: 2000
  way: 20
  optimizer: adam
