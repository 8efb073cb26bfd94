"""Where a report goes: into a folder, and to W&B if that is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fsl.config.keys import Keys
from fsl.config.request import Request
from fsl.config.settings import Settings
from fsl.progress import log
from fsl.storage.atomic import require_writable
from fsl.storage.claiming import claimed
from fsl.storage.ownership import (
    REMEDY,
    REPORT_BIBTEX,
    REPORT_METHODS,
    REPORT_PAGE,
    earlier_report,
    require_replaceable,
)
from fsl.storage.records import replacing_with_record
from fsl.storage.replacing import require_switchable

if TYPE_CHECKING:
    from fsl.reports.document import Report
    from fsl.reports.exports import Table


@dataclass(frozen=True)
class PublishedReport:
    """A report that `compare`, `study` or `explain` has written.

    Attributes:
        folder: Holds the page, and each table and figure as files of their own.
        page: The report as one HTML file.
        verdict: What it concludes, in sentences.
        tables: Each has a `title`, `columns`, and `rows` of text.
        notes: The warnings that the page shows.
    """

    folder: Path
    page: Path
    verdict: list[str]
    tables: "list[Table]"
    notes: list[str]


def is_destination_key(key: str) -> bool:
    return key in ("out", "logger") or key.startswith("wandb.")


@dataclass(frozen=True)
class Destination:
    """A report's folder and settings. `remedy` is what to tell a user whose own file is in the way."""

    folder: Path
    settings: Settings
    remedy: str

    @classmethod
    def of(cls, keys: Keys, default: Path, remedy: str = REMEDY) -> Self:
        """Read and check `out`, `overwrite`, `logger` and `wandb.*` among `keys`."""
        own_keys = {key: value for key, value in keys.items() if is_destination_key(key) or key == "overwrite"}
        settings = Request(own_keys).settings()
        folder = settings.out or default
        require_writable(folder)
        if settings.logger == "wandb":
            from fsl.runs.tracking import require_wandb

            require_wandb(settings.wandb)
        return cls(folder, settings, remedy)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder while the report is made. A user's file that is in the way is refused before that work."""
        with claimed(self.folder):
            for subfolder in ("tables", "figures"):
                require_switchable(self.folder, subfolder)
            earlier = earlier_report(self.folder)
            # The new tables and figures have no names yet, but are likely to get the last report's.
            names = sorted({REPORT_PAGE, REPORT_METHODS, REPORT_BIBTEX, *earlier.edited})
            require_replaceable(self.folder, names, earlier.replaceable, self.settings.overwrite, self.remedy)
            yield

    def publish(self, report: "Report", shows_images: bool = False) -> PublishedReport:
        """Write the report. One that shows patients' images also names them, so it is uploaded only when asked."""
        from fsl.reports.document import write_report

        with replacing_with_record(self.folder, earlier_report, self.settings.overwrite, self.remedy) as staged:
            write_report(staged, report)
        if self.settings.logger == "wandb":
            if shows_images and not self.settings.wandb.upload_file_names:
                log.warning("Note: this report shows images, so it goes to W&B only with wandb.upload_file_names=true.")
            else:
                self._upload(report)
        return PublishedReport(self.folder, self.folder / REPORT_PAGE, report.verdict, report.tables, report.notes)

    def _upload(self, report: "Report") -> None:
        import pandas as pd
        import wandb

        from fsl.reports.document import slug
        from fsl.runs.tracking import Tracker

        tracker = Tracker(self.folder, self.settings.wandb, report.title, "reports", "report", {})
        with tracker.guarded():
            logged: dict[str, Any] = {"verdict": " ".join(report.verdict)}
            for table in report.tables:
                frame = pd.DataFrame(table.rows, columns=table.columns)
                logged[f"tables/{slug(table.title)}"] = wandb.Table(dataframe=frame)
            for picture in report.pictures:
                name = f"figures/{slug(picture.title)}"
                logged[name] = wandb.Image(self.folder / f"{name}.png")
            tracker.experiment.log(logged)
        tracker.finish(succeeded=not tracker.failed)
