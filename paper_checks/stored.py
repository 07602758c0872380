"""Results that take too long to compute for every report, and so ship with the package.

None of them decides a verdict. A side study is a study that has a file under results/studies.
"""

from importlib.resources import files
from pathlib import Path

from labelnoise.core.records import Machine
from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.paper_checks.results import Origin, Verification
from labelnoise.storage.documents import Document
from labelnoise.storage.results import RESULTS_FILE, VERIFICATION
from labelnoise.storage.text import read_json

RESULTS = Path(str(files("labelnoise") / "results"))


class StoredStudy(Machine):
    """`studies` holds just the one."""

    studies: dict[str, Document]
    seed: int


def is_side_study(name: str) -> bool:
    return _path(name).exists()


def read_study(name: str) -> StoredStudy:
    return StoredStudy.from_document(VERIFICATION.read(_path(name)), _path(name))


def replace_studies(results: Verification) -> None:
    """Store the side studies that a verification computed anew."""
    origin = results.model_dump(include={"seed", "versions", "hardware"})
    for name, study in results.studies.items():
        if is_side_study(name) and name not in results.stored:
            stored = StoredStudy(studies={name: study}, **origin)
            VERIFICATION.write(_path(name), stored.to_document())


def origin_of(result: StoredStudy | SuiteResult, command: str | None) -> Origin:
    return Origin(command=command, **result.model_dump(include={"seed", "versions", "hardware"}))


def those_stored(*suites: str) -> tuple[str, ...]:
    """The suites that need a GPU are there only once `make gpu` has reached them."""
    return tuple(name for name in suites if (RESULTS / name / RESULTS_FILE).exists())


def read_suite(name: str) -> SuiteResult:
    path = RESULTS / name / RESULTS_FILE
    return SuiteResult.from_document(read_json(path), path)


def _path(name: str) -> Path:
    return RESULTS / "studies" / f"{name}.json"
