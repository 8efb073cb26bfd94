"""Grids of runs from a YAML file, and the report on them."""
