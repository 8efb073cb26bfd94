# @package _global_
# ours and then episodes, for a head with layers of its own
train:
  strategy: pretrain_episodic
  pretrain_share: 0.5
  label_smoothing: 0 # It would apply to the head's scores too, which needn't be logits.
