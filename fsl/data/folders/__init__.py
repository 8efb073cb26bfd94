"""Folders of images, and the other files that lie among them."""
