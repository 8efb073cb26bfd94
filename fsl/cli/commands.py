"""One function for each command: it parses the arguments, calls the Python function of its name, and prints.

Each returns whether the command succeeded.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import fsl
from fsl.cli.jobs import run_jobs
from fsl.commands.classifier_model import is_key_of_a_part
from fsl.commands.predict import PREDICT_KEYS
from fsl.config import sweeps
from fsl.config.arguments import parse_arguments
from fsl.config.keys import require_keys
from fsl.errors import UserError, bullets, counted
from fsl.progress import log

if TYPE_CHECKING:
    from fsl.audit.findings import Finding
    from fsl.commands.publishing import PublishedReport
    from fsl.commands.study import StudyPlan

MAX_CLASSES_SHOWN = 200


def train(arguments: Sequence[str]) -> bool:
    return run_jobs("train", arguments)


def evaluate(arguments: Sequence[str]) -> bool:
    return run_jobs("evaluate", arguments)


def download(arguments: Sequence[str]) -> bool:
    for job in sweeps.expand(arguments):
        cache = fsl.download(**parse_arguments(job))
    print(f"Everything that this needs to download is in {cache}. Move it anywhere, and set MEDFSL_CACHE to it.")
    return True


def fit(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    result = fsl.fit(**keys)
    kept = "small copies of the images, and their names" if result.keeps_examples else "no image or file name"
    print(f"\n{result.summary}\n\nThe classifier is in {result.folder}. It holds {kept}.")
    print(f"The report is {result.report}")
    if "suspects" in keys:
        print(f"The doubtful labels are in {keys['suspects']}, with their images and names.")
    return True


def predict(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    require_keys("predict", [key for key in keys if not is_key_of_a_part(key, ["data"])], PREDICT_KEYS)
    if "classifier" not in keys or not any(key.partition(".")[0] in ("images", "data") for key in keys):
        raise UserError("Name both, as in: medfsl predict classifier=classifier images=new_photos out=predictions")
    result = fsl.predict(**keys)
    print(f"\n{result.headline}\nThis is for research, not diagnosis. See {result.table} and {result.page}")
    if result.unreadable:
        faults = [f"{name}: {fault}" for name, fault in result.unreadable.items()]
        count = counted(len(faults), "image")
        log.error("Error: Can't read %s. Replace each with a good copy:%s", count, bullets(faults))
    return not result.unreadable


def validate(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    if "classifier" not in keys:
        raise UserError("Name the classifier, as in: medfsl validate classifier=classifier data=table data.file=a.csv")
    result = fsl.validate(**keys)
    print(f"\n{result.summary}\n\nThe report is {result.page}")
    return True


def export(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    if "classifier" not in keys:
        raise UserError("Name the classifier, as in: medfsl export classifier=classifier out=exported")
    result = fsl.export(**keys)
    print(
        f"\nWrote {result.file}, which takes images of {result.image_size} x {result.image_size} pixels. On "
        f"{counted(result.images_checked, 'image')}, its probabilities are within {result.largest_difference:.1g} of "
        f"predict's.\nTo try it: python {result.example} photo.jpg"
    )
    return True


def suggest(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    if "images" not in keys:
        raise UserError("Name the images, as in: medfsl suggest images=photos count=15 out=suggestions")
    result = fsl.suggest(**keys)
    print(f"\nWrote {result.table}, with {counted(len(result.images), 'image')} to label, best first.")
    return True


def label(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    if "images" not in keys:
        raise UserError("Name the images, as in: medfsl label images=photos out=labelled")
    from fsl.app.serving import serve

    serve(**keys)
    return True


def compare(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    report = fsl.compare(keys.pop("runs", []), **keys)
    from fsl.reports.exports import in_columns

    for table in report.tables:
        if table.title != "Classes":  # That one is long, and is left to the page.
            print("", *in_columns(table), sep="\n")
    _print_verdict(report)
    return True


def explain(arguments: Sequence[str]) -> bool:
    _print_verdict(fsl.explain(**parse_arguments(arguments)))
    return True


def study(arguments: Sequence[str]) -> bool:
    keys = parse_arguments(arguments)
    keys["on_plan"] = _print_plan
    result = fsl.study(keys.pop("study", ""), **keys)
    if result.report is None:
        return True
    _print_verdict(result.report)
    return bool(result.folders) and not result.failed


def check(arguments: Sequence[str]) -> bool:
    result = fsl.check(**parse_arguments(arguments))
    if result.classes is not None:
        print(result.classes.to_string(index=False, max_rows=MAX_CLASSES_SHOWN))
        print("", *result.capacity, sep="\n")
    _print_findings(result.findings)
    for note in result.warnings:
        print(f"\nNote: {note}")
    if result.problems:
        print(f"\n{counted(len(result.problems), 'problem')} would spoil a result.")
    else:
        print("\nNothing here would spoil a result.")
    print(f"Wrote {', '.join(result.files)} in {result.folder}")
    return not result.problems


def _print_verdict(report: "PublishedReport") -> None:
    print("", *report.verdict, "", f"The report is {report.page}", sep="\n")


def _print_plan(plan: "StudyPlan") -> None:
    grid = plan.study
    shape = f"{counted(len(grid.rows), 'row')} by {counted(len(grid.columns), 'column')}"
    print(f"{grid.title}: {shape}. {len(plan.ready)} of {counted(len(grid.cells()), 'cell')} can run.")
    if plan.lacking:
        remedy = f"Put each in {plan.data_folder}/<name>, or give roots.<name>=<folder>"
        print(f"No data for these. {remedy}:{bullets(plan.lacking)}")


def _print_findings(findings: "list[Finding]") -> None:
    details = defaultdict(list)
    for finding in findings:
        level = "Problem" if finding.spoils else "Note"
        details[f"{level}: {finding.kind}"].append(finding.detail)
    for heading, lines in details.items():
        print(f"\n{heading} ({len(lines)}){bullets(lines)}")
