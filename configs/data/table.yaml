# @package _global_
# your own images, listed in a CSV, TSV or Excel file
data:
  name: table
  root: null
  file: null
  sheet: null
  image_column: image
  label_column: label
  group_column: auto
  split_column: auto
  labels: auto
