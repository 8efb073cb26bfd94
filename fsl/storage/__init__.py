"""Files that are whole or absent: atomic writes, and the cache built on them."""
