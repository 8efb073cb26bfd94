# the subspace paper's Table 3: 10 supports per class, against an Omniglot PNet
title: Subspaces at 10 supports per class
description: Table 3 of Fan, Cai and Niranjan (2024), at rank 30. All classes, 10 queries per class, ResNet-18 at 50 px; the PNet is a Conv-4 at 28 px.
keys: {backbone: resnet18.tv_in1k, shot: 10, query: 10, image_size: 50}
rows:
  data: [breast_cancer, brain_tumor, covid_ct, deepdrid, bloodmnist, breastmnist, dermamnist, octmnist, organamnist, organcmnist, organsmnist, pathmnist, pneumoniamnist, tissuemnist]
columns:
  - {label: Omniglot PNet, model: pnet, backbone: conv4, trained_on.data: omniglot, trained_on.shot: 10, image_size: auto}
  - {label: Raw, model: knn}
  - {label: SVD, model: svd}
  - {label: NMF, model: nmf, model.unit_codes: false}
  - {label: DNMF, model: dnmf, model.unit_codes: false}
  - {label: SCNMFS, model: scnmfs}
  - {label: NMF on unit codes, model: nmf}
published:
  covid_ct: {Omniglot PNet: "51.00", Raw: "51.00", SVD: "51.33", NMF: "57.00", DNMF: "51.33", SCNMFS: "51.33"}
  breast_cancer: {Omniglot PNet: "70.00", Raw: "74.00", SVD: "74.50", NMF: "77.00", DNMF: "71.00", SCNMFS: "71.00"}
  pneumoniamnist: {Omniglot PNet: "70.0", Raw: "73.5", SVD: "74.00", NMF: "82.50", DNMF: "77.00", SCNMFS: "73.50"}
  breastmnist: {Omniglot PNet: "59.5", Raw: "62.5", SVD: "62.00", NMF: "65.00", DNMF: "61.50", SCNMFS: "64.50"}
  brain_tumor: {Omniglot PNet: "59.75", Raw: "56.75", SVD: "56.75", NMF: "62.25", DNMF: "58.25", SCNMFS: "62.75"}
  bloodmnist: {Omniglot PNet: "4.88", Raw: "55.5", SVD: "55.12", NMF: "57.25", DNMF: "49.50", SCNMFS: "56.75"}
  dermamnist: {Omniglot PNet: "29.14", Raw: "33.00", SVD: "33.57", NMF: "35.86", DNMF: "31.00", SCNMFS: "35.57"}
  octmnist: {Omniglot PNet: "25.0", Raw: "28.25", SVD: "28.00", NMF: "36.50", DNMF: "31.25", SCNMFS: "30.00"}
  organamnist: {Omniglot PNet: "55.18", Raw: "63.73", SVD: "63.27", NMF: "65.18", DNMF: "64.27", SCNMFS: "61.45"}
  organcmnist: {Omniglot PNet: "49.64", Raw: "60.18", SVD: "59.55", NMF: "63.18", DNMF: "58.64", SCNMFS: "56.09"}
  organsmnist: {Omniglot PNet: "38.0", Raw: "43.82", SVD: "42.91", NMF: "45.18", DNMF: "41.27", SCNMFS: "42.18"}
  tissuemnist: {Omniglot PNet: "25.5", Raw: "24.5", SVD: "23.75", NMF: "26.88", DNMF: "22.25", SCNMFS: "27.50"}
