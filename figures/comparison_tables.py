"""A comparison's rows as CSV and as LaTeX."""

import re
import shlex

from labelnoise.storage.documents import Document, to_json
from labelnoise.storage.spreadsheets import to_csv

_INTERVAL = ("mean", "low", "high")
_COLUMNS = ("dataset", "noise", "method", "status", "trials", *_INTERVAL, "published")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"λ": r"$\lambda$", "β": r"$\beta$", "[": "{[}", "]": "{]}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


def comparison_files(results: Document) -> dict[str, str]:
    return {"table.csv": _csv(results), "table.tex": _latex(results)}


def command_of(results: Document) -> str:
    """The command that repeats a comparison, with every reduction."""
    config, words = results["config"], ["labelnoise", "reproduce", results["name"]]
    if config["datasets"]:
        words += ["--datasets", ",".join(config["datasets"])]
    if config["trials"]:
        words += ["--trials", str(config["trials"])]
    for name, value in config["changes"].items():
        words += ["--set", f"{name}={value if isinstance(value, str) else to_json(value)}"]
    return shlex.join(words)


def distinct(rows: list[Document], key: str) -> list:
    return list(dict.fromkeys(row[key] for row in rows))


def _csv(results: Document) -> str:
    gaps = [(other, part) for other in results["references"] for part in _INTERVAL]
    return to_csv(
        [*_COLUMNS, *(f"minus {other}: {part}" for other, part in gaps)],
        (
            [row[column] for column in _COLUMNS]
            + [(row["differences"].get(other) or {}).get(part) for other, part in gaps]
            for row in results["rows"]
        ),
    )


def _latex(results: Document) -> str:
    rows = results["rows"]
    cells = {(row["method"], row["dataset"], row["noise"]): row for row in rows}
    columns = list(dict.fromkeys((row["dataset"], row["noise"]) for row in rows))
    heads = [["", *(_escape(column[level]) for column in columns)] for level in (0, 1)]
    body = [
        [_escape(method), *(_latex_cell(cells[method, *column]) for column in columns)]
        for method in distinct(rows, "method")
    ]
    caption = (
        f"{results['title']}. Mean test accuracy in percent, its 95% interval, and in italics the "
        f"published number. {' '.join(results['notes'])}"
    )
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table}",
            rf"\caption{{{_escape(caption.strip())}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
            r"\toprule",
            *(" & ".join(line) + r" \\" for line in heads),
            r"\midrule",
            *(" & ".join(line) + r" \\" for line in body),
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    )


def _latex_cell(row: Document) -> str:
    ours = row["status"]
    if ours == "finished":
        ours = r"{mean:.1f} {{\scriptsize ({low:.1f}--{high:.1f})}}".format(**row)
    return ours if row["published"] is None else rf"{ours} \textit{{{row['published']:.1f}}}"


def _escape(text: str) -> str:
    return re.sub(".", lambda match: _LATEX.get(match[0], match[0]), text)
