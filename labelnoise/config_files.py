"""A run's settings, from a preset's name, a TOML or JSON file, and the command line."""

import tomllib
from pathlib import Path
from typing import Any

from labelnoise.experiments.presets import PRESETS, Settings
from labelnoise.storage.documents import Format
from labelnoise.storage.text import read_json, read_text
from labelnoise.theory.transition import as_transition

CONFIG = Format("labelnoise-config", 1)

_MAX_CONFIG_BYTES = 16 * 2**20


def read_config(source: str | None) -> tuple[Settings, str | None]:
    """The settings and the preset that `source` gives. A file may name a preset to start from."""
    if source is None or source in PRESETS:
        return {}, source
    path = Path(source).expanduser()
    if not path.exists():
        raise ValueError(f"{source} is neither a file nor a preset ({', '.join(PRESETS)}).")
    try:
        document = (
            read_json(path)
            if path.suffix.lower() == ".json"
            else tomllib.loads(read_text(path, _MAX_CONFIG_BYTES))
        )
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f'{path} is not valid TOML: {error}. Text needs quotes, as in noise = "symmetric:0.5".'
        ) from None
    if not isinstance(document, dict) or not document:
        raise ValueError(f'{path} holds no settings. Give at least one, as in data = "digits".')
    settings = CONFIG.check({"format": CONFIG.name, "format_version": 1} | document, path)
    del settings["format"], settings["format_version"]
    preset = settings.pop("preset", None)
    return {name.replace("-", "_"): value for name, value in settings.items()}, preset and str(
        preset
    )


def parse_assignments(assignments: list[str]) -> Settings:
    """Settings from NAME=VALUE texts. A value is read as TOML, or else taken as plain text."""
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"--set {assignment} has no value. Write it as NAME=VALUE.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[name.replace("-", "_")] = value
    return settings


def with_matrices_read(settings: Settings) -> Settings:
    """Put each matrix file's content in place of its name, so that the stored config is whole."""
    return settings | {
        name: _read_matrix(Path(value))
        for name in ("noise", "transition")
        if isinstance(value := settings.get(name), str) and value.lower().endswith(".json")
    }


def _read_matrix(path: Path) -> Any:
    document = read_json(path)
    return as_transition(
        document.get("T") if isinstance(document, dict) else document, f"{path}: T"
    )
