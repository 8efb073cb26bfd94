# @package _global_
# prototypical network: each class is the mean of its supports
defaults:
  - override /recipe: medfsl

model:
  name: pnet
