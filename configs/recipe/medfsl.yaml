# @package _global_
# ours: supervised steps with a contrastive term, by AdamW
# Its other keys are the defaults in config.yaml.
train:
  strategy: supervised
