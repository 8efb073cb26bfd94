# @package _global_
# transductive: prototypes rectified by the queries (BD-CSPN)
defaults:
  - override /backbone: dinov2
  - override /recipe: paper

model:
  name: bdcspn
  temperature: 10.0
  kept_queries: 8
  score_shifted: true
  centre: false
