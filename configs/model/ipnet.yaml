# @package _global_
# PNet with each support weighted by its influence (the default)
defaults:
  - override /recipe: medfsl

model:
  name: ipnet
  normalise: ${oc.select:recipe.ipnet_normalise,sum} # sum, unless the recipe says otherwise
  kernel: linear
  bandwidth: 1.0
  distance: squared
