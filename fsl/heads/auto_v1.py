"""The recipe that `model=auto` stood for in release 0.1.0."""

from fsl.heads.auto import Auto
from fsl.heads.base import HEADS


@HEADS.register_built_in("auto_v1")
class AutoV1(Auto):
    """`Auto` under the name whose default backbone is `dinov2_pooled`. Its defaults and results must never change."""

    def __init__(self, penalty: float = 1.0, shrinkage: float = 0.9, block: int = 384) -> None:
        super().__init__(penalty, shrinkage, block, centre="supports")
