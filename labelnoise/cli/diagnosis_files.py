"""The folder of a diagnosis: its results and report, and its tables as CSV."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from labelnoise.storage.results import RESULTS
from labelnoise.storage.spreadsheets import to_csv

if TYPE_CHECKING:
    import pandas as pd

    from labelnoise.diagnosis.result import Diagnosis
    from labelnoise.storage.output_folders import Parts

SUSPECTS_FILE = "suspects.csv"
LABELS_FILE = "labels.csv"
ANNOTATORS_FILE = "annotators.csv"
TO_CHECK_FILE = "to_check.csv"

TABLES = {
    LABELS_FILE: "The best label for every row",
    SUSPECTS_FILE: "Rows to look at first",
    ANNOTATORS_FILE: "Annotators",
    TO_CHECK_FILE: "The sample to check",
}

_SAMPLE = "sample"


def write_diagnosis(
    out: Path,
    reported: "Parts",
    diagnosis: "Diagnosis",
    to_check: "pd.DataFrame | None",
    inputs: Iterable[Path],
) -> dict[str, Path]:
    """Add the tables to the `reported` files, and write them all. Gives where each one is."""
    from labelnoise.diagnosis.answers.annotators import annotator_table
    from labelnoise.storage.output_folders import open_folder

    frames = {
        LABELS_FILE: diagnosis.labels,
        SUSPECTS_FILE: diagnosis.suspects,
        ANNOTATORS_FILE: annotator_table(diagnosis.annotators) if diagnosis.annotators else None,
    }
    tables = {name: None if frame is None else _as_csv(frame) for name, frame in frames.items()}
    parts = reported | {RESULTS: {**reported[RESULTS], **tables}}
    # Someone may be working on an earlier sample, so it stays for as long as the labels do.
    sample = f"{_SAMPLE} {_digest(diagnosis.labels)}"
    if to_check is not None:
        parts[sample] = {TO_CHECK_FILE: _as_csv(to_check)}
    with open_folder(out) as folder:
        stale: Parts = {part: {} for part in folder.parts - {sample} if part.startswith(_SAMPLE)}
        return folder.replace(parts | stale, inputs=inputs)


def _digest(labels: "pd.DataFrame | None") -> str:
    given = "" if labels is None else labels["given"].to_csv()
    return hashlib.sha256(given.encode()).hexdigest()[:16]


def _as_csv(frame: "pd.DataFrame") -> bytes:
    rounded = dict.fromkeys(("chance_wrong", "error_rate", "low", "high"), 4)
    listed = frame.reset_index(allow_duplicates=True)
    listed = listed.round(rounded) if "correct_label" not in listed else listed
    rows = listed.astype(object).where(listed.notna(), None).itertuples(index=False, name=None)
    text = to_csv(list(listed.columns), rows)
    # Without a BOM, Excel garbles names outside ASCII.
    return (text if text.isascii() else f"\ufeff{text}").encode()
