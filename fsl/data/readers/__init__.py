"""One reader a data set. Importing this package registers them."""

from fsl.data.readers import derm7pt, digits, isic2018, medmnist, sd198

__all__ = ["derm7pt", "digits", "isic2018", "medmnist", "sd198"]
