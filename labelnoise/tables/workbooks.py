"""Excel workbooks. A sheet's rows are then read as those of a CSV file are."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from labelnoise.core.labels import name_key
from labelnoise.tables.cells import some
from labelnoise.tables.limits import MAX_WORKBOOK_BYTES, check_shape, check_unpacked


def sheet_rows(path: Path, sheet: str | None, label: str | None) -> Iterator[tuple[Any, ...]]:
    """Formulas give the values that the spreadsheet last saved."""
    check_unpacked(path, MAX_WORKBOOK_BYTES, "Save the sheet as CSV.")
    with path.open("rb") as file, warnings.catch_warnings():
        # They are about styles and extensions, which hold no data.
        warnings.simplefilter("ignore", UserWarning)
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        chosen = _choose_sheet(workbook.worksheets, sheet, label)
        for number, row in enumerate(_rows(chosen), 1):
            check_shape(number, len(row), "it")
            yield row


def _rows(sheet: Any) -> Any:
    # Some programs record the sheet's size wrongly.
    sheet.reset_dimensions()
    return sheet.iter_rows(values_only=True)


def _choose_sheet(sheets: list[Any], wanted: str | None, label: str | None) -> Any:
    titles = some((repr(sheet.title) for sheet in sheets), most=20)
    if wanted is not None:
        named = [sheet for sheet in sheets if name_key(sheet.title) == name_key(wanted)]
        if not named:
            raise ValueError(f"it has no sheet {wanted!r}. Its sheets are {titles}.")
        return named[0]
    heads = {
        sheet: [[cell for cell in row if cell is not None] for row in islice(_rows(sheet), 50)]
        for sheet in sheets
        if sheet.sheet_state == "visible"
    }
    tables = [sheet for sheet, head in heads.items() if sum(len(row) > 1 for row in head) > 1]
    labelled = [
        sheet
        for sheet in tables
        if label and any(name_key(label) in map(name_key, row) for row in heads[sheet])
    ]
    candidates = labelled or tables or sheets[:1]
    if len(candidates) > 1:
        raise ValueError(f"several of its sheets hold a table. Choose from {titles} with --sheet.")
    return candidates[0]
