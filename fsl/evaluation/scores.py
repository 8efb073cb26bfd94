"""Everything that an evaluation measured, from which any metric can be recomputed."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fsl.errors import UserError
from fsl.storage.atomic import atomic_write

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Scores:
    """E episodes of C classes, N supports and Q queries, which use I distinct images."""

    scores: NDArray[np.float32]  # [E, Q, C]
    query_labels: NDArray[np.int64]  # [E, Q], positions along C
    support_labels: NDArray[np.int64]  # [E, N]
    query: NDArray[np.int64]  # [E, Q], positions in image_ids and image_groups
    support: NDArray[np.int64]  # [E, N]
    classes: NDArray[np.int64]  # [E, C], positions in class_names
    episodes: NDArray[np.int64]  # [E], each episode's index
    class_names: NDArray[np.str_]
    image_ids: NDArray[np.str_]  # [I]
    image_groups: NDArray[np.str_]  # [I]

    @property
    def predictions(self) -> NDArray[np.int64]:
        """[E, Q], positions along C. Classes are in random order, so a tie favours none of them."""
        return self.scores.argmax(axis=2)

    @property
    def correct(self) -> NDArray[np.bool_]:
        """[E, Q]."""
        return self.predictions == self.query_labels

    def class_numbers(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Episode labels [E, ...] as positions in `class_names`."""
        return np.take_along_axis(self.classes, labels, axis=1)

    def save(self, path: Path) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        with atomic_write(path) as file:
            np.savez(file, format_version=FORMAT_VERSION, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer medfsl. Upgrade medfsl to read it.")
            return cls(**{field.name: stored[field.name] for field in fields(cls)})
