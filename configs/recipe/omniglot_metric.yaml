# @package _global_
# 5-shot episodes, by AdamW, for a head with layers of its own on Omniglot
defaults:
  - paper
  - _self_

train:
  shot: 5
  batch_size: 2
  optimizer: adamw
  schedule: cosine
