"""Finding what is wrong with a data set before anyone spends an afternoon on it."""
