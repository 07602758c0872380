"""The commands that take a world."""

from dataclasses import asdict
from fractions import Fraction
from typing import Annotated, Any

import typer

import labelnoise
from labelnoise.cli.output import (
    AsJson,
    SeedOption,
    print_json,
    print_notes,
    print_table,
    progress_bars,
)
from labelnoise.cli.reports import LoadOption
from labelnoise.core.user_modules import load_registered
from labelnoise.storage.documents import Format, quantities

PREDICTION = Format("labelnoise-prediction", 1)
SIMULATION = Format("labelnoise-simulation", 1)
BRIDGE = Format("labelnoise-bridge", 1)

WorldArgument = Annotated[
    str,
    typer.Argument(
        metavar="WORLD",
        help="A JSON file, a name from --load, or a built-in world: bird-dog-cat, symmetric, "
        "pair-flip or instance-dependent. simulate also takes two-gaussians and three-gaussians.",
    ),
]
LossOption = Annotated[
    str | None,
    typer.Option(
        "--loss",
        metavar="LOSS",
        help="Also report this loss: a name such as gce:q=0.5, a formula such as '(1 - p)^2', or "
        "file.py:function in torch.",
    ),
]

_LONGEST_FRACTION = 10**15


def predict(
    source: WorldArgument, loss: LossOption = None, load: LoadOption = None, as_json: AsJson = False
) -> None:
    """Compute a world's accuracy, ECE and information exactly.

    NC is no correction and FC forward correction. The ideal regime has endless data, and the
    overfitted one memorizes one noisy label for each input. A loss whose minimizer has no closed
    form is marked numerical.
    """
    world, found = _world_and_loss(source, loss, load)
    prediction = asdict(labelnoise.predict(_finite(world, source), loss=found))
    values = dict(quantities(prediction))
    exact = {
        name: str(value)
        for name, value in values.items()
        if isinstance(value, Fraction) and value.denominator < _LONGEST_FRACTION
    }
    if as_json:
        print_json(PREDICTION.stamp(prediction | {"exact": exact}))
        return
    searched = tuple(f"{regime}.loss." for regime in prediction.get("numerical", ()))
    marks = exact | {name: "numerical" for name in values if name.startswith(searched)}
    rows = ((name, _shown(value), marks.get(name, "")) for name, value in values.items())
    print_table(("Quantity", "Value", "Exactly" if exact else ""), rows)
    print_notes(prediction["notes"])


def simulate(
    source: WorldArgument,
    n: Annotated[int, typer.Option("-n", "--draws", help="The number of draws.")] = 1_000_000,
    seed: SeedOption = 0,
    confidence: Annotated[float, typer.Option(help="The level of each interval.")] = 0.95,
    loss: LossOption = None,
    load: LoadOption = None,
    as_json: AsJson = False,
) -> None:
    """Draw labels from a world, fit NC, FC and any --loss, and score the fits."""
    from labelnoise.core.provenance import provenance

    world, found = _world_and_loss(source, loss, load)
    with progress_bars() as progress:
        simulation = asdict(
            labelnoise.simulate_world(
                world, n, seed, confidence=confidence, progress=progress, loss=found
            )
        )
    if as_json:
        print_json(SIMULATION.stamp(simulation | {"world": source, "seed": seed} | provenance()))
        return
    rows = ((name, _shown(value)) for name, value in quantities(simulation))
    print_table(("Quantity", f"Estimate ({100 * confidence:g}% interval, {n:,} draws)"), rows)
    print_notes(simulation["notes"])


def bridge(
    source: WorldArgument,
    labels: Annotated[
        list[int] | None,
        typer.Option("-n", "--labels", help="Noisy labels for each input. May be repeated."),
    ] = None,
    annotators: Annotated[
        bool, typer.Option("--annotators", help="Draw them all from one clean label.")
    ] = False,
    trials: Annotated[
        int | None,
        typer.Option(help="Draws for each simulated row: 20,000, or fewer above five classes."),
    ] = None,
    seed: SeedOption = 0,
    loss: LossOption = None,
    load: LoadOption = None,
    as_json: AsJson = False,
) -> None:
    """Show what more noisy labels for each input would give.

    Short sums are exact. Long ones are simulated, and come with 95% intervals.
    """
    from labelnoise.simulate.bridge import TRIALS, checked_trials
    from labelnoise.theory.bridge import is_short_sum
    from labelnoise.theory.repeated_labels import check_request

    world, found = _world_and_loss(source, loss, load)
    world = _finite(world, source)
    scheme: Any = "annotators" if annotators else "pairs"
    counts = labels or [1, 2, 3, 5, 10, 30, 100, 1000]
    for count in counts:
        check_request(count, scheme)
    simulated = {count for count in counts if not is_short_sum(world, count)}
    drawn = checked_trials(world, trials, found is not None, "--trials") if simulated else TRIALS
    points: list[dict[str, Any]] = []
    with progress_bars() as progress:
        for count in counts:
            progress("Fitting", len(points), len(counts))
            point = (
                labelnoise.simulate_bridge(
                    world, count, scheme, trials=drawn, seed=seed, loss=found
                )
                if count in simulated
                else labelnoise.exact_bridge(world, count, scheme, loss=found)
            )
            points.append(asdict(point))
    needed = labelnoise.annotators_needed(world) if annotators else None
    notes = [*world.notes, *world.undefined_quantities()]
    notes += dict.fromkeys(note for point in points for note in point.pop("notes", ()))
    if trials is None and drawn < TRIALS:
        notes.append(
            f"With {world.class_count} classes each fit is slow, so a simulated row has only "
            f"{drawn:,} trials. For narrower intervals, raise --trials."
        )
    if annotators and needed is None:
        notes.append(
            "No number of annotators within reach of an exact sum recovers 95% of the clean "
            "label's entropy."
        )
    if as_json:
        document = {"scheme": scheme, "points": points, "annotators_needed": needed}
        document |= {"loss": found.name} if found else {}
        print_json(BRIDGE.stamp(document | {"trials": drawn, "seed": seed, "notes": notes}))
        return
    print_table(
        list(points[0]), ([_shown(value, 3) for value in point.values()] for point in points)
    )
    if needed:
        typer.echo(f"Annotators needed to recover 95% of the clean label's entropy: {needed}")
    print_notes(notes)


def _world_and_loss(source: str, loss: str | None, load: str | None) -> tuple[Any, Any]:
    """Either may be a name from the module that --load runs."""
    from labelnoise.theory.losses.lookup import find_loss

    own = load_registered(load)
    world = own.worlds[source] if source in own.worlds else labelnoise.load_world(source)
    if not isinstance(world, labelnoise.World | labelnoise.ContinuousWorld):
        raise ValueError(f"The world {source} is a {type(world).__name__}. Make it a World.")
    return world, None if loss is None else find_loss(loss, own.losses)


def _finite(world: Any, source: str) -> "labelnoise.World":
    if not isinstance(world, labelnoise.World):
        raise ValueError(
            f"{source} is continuous, and exact sums need a finite world. Use simulate."
        )
    return world


def _shown(value: Any, digits: int = 5) -> str:
    if isinstance(value, dict):
        return "{} ({} to {})".format(
            *(_shown(value[end], digits) for end in ("estimate", "low", "high"))
        )
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, int) else f"{float(value):.{digits}f}"
