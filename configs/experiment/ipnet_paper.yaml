# @package _global_
# the IPNet paper's setting: Conv-6 at 84 px, by default on ISIC, 2-way
defaults:
  - override /backbone: conv6
  - override /data: isic2018
  - override /recipe: paper

image_size: 84
