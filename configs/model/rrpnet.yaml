# @package _global_
# PNet with less weight on supports far from the rest of their class
defaults:
  - override /recipe: medfsl

model:
  name: rrpnet
