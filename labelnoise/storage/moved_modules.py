"""Former names of modules. A pickle names its classes' modules, and a released one must load."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_PARTS = ("annotators", "correction", "estimators", "model_scores", "next_label", "settling")

MOVED = {
    f"labelnoise.{old}": f"labelnoise.{new}"
    for old, new in {
        "methods.stacks": "methods.training.stacks",
        "methods.tables": "methods.tabular.tables",
        "simulate.intervals": "core.intervals",
        "diagnosis.sample": "diagnosis.checks.sample",
        **{f"diagnosis.{part}": "diagnosis.result_parts" for part in _PARTS},
    }.items()
}


class _FormerNames:
    """A finder and loader for Python's import system."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default module will do, since it is replaced at once."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def keep_importable() -> None:
    sys.meta_path.append(_FormerNames())
