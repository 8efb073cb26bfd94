# the subspace heads' accuracy at ranks from 2 to 70
title: Accuracy against rank
description: Ten random partitions of 300 supports and 80 queries, ResNet-18 at 50 px. It describes; to choose a rank, use stage=val.
keys: {backbone: resnet18.tv_in1k, split: random, support_size: 300, query_size: 80, episodes: 10, image_size: 50}
rows:
  label: "{data} rank {model.rank}"
  data: [breast_cancer, brain_tumor, covid_ct, deepdrid, bloodmnist, breastmnist, dermamnist, octmnist, organamnist, organcmnist, organsmnist, pathmnist, pneumoniamnist, tissuemnist]
  model.rank: [2, 5, 10, 20, 30, 50, 70]
x: model.rank
columns:
  - {label: SVD, model: svd}
  - {label: NMF, model: nmf, model.unit_codes: false}
  - {label: DNMF, model: dnmf, model.unit_codes: false}
  - {label: SCNMFS, model: scnmfs}
