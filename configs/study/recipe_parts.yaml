# what each part of the training recipe adds, on classes held out of training
title: Parts of the training recipe
description: Conv-6 with PNet's head after 15,000 images, 2-way 5-shot. Each row trains on some classes and scores others. ISIC's rare classes take no part.
keys: {model: pnet, recipe: medfsl, classes: novel, way: 2, shot: 5, episodes: 1000, train.episodes: 500, train.validate_every: 500, train.validation_episodes: 20}
rows:
  - {label: ISIC 1, data: isic2018, image_size: 42, data.train_classes: "[NV,MEL]", data.test_classes: "[BKL,BCC]"}
  - {label: Blood 1, data: bloodmnist, data.test_classes: "[basophil,eosinophil,erythroblast,lymphocyte]"}
  - {label: ISIC 2, data: isic2018, image_size: 42, data.train_classes: "[MEL,BKL]", data.test_classes: "[NV,BCC]"}
  - {label: Blood 2, data: bloodmnist, data.test_classes: '[monocyte,neutrophil,platelet,"immature granulocytes(myelocytes, metamyelocytes and promyelocytes)"]'}
  - {label: ISIC 3, data: isic2018, image_size: 42, data.train_classes: "[NV,BCC]", data.test_classes: "[MEL,BKL]"}
  - {label: PAD-UFES-20, data: pad_ufes_20, image_size: 42, data.test_classes: "[NEV,SCC,SEK]"}
columns:
  - {label: Default}
  - {label: Paper, recipe: paper}
  - {label: No hidden layer, train.hidden_size: 0}
  - {label: No contrastive term, train.contrastive: 0}
  - {label: Neither, train.hidden_size: 0, train.contrastive: 0}
  - {label: Contrastive 1, train.contrastive: 1}
  - {label: SGD, train.optimizer: sgd, train.weight_decay: 0, train.schedule: constant}
  - {label: No smoothing, train.label_smoothing: 0}
  - {label: Unbalanced, train.balance_classes: false}
  - {label: Mild augmentation, train.augment.rotation: 30, train.augment.scale: 0.2, train.augment.shift: 0, train.augment.colour: 0}
  - {label: Then episodes, train.strategy: pretrain_episodic}
  - {label: Only episodes, train.strategy: pretrain_episodic, train.pretrain_share: 0}
