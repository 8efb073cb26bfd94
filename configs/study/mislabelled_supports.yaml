# whether RRPNet and IPNet are more robust than PNet to wrong labels
title: Mislabelled supports
description: 2-way 5-shot. The same episodes, with none, one or two of each class's five supports given the other class's label.
keys: {recipe: paper, way: 2, shot: 5, trained_on.data: "{data}", trained_on.way: 2}
rows: {label: "{data} noise {support_noise}", data: [isic2018, derm7pt, sd198], support_noise: [0.0, 0.2, 0.4]}
x: support_noise
columns:
  - {label: PNet, model: pnet}
  - {label: RRPNet, model: rrpnet}
  - {label: IPNet, model: ipnet}
seeds: [0, 1, 2]
