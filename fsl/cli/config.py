"""From `key=value` arguments to one plain config, through Hydra."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fsl.cli.choices import CONFIGS, GROUPS, choices
from fsl.errors import UserError, require_choice, suggestion

# Hydra's grammar refuses `Photos (2)` and `O'Neil`, and reads `2024` as a number, so these keys bypass it.
LITERAL_KEYS = (
    *(
        f"data.{key}"
        for key in ("root", "file", "sheet", "image_column", "label_column", "group_column", "split_column")
    ),
    *("backbone.weights", "checkpoint", "out"),
)
LITERAL_LIST_KEYS = ("data.train_classes", "data.val_classes", "data.test_classes")
# Which episodes a checkpoint's own run was tested on.
INHERITED_KEYS = ("classes", "split", "way", "shot", "query", "seed")

Config = dict[str, Any]


def split_arguments(arguments: Sequence[str]) -> dict[str, str]:
    """Values by key, as typed; a later value replaces an earlier one. Hydra's `+` stays on the key."""
    for argument in arguments:
        if argument.startswith("-") or not argument.partition("=")[0] or "=" not in argument:
            raise UserError(f"'{argument}' is not of the form key=value, as in shot=5. See medfsl --help.")
    return {key: value for key, _, value in (argument.partition("=") for argument in arguments)}


def compose_config(arguments: Sequence[str]) -> Config:
    given = split_arguments(arguments)
    for key, value in given.items():
        if not value:
            raise UserError(f"{key}= has no value. Give one, or leave the key out.")
    inherited = _from_checkpoint(given) if "checkpoint" in given else {}
    selected = {
        group: inherited[f"{group}.name"] for group in GROUPS if inherited.get(f"{group}.name") in choices(group)
    }
    if "backbone" in given and given["backbone"] not in choices("backbone"):
        given |= {"backbone": "pretrained", "backbone.weights": given["backbone"]}
    for group in GROUPS:
        if group in given:
            selected[group] = given.pop(group)
            require_choice(group, selected[group], choices(group))
    selection = [f"{group}={name}" for group, name in selected.items()]

    with initialize_config_dir(str(CONFIGS), version_base="1.3"):
        _require_known(given, _compose(selection))
        literal = {key: given.pop(key) for key in list(given) if key.lstrip("+") in LITERAL_KEYS + LITERAL_LIST_KEYS}
        overrides = [f"{'++' * key.startswith('trainer.')}{key}={value}" for key, value in given.items()]
        config = _compose(selection + overrides)
    if "checkpoint" in literal and "backbone" in selected:
        config["backbone"] = {"name": config["backbone"]["name"]}  # The rest is in the file.
    for key, value in inherited.items():
        if key not in given:
            _assign(config, key, value)
    for key, text in literal.items():
        _assign(config, key.lstrip("+"), _names(text) if key.lstrip("+") in LITERAL_LIST_KEYS else text)
    return config


def _compose(overrides: list[str]) -> Config:
    try:
        config = OmegaConf.to_container(compose("config", overrides), resolve=True, throw_on_missing=True)
    except OverrideParseException as error:
        raise UserError(f"Can't read the value in {error.override}. Check it for stray characters.") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(f"Can't apply the settings: {str(error).splitlines()[0]}") from None
    assert isinstance(config, dict)
    return {str(key): value for key, value in config.items()}


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        yield prefix + key, value
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")


def _require_known(given: Mapping[str, str], config: Config) -> None:
    known = [key for key, _ in _flat(config)]
    for key in given:
        if key in known or key.startswith(("+", "trainer.")):
            continue
        group = key.partition(".")[0]
        if group in GROUPS:
            keys = ", ".join(name for name in known if name.startswith(f"{group}.") and name != f"{group}.name")
            cause = f"{key} is not a key of {group}={config[group]['name']}."
            raise UserError(f"{cause} {f'Its keys are: {keys}.' if keys else 'It has none.'}")
        raise UserError(f"{key} is not a key.{suggestion(key, known)} See medfsl --help.")


def _from_checkpoint(given: Mapping[str, str]) -> dict[str, Any]:
    """The model comes from the file, and so do the data set and its episodes unless `data=` names another."""
    from fsl.engine.checkpoint import read_checkpoint  # Imports torch, which other mistakes should not wait for.

    checkpoint = read_checkpoint(given["checkpoint"])
    for key in given:
        if key.lstrip("+").startswith(("model.", "backbone.")):
            raise UserError(f"{key} comes from the checkpoint. Leave it out.")
    inherited = {
        f"{group}.name": checkpoint[part]["name"]
        for group, part in (("model", "head"), ("backbone", "backbone"))
        if group not in given
    }
    inherited["image_size"] = "auto"
    stored = checkpoint.get("config")
    if stored and given.get("data", stored["data"]["name"]) == stored["data"]["name"]:
        inherited |= {key: stored[key] for key in INHERITED_KEYS} | dict(_flat(stored["data"], "data."))
    return inherited


def _assign(config: Config, dotted_key: str, value: Any) -> None:
    *sections, key = dotted_key.split(".")
    for section in sections:
        config = config[section]
    config[key] = value


def _names(text: str) -> list[str] | None:
    """`[a, b (c)]` or `a,b`; a name with a comma in it goes in double quotes."""
    if text == "null":
        return None
    inside = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    names = [name.strip() for name in next(csv.reader([inside], skipinitialspace=True), [])]
    return [name[1:-1] if len(name) > 1 and name[0] == name[-1] == "'" else name for name in names if name]
