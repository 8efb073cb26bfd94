"""Heads: support and query features in, class scores out. Importing this package registers the built-in ones."""

from fsl.heads.base import HEADS, Head, State
from fsl.heads.ipnet import IPNet
from fsl.heads.pnet import PNet
from fsl.heads.rrpnet import RRPNet

__all__ = ["HEADS", "Head", "IPNet", "PNet", "RRPNet", "State"]
