# the subspace paper's Table 2: 300 and 600 supports
title: Subspaces at 300 and 600 supports
description: Table 2 of Fan, Cai and Niranjan (2024). Ten random partitions, ResNet-18 at 50 px, rank 30. Augmented is k-NN with two rotated and cropped copies of each support.
keys: {backbone: resnet18.tv_in1k, split: random, episodes: 10, image_size: 50}
rows:
  - label: "{data} 300"
    data: &all [breast_cancer, brain_tumor, covid_ct, deepdrid, bloodmnist, breastmnist, dermamnist, octmnist, organamnist, organcmnist, organsmnist, pathmnist, pneumoniamnist, tissuemnist]
    support_size: 300
    query_size: 80
  - {label: "{data} 600", data: *all, support_size: 600, query_size: 160}
columns:
  - {label: Augmented, model: knn, support_augment: 2}
  - {label: Raw, model: knn}
  - {label: SVD, model: svd}
  - {label: NMF, model: nmf, model.unit_codes: false}
  - {label: DNMF, model: dnmf, model.unit_codes: false}
  - {label: SCNMFS, model: scnmfs}
published:
  breast_cancer 300: {Augmented: "40.75", Raw: "65.00", SVD: "70.25", NMF: "62.00", DNMF: "69.00", SCNMFS: "77.75"}
  breast_cancer 600: {Augmented: "42.75", Raw: "69.00", SVD: "72.25", NMF: "65.25", DNMF: "70.38", SCNMFS: "75.32"}
  brain_tumor 300: {Augmented: "58.00", Raw: "63.75", SVD: "65.00", NMF: "64.50", DNMF: "64.00", SCNMFS: "66.00"}
  brain_tumor 600: {Augmented: "59.40", Raw: "69.62", SVD: "69.38", NMF: "66.75", DNMF: "65.25", SCNMFS: "67.88"}
  covid_ct 300: {Augmented: "62.70", Raw: "78.00", SVD: "75.25", NMF: "71.00", DNMF: "72.25", SCNMFS: "71.75"}
  covid_ct 600: {Augmented: "62.12", Raw: "81.50", SVD: "79.25", NMF: "77.50", DNMF: "76.12", SCNMFS: "70.75"}
  deepdrid 300: {Augmented: "24.85", Raw: "45.00", SVD: "43.50", NMF: "41.75", DNMF: "45.50", SCNMFS: "47.72"}
  deepdrid 600: {Augmented: "30.91", Raw: "54.50", SVD: "54.50", NMF: "52.38", DNMF: "53.25", SCNMFS: "49.50"}
  bloodmnist 300: {Augmented: "18.50", Raw: "34.75", SVD: "42.25", NMF: "32.25", DNMF: "39.75", SCNMFS: "46.75"}
  bloodmnist 600: {Augmented: "15.12", Raw: "37.62", SVD: "45.00", NMF: "39.75", DNMF: "41.50", SCNMFS: "48.88"}
  breastmnist 300: {Augmented: "71.75", Raw: "72.74", SVD: "73.75", NMF: "70.50", DNMF: "71.75", SCNMFS: "68.75"}
  breastmnist 600: {Augmented: "71.44", Raw: "74.50", SVD: "73.12", NMF: "70.87", DNMF: "72.62", SCNMFS: "68.62"}
  dermamnist 300: {Augmented: "18.00", Raw: "23.75", SVD: "29.50", NMF: "23.75", DNMF: "27.25", SCNMFS: "37.75"}
  dermamnist 600: {Augmented: "20.62", Raw: "28.62", SVD: "32.38", NMF: "27.38", DNMF: "31.87", SCNMFS: "38.50"}
  octmnist 300: {Augmented: "23.00", Raw: "29.00", SVD: "30.75", NMF: "29.75", DNMF: "30.50", SCNMFS: "31.75"}
  octmnist 600: {Augmented: "25.38", Raw: "34.62", SVD: "34.25", NMF: "29.88", DNMF: "29.25", SCNMFS: "37.38"}
  organamnist 300: {Augmented: "17.25", Raw: "23.50", SVD: "35.00", NMF: "27.75", DNMF: "30.25", SCNMFS: "42.75"}
  organamnist 600: {Augmented: "17.12", Raw: "34.62", SVD: "40.88", NMF: "34.63", DNMF: "39.12", SCNMFS: "46.12"}
  organcmnist 300: {Augmented: "20.00", Raw: "21.50", SVD: "29.50", NMF: "20.25", DNMF: "28.00", SCNMFS: "35.75"}
  organcmnist 600: {Augmented: "12.75", Raw: "28.75", SVD: "34.25", NMF: "28.12", DNMF: "30.87", SCNMFS: "42.25"}
  organsmnist 300: {Augmented: "13.75", Raw: "22.50", SVD: "24.25", NMF: "18.50", DNMF: "24.75", SCNMFS: "30.25"}
  organsmnist 600: {Augmented: "13.88", Raw: "25.25", SVD: "28.75", NMF: "26.25", DNMF: "27.00", SCNMFS: "32.38"}
  pathmnist 300: {Augmented: "18.75", Raw: "28.75", SVD: "45.75", NMF: "34.75", DNMF: "44.00", SCNMFS: "54.75"}
  pathmnist 600: {Augmented: "17.00", Raw: "33.25", SVD: "45.13", NMF: "39.62", DNMF: "44.50", SCNMFS: "54.62"}
  pneumoniamnist 300: {Augmented: "54.50", Raw: "66.75", SVD: "72.75", NMF: "63.25", DNMF: "74.25", SCNMFS: "80.75"}
  pneumoniamnist 600: {Augmented: "50.37", Raw: "71.00", SVD: "76.25", NMF: "71.12", DNMF: "74.12", SCNMFS: "81.12"}
  tissuemnist 300: {Augmented: "10.63", Raw: "17.25", SVD: "20.00", NMF: "15.50", DNMF: "18.75", SCNMFS: "21.75"}
  tissuemnist 600: {Augmented: "13.13", Raw: "19.38", SVD: "19.88", NMF: "19.38", DNMF: "18.88", SCNMFS: "23.62"}
