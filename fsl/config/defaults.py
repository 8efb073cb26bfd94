"""The defaults that the YAML files give for the chosen names, such as a model's and a recipe's, composed by Hydra."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.initialize import get_gh_backup, restore_gh_from_backup
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fsl.config.arguments import quoted
from fsl.config.choices import CONFIGS, choices
from fsl.config.plugins import plug_in_names
from fsl.errors import UserError
from fsl.progress import log

Config = dict[str, Any]


@dataclass(frozen=True)
class ConfigFiles:
    """Our folder of YAML files, and the plug-ins' folder if there is one."""

    theirs: Path | None = None

    def names(self, group: str) -> list[str]:
        """Return every name that a group takes, whether a file or a plug-in's code offers it."""
        names = [*choices(group)]
        if self.theirs:
            names += choices(group, self.theirs)
        return list(dict.fromkeys([*names, *plug_in_names(group)]))

    def file_of(self, group: str, name: str) -> Path | None:
        """Return the file with a name's defaults. A name that a plug-in holds never gets our file of that name."""
        theirs = _existing_file(self.theirs, group, name)
        if name in plug_in_names(group):
            return theirs
        return theirs or _existing_file(CONFIGS, group, name)

    def taken_over_defaults(self, selected: Mapping[str, str]) -> dict[str, str]:
        """Return, by group, the names that nobody selected but that are the default, and that a plug-in holds."""
        taken: dict[str, str] = {}
        for group in ("model", "backbone", "data"):  # A model's file may choose the backbone.
            if group in selected or not plug_in_names(group):
                continue
            name = self.defaults({**selected, **taken})[group]["name"]
            if name in plug_in_names(group):
                taken[group] = name
        return taken

    def defaults(self, selected: Mapping[str, str]) -> Config:
        """Compose the files of the names that are selected, by group.

        A model may have settings for one data set, in `tuned/<data>/<model>.yaml`. They override both their files.
        """
        config = self._composed(selected)
        model = config["model"]["name"]
        data = config["data"]["name"]
        is_tuned = _existing_file(CONFIGS, f"tuned/{data}", model) is not None
        if is_tuned and self._is_ours("model", model) and self._is_ours("data", data):
            return self._composed(selected, f"tuned={data}/{model}")
        return config

    def recipe(self, name: str) -> Config:
        """Return the `train` section that a recipe gives, before any model or data set changes it."""
        return _compose_ours((f"recipe={name}", "~model", "~data"))["train"]

    def _is_ours(self, group: str, name: str) -> bool:
        return self.file_of(group, name) == CONFIGS / group / f"{name}.yaml"

    def _composed(self, selected: Mapping[str, str], *more_overrides: str) -> Config:
        overrides = list(more_overrides)
        replacements = {}
        for group, name in selected.items():
            file = self.file_of(group, name)
            if file is None:
                overrides += [f"~{group}", f"++{group}.name={quoted(name)}"]
                continue
            overrides.append(f"{group}={name}")
            if _existing_file(CONFIGS, group, name) not in (None, file):
                replacements[Path(group, file.name)] = file
                if name not in plug_in_names(group):
                    log.warning("Note: %s=%s is your plug-in's file, not medfsl's own of that name.", group, name)

        if self.theirs is None:
            return _compose_ours(tuple(overrides))
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{self.theirs}')}]")
        # Hydra always prefers its main folder to the search path, so the plug-in's files go into a copy of ours.
        with TemporaryDirectory() as copy:
            shutil.copytree(CONFIGS, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            for place, file in replacements.items():
                shutil.copyfile(file, copy / place)
            return _compose(Path(copy), tuple(overrides))


@contextmanager
def as_user_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        raise UserError(f"Can't apply the settings: {str(error).splitlines()[0]}") from None


def _existing_file(folder: Path | None, group: str, name: str) -> Path | None:
    if folder is None or name not in {path.stem for path in (folder / group).glob("*.yaml")}:
        return None
    return folder / group / f"{name}.yaml"


def _compose(folder: Path, overrides: tuple[str, ...]) -> Config:
    # Hydra is a singleton, and the caller may be a Hydra application itself.
    callers = get_gh_backup()
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(folder), version_base="1.3"), as_user_errors():
            return cast(Config, OmegaConf.to_container(compose("config", list(overrides))))
    finally:
        restore_gh_from_backup(callers)


def _compose_ours(overrides: tuple[str, ...]) -> Config:
    return deepcopy(_compose_ours_once(overrides))


@cache
def _compose_ours_once(overrides: tuple[str, ...]) -> Config:
    """Our own files don't change between calls, and a study composes hundreds of configs."""
    return _compose(CONFIGS, overrides)
