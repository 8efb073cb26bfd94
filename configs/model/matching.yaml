# @package _global_
# Matching Networks: a query attends to the supports, after LSTMs have put both in context
defaults:
  - override /recipe: learned_metric

model:
  name: matching
  reads: 2
