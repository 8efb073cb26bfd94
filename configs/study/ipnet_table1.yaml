# the IPNet paper's Table 1: trained and tested on the same data set
title: Prototype heads within each data set
description: Table 1 of Chowdhury and Bathula (2021). One Conv-6 is trained for each data set, way and seed, and tested at both shots. Published AUCs are given in percent, as ours are.
keys: {recipe: paper, trained_on.data: "{data}", trained_on.way: "{way}"}
rows:
  - {label: "{data} {way}-way {shot}-shot", data: isic2018, way: 2, shot: [3, 5]}
  - {label: "{data} {way}-way {shot}-shot", data: [derm7pt, sd198], way: [2, 5], shot: [3, 5]}
columns:
  - {label: PNet, model: pnet}
  - {label: RRPNet, model: rrpnet}
  - {label: IPNet, model: ipnet}
seeds: [0, 1, 2]
published:
  isic2018 2-way 3-shot: {PNet: "65.52 (71)", MDDNet: "73.50 (76)", RRPNet: "76.32 (79)", IPNet: "79.00 (83)"}
  isic2018 2-way 5-shot: {PNet: "74.21 (75)", MDDNet: "79.70 (83)", RRPNet: "80.25 (84)", IPNet: "84.20 (87)"}
  derm7pt 2-way 3-shot: {PNet: "61.23 (64)", MDDNet: "66.80 (65)", RRPNet: "72.10 (74)", IPNet: "75.66 (79)"}
  derm7pt 2-way 5-shot: {PNet: "67.21 (69)", MDDNet: "69.50 (73)", RRPNet: "77.49 (80)", IPNet: "80.21 (86)"}
  derm7pt 5-way 3-shot: {PNet: "60.23 (62)", RRPNet: "70.36 (67)", IPNet: "75.35 (77)"}
  derm7pt 5-way 5-shot: {PNet: "63.21 (66)", RRPNet: "75.56 (75)", IPNet: "78.39 (82)"}
  sd198 2-way 3-shot: {PNet: "67.21 (70)", MDDNet: "72.10 (75)", RRPNet: "74.89 (76)", IPNet: "78.41 (83)"}
  sd198 2-way 5-shot: {PNet: "74.22 (78)", MDDNet: "80.20 (86)", RRPNet: "80.23 (86)", IPNet: "84.20 (87)"}
  sd198 5-way 3-shot: {PNet: "66.21 (69)", RRPNet: "74.36 (75)", IPNet: "77.23 (81)"}
  sd198 5-way 5-shot: {PNet: "71.69 (76)", RRPNet: "77.90 (82)", IPNet: "81.44 (84)"}
