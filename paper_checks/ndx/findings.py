"""What a comparison's trials can and cannot support."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from labelnoise.experiments.binary.cells import Trials, overall
from labelnoise.experiments.binary.statistics import could_be_a_mean_of, resolution, sign_of
from labelnoise.paper_checks.ndx import published
from labelnoise.paper_checks.ndx.suites import NDX, Contrast, Key
from labelnoise.storage.documents import Document

PAPER_TRIALS = 3
_LOTTERIES = 10_000


def judge(contrast: Contrast, cells: Sequence[Trials]) -> Document | None:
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
        detail = f"The paired difference is {describe(*known.values())} points."
    else:
        lists = {"Clearly ahead of": by_sign[1], "Cannot be told from": by_sign[0]}
        lists |= {"Clearly behind": by_sign[-1], "Not run": [r for r in gaps if r not in known]}
        detail = " ".join(f"{lead}: {', '.join(names)}." for lead, names in lists.items() if names)
    return _finding(contrast.claim, "not reproduced" if by_sign[-1] else verdict, detail)


def describe(gap: Document) -> str:
    interval = "" if gap["low"] is None else f" ({gap['low']:+.1f} to {gap['high']:+.1f})"
    return f"{gap['mean']:+.1f}{interval}"


def agreement(cells: Sequence[Trials], printed: Mapping[Key, float]) -> Document | None:
    """Whether the printed numbers look like three-trial means from our protocol."""
    sides: Counter[str] = Counter()
    for cell in cells:
        value, ours = printed.get((cell.dataset, cell.noise, cell.method)), cell.accuracies
        if value is not None and ours is not None and len(ours) > 1:
            side = "above" if value > ours.mean() else "below"
            sides["within" if could_be_a_mean_of(value, PAPER_TRIALS, ours) else side] += 1
    if not (total := sides.total()):
        return None
    # Three standard errors below 95%, if the cells were independent.
    enough = sides["within"] >= 0.95 * total - 3 * np.sqrt(0.95 * 0.05 * total)
    return _finding(
        "The published accuracies are what three of our trials would give",
        "reproduced" if enough else "not reproduced",
        f"{sides['within']} of {total} lie in our 95% prediction interval for a three-trial mean, "
        f"{sides['above']} above it and {sides['below']} below.",
    )


def power(cells: Sequence[Trials], printed: Mapping[Key, float]) -> Document | None:
    """How many of the printed gaps to NDX are larger than three trials can tell from chance."""
    ours = {(cell.dataset, cell.noise, cell.method): cell.accuracies for cell in cells}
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
) -> Document:
    """How often each (λ, β) was chosen, here and in the paper."""
    chosen = Counter(
        (result["chosen"]["lam"], result["chosen"]["beta"])
        for cell in cells
        for result in cell.results
        if "lam" in result["chosen"]
    )
    printed = {
        (float(lam), float(beta)): n for (lam, beta), n in published.CHOSEN_PAIRS[data].items()
    }
    pairs = [
        {
            "lam": lam,
            "beta": beta,
            "count": chosen[lam, beta],
            "published": printed.get((lam, beta)),
        }
        for lam in lambdas
        for beta in betas
    ]
    return {"runs": chosen.total(), "published_runs": published.RUNS, "pairs": pairs}


def clustering(table: Document, top: int) -> Document:
    """Whether the `top` most chosen pairs won more often than they would in a lottery."""
    counts, runs = [pair["count"] for pair in table["pairs"]], table["runs"]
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


def _finding(claim: str, verdict: str, detail: str) -> Document:
    return {"claim": claim, "verdict": verdict, "detail": detail}
