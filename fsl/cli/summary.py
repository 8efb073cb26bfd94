"""The short table that ends a run."""

from pathlib import Path
from typing import Any

from fsl.errors import counted
from fsl.percentages import percent
from fsl.results.adaptation import AdaptationCheck
from fsl.results.recipes import describe_recipe

MAX_CLASSES_SHOWN = 12
NETWORKS_TRAINED_FROM_SCRATCH = ("conv4", "conv6", "mddnet")


def summary(results: dict[str, Any], folder: Path) -> str:
    stage = "test" if results["config"]["stage"] == "test" else "validation"
    lines = [
        _what_was_tested(results),
        f"{_shape(results)}, {results['episodes']} {stage} episodes",
        *_how_it_was_trained(results),
        "",
        _row("%", "mean", "std", "ci95", "ci95_groups"),
        _metric("accuracy", results["accuracy"]),
        _metric("AUC", results["auc"]),
        "",
        f"recall       {_recall(results['per_class_recall'])}",
        "ci95         how far the mean could move with other episodes of these same images",
        f"ci95_groups  {_meaning_of_ci95_groups(results)}",
        *_episodes_without_auc(results),
        "",
        f"Results are in {folder}",
        *_more_episodes(results),
        *_advice(results),
    ]
    return "\n".join(lines)


def _what_was_tested(results: dict[str, Any]) -> str:
    config = results["config"]
    data = config["data"]["name"]
    backbone = results["weights"] or config["backbone"].get("weights") or config["backbone"]["name"]
    details = [backbone, f"{config['image_size']} px"]
    quality = config["backbone"].get("quality", "default")
    if quality != "default":
        details.append(f"quality={quality}")
    if other_data := [name for name in results["trained_on"] if name != data]:
        details.append(f"trained on {' and '.join(other_data)}")
    return f"{config['model']['name']} ({', '.join(details)}) on {data}"


def _how_it_was_trained(results: dict[str, Any]) -> list[str]:
    recipe = results["recipe"]
    lines = [f"Trained by {describe_recipe(recipe)}"] if recipe else []
    if "adaptation" in results:
        lines.append(AdaptationCheck(**results["adaptation"]).describe())
    return lines


def _more_episodes(results: dict[str, Any]) -> list[str]:
    forecast = results["more_episodes"]
    if not forecast:
        return []
    width = percent(forecast["ci95_groups"], "±")
    return [f"More episodes would narrow ci95_groups: episodes={forecast['episodes']} should give about {width}."]


def _advice(results: dict[str, Any]) -> list[str]:
    """Return a line on pretrained networks, for a run that has just trained one of ours from scratch."""
    config = results["config"]
    is_new = results["chosen_checkpoint"] and not config["checkpoint"]
    if not is_new or config["backbone"]["name"] not in NETWORKS_TRAINED_FROM_SCRATCH:
        return []
    return ["A pretrained backbone usually does better on medical images: try medfsl evaluate model=auto on this data."]


def _shape(results: dict[str, Any]) -> str:
    concentration = results["config"]["query_dirichlet"]
    queries = f"{results['query_size']} queries"
    if concentration:
        queries += f" in unequal shares (query_dirichlet={concentration})"
    if results["shot"] is None:
        return f"{results['way']}-way, {results['support_size']} supports, {queries}"
    if concentration:
        return f"{results['way']}-way {results['shot']}-shot, {queries}"
    return f"{results['way']}-way {results['shot']}-shot, query={results['query']}"


def _row(name: str, mean: str, std: str, ci95: str, ci95_groups: str) -> str:
    return f"{name:<10}{mean:>7}{std:>7}{ci95:>7}{ci95_groups:>14}".rstrip()


def _metric(name: str, values: dict[str, float | None]) -> str:
    over_groups = percent(values["ci95_groups"], "±") if "ci95_groups" in values else ""
    return _row(name, percent(values["mean"]), percent(values["std"]), percent(values["ci95"], "±"), over_groups)


def _recall(recall: dict[str, float | None]) -> str:
    measured = {name: value for name, value in recall.items() if value is not None}
    if len(measured) <= MAX_CLASSES_SHOWN:
        return ", ".join(f"{name}: {percent(value)}" for name, value in measured.items())
    worst, *_, best = sorted(measured, key=lambda name: measured[name])
    return f"from {percent(measured[worst])} ({worst}) to {percent(measured[best])} ({best})"


def _meaning_of_ci95_groups(results: dict[str, Any]) -> str:
    if results["why_no_ci95_groups"]:
        return f"can't be estimated: {results['why_no_ci95_groups']}"
    units = "lesions or patients" if results["data"]["has_groups"] else "images (the data names no patients)"
    return f"how far it could move with new {units}: quote this one"


def _episodes_without_auc(results: dict[str, Any]) -> list[str]:
    count = results["episodes_without_auc"]
    if not count:
        return []
    return [f"AUC          leaves out {counted(count, 'episode')} whose queries are all of one class"]
