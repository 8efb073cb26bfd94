"""Catalogs of images, their splits, and the episodes drawn from them."""
