"""Quicker or leaner arithmetic that gives a network's own results."""
