"""One row of a data set: some pictures that share an answer, and belong to a lesion and a patient."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fsl.storage.cache import digest_json


class Picture(NamedTuple):
    """One picture of a case.

    Attributes:
        id: The name by which the catalog's source finds it. For a `FileSource` it is a relative path.
        digest: What identifies its content. It is empty until the catalog is loaded.
    """

    id: str
    digest: str = ""


class Case(NamedTuple):
    """What gets one answer. A name that the data doesn't give is empty.

    Attributes:
        id: Its name in tables and messages. A case of one picture has that picture's.
        pictures: What the backbone is shown.
        label: Its answer, which is the name of its class.
        split: `train`, `val` or `test`, if the data set has an official split.
        group: What is never on both sides of an episode or a fold. Loading gives every case one, and joins the groups
            that may be one person's.
        named_group: Its group as the data names it, which loading leaves as it is. Each gets one verdict.
        lesion: The lesion that it shows. One lesion has one label. Several patients may have a lesion of this name.
        patient: Whose lesion that is.
        cells: The text of its row, under the catalog's `header`, if the data comes with a table.
        position: Where that row comes in the table, since a catalog is sorted by id.
    """

    id: str
    pictures: tuple[Picture, ...]
    label: str
    split: str = ""
    group: str = ""
    named_group: str = ""
    lesion: str = ""
    patient: str = ""
    cells: tuple[str, ...] = ()
    position: int = 0

    @classmethod
    def of(cls, image_id: str, label: str, group: str = "", split: str = "", **attributes: Any) -> "Case":
        """Make a case of one picture."""
        return cls(image_id, (Picture(image_id),), label, split, group, group, **attributes)

    # Loading calls these two for every case, and `_replace` takes three times as long.
    def with_digests(self, digests: Mapping[str, str]) -> "Case":
        """Identify its pictures, from the digests by id."""
        pictures = tuple([Picture(picture.id, digests[picture.id]) for picture in self.pictures])
        return Case._make((self.id, pictures, *self[2:]))

    def in_group(self, group: str) -> "Case":
        return self if group == self.group else Case._make((*self[:4], group, *self[5:]))

    @property
    def digest(self) -> str:
        """What identifies the content of all its pictures."""
        if len(self.pictures) == 1:
            return self.pictures[0].digest
        return digest_json([picture.digest for picture in self.pictures])
