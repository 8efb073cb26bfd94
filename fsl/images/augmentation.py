"""The settings of augmentation, apart from the code that applies them, so that checking them needs no torch."""

from dataclasses import dataclass

from fsl.errors import require_flag, require_number


@dataclass(frozen=True)
class Augmentation:
    """The random changes that each training image gets: the `train.augment.*` keys, by default `recipe=medfsl`'s.

    Attributes:
        rotation: The largest turn, in degrees, either way.
        scale: The largest share by which the image grows or shrinks.
        flips: Whether it may be mirrored, left to right and top to bottom.
        shift: The furthest that it moves, as a share of its side.
        colour: The largest share by which its brightness, its contrast and its saturation each change. Each of red,
            green and blue also changes by up to half of that.

    Example:
        >>> fsl.Training(augment=fsl.Augmentation(rotation=15, scale=0.1, flips=False))
    """

    rotation: float = 180
    scale: float = 0.3
    flips: bool = True
    shift: float = 0.1
    colour: float = 0.1

    def __post_init__(self) -> None:
        require_number("train.augment.rotation", self.rotation, below=360)
        require_number("train.augment.scale", self.scale, below=1)
        require_flag("train.augment.flips", self.flips)
        require_number("train.augment.shift", self.shift, below=1)
        require_number("train.augment.colour", self.colour, below=1)
