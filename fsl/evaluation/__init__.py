"""Metrics, intervals and result files, all computed from stored scores."""
