# @package _global_
# handwritten characters: 964 training and 659 test classes
defaults:
  - override /recipe: omniglot

data:
  name: omniglot
  root: null
classes: novel
way: 5
image_size: 28
train:
  augment:
    rotation: 15
    scale: 0.1
    flips: false
