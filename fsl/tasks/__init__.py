"""What a classifier is asked about each case, such as which one of several classes it is of."""
