"""Joining a table's rows to image files, and collecting what is wrong with them."""

from fsl.data.catalog import Entry
from fsl.data.folders import ImageFinder
from fsl.errors import in_a_line


class Listing:
    """The entries of a catalog that is read from a table, and the rows that could not become one."""

    def __init__(self, finder: ImageFinder) -> None:
        self.problems: list[str] = []
        self._finder = finder
        self._listed: dict[str, tuple[Entry, str]] = {}

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry, _ in self._listed.values()]

    def add(self, place: str, image: str, label: str, group: str = "", split: str = "") -> None:
        """List an image. A row that repeats an earlier one adds nothing; one that contradicts it is a problem."""
        matches = self._finder.matches(image)
        if not image:
            self.problems.append(f"{place}: names no image")
        elif not matches:
            self.problems.append(f"{place}: no image {image}")
        elif len(matches) > 1:
            self.problems.append(f"{place}: {image} could be any of {in_a_line(matches)}")
        elif not label:
            self.problems.append(f"{place}: {image} has no label")
        else:
            entry = Entry(matches[0], label, group, split)
            earlier, earlier_place = self._listed.setdefault(entry.id, (entry, place))
            if earlier != entry:
                self.problems.append(f"{place}: {image} has another label, group or split in {earlier_place}")
