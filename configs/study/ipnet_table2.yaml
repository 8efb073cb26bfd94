# the IPNet paper's Table 2: trained on one data set, tested on another
title: Prototype heads across data sets
description: Table 2 of Chowdhury and Bathula (2021), 2-way.
keys: {recipe: paper, way: 2, trained_on.way: 2}
rows:
  - {label: "{trained_on.data} to {data} {shot}-shot", trained_on.data: derm7pt, data: [sd198, isic2018], shot: [3, 5]}
  - {label: "{trained_on.data} to {data} {shot}-shot", trained_on.data: isic2018, data: [sd198, derm7pt], shot: [3, 5]}
  - {label: "{trained_on.data} to {data} {shot}-shot", trained_on.data: sd198, data: [derm7pt, isic2018], shot: [3, 5]}
columns:
  - {label: PNet, model: pnet}
  - {label: RRPNet, model: rrpnet}
  - {label: IPNet, model: ipnet}
seeds: [0, 1, 2]
published:
  derm7pt to sd198 3-shot: {PNet: "58.44", RRPNet: "69.80", IPNet: "71.25"}
  derm7pt to isic2018 3-shot: {PNet: "60.32", RRPNet: "70.12", IPNet: "72.60"}
  isic2018 to sd198 3-shot: {PNet: "60.23", RRPNet: "68.10", IPNet: "71.32"}
  isic2018 to derm7pt 3-shot: {PNet: "61.23", RRPNet: "67.50", IPNet: "70.21"}
  sd198 to derm7pt 3-shot: {PNet: "62.77", RRPNet: "70.00", IPNet: "73.11"}
  sd198 to isic2018 3-shot: {PNet: "61.98", RRPNet: "68.32", IPNet: "71.10"}
  derm7pt to sd198 5-shot: {PNet: "63.66", RRPNet: "72.80", IPNet: "76.54"}
  derm7pt to isic2018 5-shot: {PNet: "63.11", RRPNet: "71.23", IPNet: "75.22"}
  isic2018 to sd198 5-shot: {PNet: "67.22", RRPNet: "72.45", IPNet: "76.58"}
  isic2018 to derm7pt 5-shot: {PNet: "66.90", RRPNet: "71.63", IPNet: "74.12"}
  sd198 to derm7pt 5-shot: {PNet: "68.9", RRPNet: "74.38", IPNet: "77.11"}
  sd198 to isic2018 5-shot: {PNet: "67.2", RRPNet: "71.23", IPNet: "75.21"}
