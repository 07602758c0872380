"""What a comparison's trials can and cannot support."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from labelnoise.core.arrays import Array
from labelnoise.datasets.clothing1m import SUBSET_NOTE
from labelnoise.experiments.suites.results import Estimate, Finding, shown
from labelnoise.experiments.suites.statistics import overall
from labelnoise.experiments.suites.suite import Judgement, Key, Suite
from labelnoise.experiments.suites.trials import Trials
from labelnoise.paper_checks.ndx import published
from labelnoise.paper_checks.ndx.protocol import NDX, PaperCell
from labelnoise.paper_checks.ndx.results import Choices, ChosenPair

PAPER_TRIALS = 3
# With fewer of our trials, a prediction interval is wide enough to hold almost any number.
_TRIALS_TO_AGREE = 5
_LOTTERIES = 10_000

_STAND_IN = (
    "Stand-in data: the Free Spoken Digit Dataset (Jackson et al.) takes the place of Speakers. "
    "Published numbers are for the pair of the same name in Speakers, and are not comparable."
)
_CUT_SEARCH = (
    "A cut search handicaps the methods that have the most settings, and NDX above all: it tries "
    "only some of its pairs of λ and β, many of which are poor."
)
_NOT_MEASURED = (
    "Not measured: the Clothing1M folder is a subset or a stand-in, so these numbers only show "
    "that the code runs."
)


@dataclass(frozen=True)
class Contrast:
    """A claim that `method` is more accurate than each of `against`, by default under any noise."""

    claim: str
    method: str
    against: tuple[str, ...]
    noises: tuple[str, ...] | None = None


def judge_suite(
    contrasts: Sequence[Contrast], choices_for: str | None, suite: Suite, cells: Sequence[Trials]
) -> Judgement:
    """`choices_for` is the key in `published.CHOSEN_PAIRS` to compare with."""
    planned = [cell for cell in suite.cells if isinstance(cell, PaperCell)]
    protocol = min(planned, key=lambda cell: cell.dataset in suite.altered).settings
    stands_in = any(cell.dataset.startswith("fsdd:") for cell in cells)
    caveats = [_CUT_SEARCH] * any(cell.settings.max_settings for cell in planned)
    caveats += [_STAND_IN] * stands_in
    found = [judge(contrast, cells) for contrast in contrasts]
    if suite.view == "table" and not stands_in:
        faithful = [cell for cell in cells if cell.dataset not in suite.altered]
        found += [agreement(faithful, suite.published), power(faithful, suite.published)]
    chosen = choices(cells, choices_for, protocol.lambdas, protocol.betas) if choices_for else None
    if chosen and choices_for:
        found.append(clustering(chosen, top=len(published.CHOSEN_PAIRS[choices_for])))
    clothing = (
        t for cell in cells if cell.dataset.startswith("clothing1m:") for t in cell.finished
    )
    if any(SUBSET_NOTE in note for trial in clothing for note in trial.notes):
        found, caveats, stands_in = [], [*caveats, _NOT_MEASURED], True
    return Judgement(
        list(filter(None, found)),
        caveats=caveats,
        protocol=protocol.model_dump(mode="json"),
        stand_in=stands_in,
        own={"choices": chosen} if chosen else {},
    )


def judge(contrast: Contrast, cells: Sequence[Trials]) -> Finding | None:
    """Not reproduced if a rival is clearly better, and reproduced if every rival is clearly worse.

    "Clearly" is at 95% for all the rivals together. None if none of them was run.
    """
    cells = [cell for cell in cells if not contrast.noises or cell.noise in contrast.noises]
    alpha = 0.05 / len(contrast.against)
    gaps = {rival: overall(cells, contrast.method, rival, alpha) for rival in contrast.against}
    known = {rival: gap for rival, gap in gaps.items() if gap}
    if not known:
        return None
    by_sign = {s: [r for r, gap in known.items() if sign_of(gap) == s] for s in (1, 0, -1)}
    verdict = "reproduced" if len(by_sign[1]) == len(gaps) else "inconclusive"
    if len(gaps) == 1:
        (gap,) = known.values()
        detail = f"The paired difference is {shown(gap, '+.1f')} points."
    else:
        lists = {"Clearly ahead of": by_sign[1], "Cannot be told from": by_sign[0]}
        lists |= {"Clearly behind": by_sign[-1], "Not run": [r for r in gaps if r not in known]}
        detail = " ".join(f"{lead}: {', '.join(names)}." for lead, names in lists.items() if names)
    return _finding(contrast.claim, "not reproduced" if by_sign[-1] else verdict, detail)


def agreement(cells: Sequence[Trials], printed: Mapping[Key, float]) -> Finding | None:
    """Whether the printed numbers look like three-trial means from our protocol."""
    sides: Counter[str] = Counter()
    decisive = True
    for cell in cells:
        value, ours = printed.get(cell.key), cell.accuracies
        if value is not None and ours is not None and len(ours) > 1:
            decisive &= len(ours) >= _TRIALS_TO_AGREE
            side = "above" if value > ours.mean() else "below"
            sides["within" if could_be_a_mean_of(value, PAPER_TRIALS, ours) else side] += 1
    if not (total := sides.total()):
        return None
    # Three standard errors below 95%, if the cells were independent.
    enough = sides["within"] >= 0.95 * total - 3 * np.sqrt(0.95 * 0.05 * total)
    return _finding(
        "The published accuracies are what three of our trials would give",
        ("reproduced" if decisive else "inconclusive") if enough else "not reproduced",
        f"{sides['within']} of {total} lie in our 95% prediction interval for a three-trial mean, "
        f"{sides['above']} above it and {sides['below']} below.",
    )


def power(cells: Sequence[Trials], printed: Mapping[Key, float]) -> Finding | None:
    """How many of the printed gaps to NDX are larger than three trials can tell from chance."""
    ours = {cell.key: cell.accuracies for cell in cells}
    gaps, limits = [], []
    for key, accuracies in ours.items():
        ndx_key = (*key[:2], NDX)
        ndx = ours.get(ndx_key)
        usable = accuracies is not None and ndx is not None and len(ndx) >= PAPER_TRIALS
        if usable and key != ndx_key and key in printed and ndx_key in printed:
            gaps.append(abs(printed[ndx_key] - printed[key]))
            limits.append(resolution(np.subtract(ndx, accuracies), PAPER_TRIALS))  # type: ignore[arg-type]
    if not gaps:
        return None
    resolved = int(np.greater(gaps, limits).sum())
    return _finding(
        "Three trials can resolve most of the published gaps to NDX (NN)",
        "reproduced" if resolved > len(gaps) / 2 else "not reproduced",
        f"With the spread that we measure, {resolved} of {len(gaps)} would pass a paired t-test. "
        f"That takes a median gap of {np.median(limits):.1f} points, and the median published gap "
        f"is {np.median(gaps):.1f}.",
    )


def choices(
    cells: Sequence[Trials], data: str, lambdas: Sequence[float], betas: Sequence[float]
) -> Choices:
    """How often each (λ, β) was chosen, here and in the paper."""
    chosen = Counter(
        (trial.chosen["lam"], trial.chosen["beta"])
        for cell in cells
        for trial in cell.finished
        if {"lam", "beta"} <= trial.chosen.keys()
    )
    printed = {
        (float(lam), float(beta)): n for (lam, beta), n in published.CHOSEN_PAIRS[data].items()
    }
    pairs = [
        ChosenPair(lam=lam, beta=beta, count=chosen[lam, beta], published=printed.get((lam, beta)))
        for lam in lambdas
        for beta in betas
    ]
    return Choices(runs=chosen.total(), published_runs=published.RUNS, pairs=pairs)


def clustering(table: Choices, top: int) -> Finding:
    """Whether the `top` most chosen pairs won more often than they would in a lottery."""
    counts, runs = [pair.count for pair in table.pairs], table.runs
    lots = np.random.default_rng(0).multinomial(
        runs, np.ones(len(counts)) / len(counts), _LOTTERIES
    )
    by_chance = np.sort(lots, axis=1)[:, -top:].sum(axis=1)
    observed = sum(sorted(counts)[-top:])
    chance = float((by_chance >= observed).mean())
    return _finding(
        "The chosen λ and β cluster on a few pairs",
        "reproduced" if chance < 0.05 else "inconclusive",
        f"The {top} most chosen pairs won {observed} of {runs} runs. Drawing lots gives "
        f"{by_chance.mean():.1f} on average, and as many with probability {chance:.2f}.",
    )


def sign_of(gap: Estimate) -> int:
    """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
    return 0 if gap.low is None or gap.high is None else int(gap.low > 0) - int(gap.high < 0)


def could_be_a_mean_of(value: float, count: int, trials: Array) -> bool:
    """Whether `value` is in the 95% prediction interval for the mean of `count` further trials."""
    spread = trials.std(ddof=1) * np.sqrt(1 / count + 1 / len(trials))
    return bool(abs(value - trials.mean()) <= stdtrit(len(trials) - 1, 0.975) * spread)


def resolution(differences: Array, count: int) -> float:
    """The smallest mean difference that a paired t-test on `count` such trials would detect."""
    return float(stdtrit(count - 1, 0.975) * differences.std(ddof=1) / np.sqrt(count))


def _finding(claim: str, verdict: str, detail: str) -> Finding:
    return Finding(claim=claim, verdict=verdict, detail=detail)
