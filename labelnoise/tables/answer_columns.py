"""Answers that a form packed into JSON or spread over true and false, as a column a question."""

import re
from collections import defaultdict

import pandas as pd

from labelnoise.tables.nested_cells import fields_of, typical_cell

# More rows than this with several options chosen make them separate questions, as checkboxes are.
_MOST_DOUBLED = 0.05


def with_a_column_for_each_question(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    blocks = []
    for name, column in table.items():
        # Mechanical Turk names a form's fields Answer.NAME when it does not pack them.
        prefix = str(name).removesuffix(".taskAnswers")
        if len(fields := fields_of(typical_cell(column), prefix)) > 1 or prefix not in fields:
            column = pd.DataFrame(
                [fields_of(cell, prefix) for cell in column], table.index, dtype=object
            )
            column = column.dropna(axis=1, how="all")
        blocks.append(column)
    if any(isinstance(block, pd.DataFrame) for block in blocks):
        table = pd.concat(blocks, axis=1)
    return _with_options_joined(table, notes)


def as_flags(column: pd.Series) -> pd.Series | None:
    """Whether each cell is true, or None if some cell is neither true, false nor empty."""
    words = column.dropna().astype(str).str.strip().str.lower()
    if words.empty or not words.isin(["true", "false", ""]).all():
        return None
    return column.astype(str).str.strip().str.lower().isin(["true"])


def _with_options_joined(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A radio button is Answer.QUESTION.OPTION, or Answer.OPTION.on if it has a name of its own."""
    questions: dict[str, dict[str, tuple[str, pd.Series]]] = defaultdict(dict)
    for name, column in table.items():
        found = re.fullmatch(r"(?i)(answer.*?)\.([^.]+)(\.on|\.\2)?", str(name))
        if found and (flags := as_flags(column)) is not None:
            questions[found[1]][found[2]] = (name, flags)
    for question, options in questions.items():
        chosen = pd.DataFrame({option: flags.to_numpy() for option, (_, flags) in options.items()})
        counts = chosen.sum(axis=1)
        if len(options) < 2 or (counts > 1).mean() > _MOST_DOUBLED or (counts == 0).mean() > 0.5:
            continue
        table = table.drop(columns=[name for name, _ in options.values()])
        table[question] = chosen.idxmax(axis=1).where(counts == 1).to_numpy()
        doubled = f" {(counts > 1).sum():,} rows choose several, and so cast no vote."
        notes.append(
            f"The true and false columns of {question!r} were read as one choice among "
            f"{len(options)}.{doubled if (counts > 1).any() else ''}"
        )
    return table
