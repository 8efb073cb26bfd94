"""Labelling a folder of images: which to ask about, what was answered, and a head's fit to that."""
