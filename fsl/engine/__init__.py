"""Lightning modules, the data module, and the runs that join them."""
