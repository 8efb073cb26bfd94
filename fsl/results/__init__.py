"""A run's result files, and the terms in which they describe its method."""
