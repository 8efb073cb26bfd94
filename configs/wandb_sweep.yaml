# For `wandb sweep`. Every job has stage=val, so the search never sees a test episode.
program: train.py
method: bayes
run_cap: 30
metric:
  name: val/accuracy
  goal: maximize
parameters:
  train.optimizer:
    values: [sgd, adam]
  train.learning_rate:
    distribution: log_uniform_values
    min: 0.001
    max: 0.1
  train.augment.rotation:
    values: [0, 15, 30]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - model=ipnet
  - recipe=paper
  - data=isic2018
  - stage=val
  - logger=wandb
  - ${args_no_hyphens}
