"""The image formats that need more than Pillow."""
