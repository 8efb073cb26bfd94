"""Statistics: figures from scores and predictions, and their intervals."""
