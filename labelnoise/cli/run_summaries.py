"""What the training commands print for people."""

from pathlib import Path

import typer

from labelnoise.cli.output import print_notes, print_table
from labelnoise.storage.documents import Document


def print_run(record: Document, best: Document, last: Document, folder: Path) -> None:
    from labelnoise.experiments.summaries import accuracy_interval

    def row(name: str, epoch: Document) -> tuple[str, ...]:
        test = accuracy_interval([epoch["test_accuracy"]], record["data"]["test_size"])
        others = (
            epoch[key] for key in ("test_ece", "train_clean_accuracy", "train_noisy_accuracy")
        )
        shown = ("unknown" if value is None else f"{value:.3f}" for value in others)
        return (
            f"{epoch['epoch']} ({name})",
            f"{test.estimate:.3f} ({test.low:.3f} to {test.high:.3f})",
            *shown,
        )

    header = (
        "Epoch",
        f"Test accuracy, n = {record['data']['test_size']:,}",
        "Test ECE",
        "Train, clean",
        "Train, noisy",
    )
    print_table(header, [row("last", last), row("best on test", best)])
    rates = [
        f"{kind} {rate:.1%}"
        for kind, rate in record["data"]["noise_rates"].items()
        if rate is not None
    ]
    if rates:
        typer.echo(f"Noise rate: {', '.join(rates)}.")
    print_notes(record["notes"])
    if record["status"] == "paused":
        typer.echo(
            f"Paused at epoch {last['epoch']} of {record['config']['epochs']}. Run the same "
            "command to go on."
        )
    typer.echo(f"Metrics: {folder / 'metrics.jsonl'}")


def print_reproduction(results: Document) -> None:
    def percent(cell: Document | None) -> str:
        return "{mean:.1f} ({low:.1f} to {high:.1f})".format(**cell) if cell else ""

    rows = (
        (
            row["dataset"],
            row["noise"],
            row["method"],
            percent(row) if "best" in row else row["status"],
            percent(row.get("best")),
            str(row["published"] or ""),
        )
        for row in results["rows"]
    )
    print_table(("Data", "Noise", "Method", "Last epoch, %", "Best epoch, %", "Published"), rows)
    for setting in results["theory"]:
        findings = (
            (
                each["prediction"],
                each["method"],
                each["predicted"],
                "{estimate:.3f} ({low:.3f} to {high:.3f})".format(**each["measured"]),
                each["verdict"],
            )
            for each in setting["findings"]
        )
        print_table(
            (
                f"{setting['dataset']}, {setting['noise']}",
                "Method",
                "Predicted",
                "Measured",
                "Verdict",
            ),
            findings,
        )
    print_notes(results["notes"])


def print_comparison(results: Document) -> None:
    def shown(cell: Document | None, style: str = ".1f") -> str:
        if not cell or cell["mean"] is None:
            return (cell or {}).get("status", "")
        interval = (
            "" if cell["low"] is None else f" ({cell['low']:{style}} to {cell['high']:{style}})"
        )
        return f"{cell['mean']:{style}}{interval}"

    references, rows = results["references"], results["rows"]
    if results["view"] != "shares" and len(rows) > len(results["overall"]):
        rows = [*rows, *({"dataset": "mean", "noise": ""} | each for each in results["overall"])]
    print_table(
        (
            "Data",
            "Noise",
            "Method",
            "Accuracy, %",
            "Published",
            *(f"Minus {m}" for m in references),
        ),
        (
            (
                *(row[key] for key in ("dataset", "noise", "method")),
                shown(row),
                "" if row["published"] is None else f"{row['published']:.1f}",
                *(shown(row["differences"].get(other), "+.1f") for other in references),
            )
            for row in rows
        ),
    )
    for finding in results["findings"]:
        typer.echo("{claim}: {verdict}. {detail}".format(**finding))
    print_notes(results["notes"])


def print_gpu_check(results: Document) -> None:
    rows = (
        (each["what"], f"{each['error']:.2g}", f"{each['tolerance']:.2g}")
        for each in results["numerics"]
    )
    print_table(
        (f"On {results['device']}, against float32 on the CPU", "Relative error", "Allowed"),
        rows,
    )
    speed = results["speed"]
    typer.echo(
        f"An epoch of {speed['images']:,} images takes {speed['tuned_seconds']:.2f} s: "
        f"{speed['ratio']:.1f} times as fast as a plain loop."
    )
    for method, last in results["training"].items():
        typer.echo(
            f"{method}: test accuracy {last['test_accuracy']:.3f} after {last['epoch']} epochs."
        )
    print_notes(results["notes"])
