"""Label Studio's full JSON export, as the table that its CSV export has: a row an annotation."""

from typing import Any

import pandas as pd

from labelnoise.tables.limits import check_shape
from labelnoise.tables.nested_cells import labels_in


def is_export(document: Any) -> bool:
    return (
        isinstance(document, list)
        and bool(document)
        and all(
            isinstance(task, dict)
            and isinstance(task.get("data"), dict)
            and isinstance(task.get("annotations"), list)
            for task in document
        )
    )


def annotations_frame(tasks: list[dict[str, Any]], notes: list[str]) -> pd.DataFrame:
    """The columns are id, annotator, the task's data, and one for each question with choices.

    `ground_truth` is true for an annotation that was marked as the right one.
    """
    records, skipped = [], 0
    for number, task in enumerate(tasks, 1):
        name = task.get("id", number)
        data = {
            key: cell for key, cell in task["data"].items() if not isinstance(cell, list | dict)
        }
        for annotation in task["annotations"]:
            answers = {} if annotation.get("was_cancelled") else _answers(annotation, name)
            if not answers:
                skipped += 1
                continue
            who = annotation.get("completed_by")
            who = who.get("email", who.get("id")) if isinstance(who, dict) else who
            names = {"id": name, "annotator": who}
            # An imported `label` or `id` among the data must not pass for the annotators' own.
            shown = {f"data.{key}": cell for key, cell in data.items()}
            flag = {"ground_truth": True} if annotation.get("ground_truth") is True else {}
            records.append(names | shown | answers | flag)
    if not records:
        raise ValueError(
            "it is a Label Studio export, but no annotation in it holds a choice or a rating. "
            "Only labels for whole items can be diagnosed."
        )
    if skipped:
        notes.append(
            f"Left out because they were skipped or hold no choice: {skipped:,} annotations."
        )
    check_shape(len(records), len(set().union(*records)), "it")
    return pd.DataFrame(records, dtype=object)


def _answers(annotation: dict[str, Any], task: Any) -> dict[str, Any]:
    answers = {}
    for result in annotation.get("result") or ():
        value, question = result.get("value", {}), result.get("from_name", "label")
        kind = next((key for key in ("choices", "taxonomy", "rating") if key in value), None)
        choices = labels_in({kind: value[kind]}) if kind else []
        if len(choices) > 1 or (choices and question in answers):
            raise ValueError(
                f"an annotation of task {task} gives {question!r} several labels, but each item "
                "must get one from an annotator. Export a question with a single choice."
            )
        if choices:
            answers[question] = choices[0]
    return answers
