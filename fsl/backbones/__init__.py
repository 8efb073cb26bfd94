"""Backbones: images in, features out. Importing this package registers the built-in ones."""

from fsl.backbones.base import BACKBONES, Backbone
from fsl.backbones.conv import Conv4, Conv6
from fsl.backbones.pretrained import load_pretrained

__all__ = ["BACKBONES", "Backbone", "Conv4", "Conv6", "load_pretrained"]
