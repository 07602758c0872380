"""The diagnosis of labels beside a model's out-of-sample probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.core.labels import name_key
from labelnoise.diagnosis.answers.assembly import assemble
from labelnoise.diagnosis.answers.bounds import disagreement_bound
from labelnoise.diagnosis.answers.model_scores import score_model, with_checked_accuracy
from labelnoise.diagnosis.answers.suspects import (
    given_the_label,
    list_labels,
    list_suspects,
    with_benefit_of_the_doubt,
    without_zeros,
)
from labelnoise.diagnosis.checks.reading import interpret_checked
from labelnoise.diagnosis.checks.sample import Sampler
from labelnoise.diagnosis.checks.settling import checked_mean, settle
from labelnoise.diagnosis.inputs.groups import group_column, group_rows
from labelnoise.diagnosis.inputs.probabilities import LabelledProbabilities, interpret_predictions
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.diagnosis.result_parts import RankCurve
from labelnoise.diagnosis.rows import Rows
from labelnoise.methods.tabular.groups import SHARED, Groups, likeness
from labelnoise.methods.tabular.out_of_sample import OutOfSample
from labelnoise.methods.transition.anchor_sets import (
    AnchorSet,
)
from labelnoise.methods.transition.clean_posterior import CleanPosterior
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    embedded,
    noise_rate,
    widened,
)
from labelnoise.methods.transition.registry import (
    DEFAULT_ESTIMATOR,
    ESTIMATORS,
    Evidence,
    check_estimator,
    with_shares,
)
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.tables.cells import some
from labelnoise.tables.classes import NO_LABEL, without_shared_words
from labelnoise.tables.columns import Labelled, check_same_order, checked_frame, split_labels
from labelnoise.theory.probability import pick

_CURVES_KEPT = 12
# The sample that the clean posterior is fitted to, and the ideal regime is scored on.
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000
_UNLIKELY = 0.2


def diagnose_predictions(
    probabilities: Any,
    label: Any,
    *,
    method: str = DEFAULT_ESTIMATOR,
    group: Any = None,
    keep: Any = None,
    missing: Any = None,
    checked: Any = None,
    seed: Seed = 0,
) -> Diagnosis:
    """How noisy the labels are, and how good the model is against the clean ones.

    Args:
        probabilities: An array or data frame with a column for each class, from a model that never
            saw these rows' labels. Columns are matched with classes by name, or else by order.
        label: The given labels, or the name of the column that holds them.
        method: "anchor-sets", "anchor-points", "confident-joint" or "dual-t".
        group: What each row is about, such as a patient, as a column's name or a value a row. The
            intervals allow for it. Giving it says that no model saw the group of a row it judged.
        keep: A column, or a list of them, to take as it is and never for an ID. For the labels
            ("label", if they are an array), it makes every spelling a class of its own.
        missing: A value, or a list of them, that means no label. "" turns off the guess that marks
            such as "NA" do.
        checked: The frame from `to_check`, with its `correct_label` filled in, or a list of them.
        seed: Seeds the breaking of ties and the intervals' resampling.

    Returns:
        The diagnosis, with every row's best label in `labels`.

    Examples:
        >>> from labelnoise import diagnose_predictions
        >>> import numpy as np
        >>> from scipy.special import expit
        >>> rng = np.random.default_rng(0)
        >>> clean = rng.integers(2, size=1000)
        >>> chance = expit(rng.normal(6 * clean - 3))
        >>> given = clean ^ (rng.random(1000) < 0.2)
        >>> found = diagnose_predictions(np.c_[1 - chance, chance], given)
        >>> found.verdict, found.noise_rate.covers(0.2)
        ('noisy', True)
    """
    check_estimator(method)
    notes: list[str] = []
    check_same_order(probabilities, label)
    check_same_order(probabilities, group, "group")
    table = checked_frame(probabilities, "probabilities")
    headings = [str(name) for name, dtype in table.dtypes.items() if dtype.kind == "f"]
    known = set(map(name_key, without_shared_words(headings)))
    data = split_labels(
        table, label, notes, known, keep=keep, missing=missing, subject=group_column(group)
    )
    predictions = interpret_predictions(data, notes)
    if predictions.probabilities.max(axis=1).min() == 1:
        notes.append(
            "Every probability is 0 or 1, so the rows cannot be ranked, and the model's own "
            "mistakes count as noise. Give its probabilities if it makes any."
        )
    in_sample = _looks_in_sample(predictions)
    if in_sample:
        notes.append(
            "The probabilities look in-sample: the model is often unsure, yet next to no label "
            "surprises it. A model that was trained on these rows hides their noise, so the upper "
            "limit is left open. Give cross-validated probabilities. If they are, the model is "
            "only underconfident, and a checked sample will show that."
        )
    elif (predictions.probabilities.argmax(axis=1) == predictions.labels).all():
        notes.append(
            "The model agrees with every label. If it was trained on these rows, it hides the "
            "noise: give cross-validated probabilities."
        )
    if groups := group_rows(data, group, None):
        notes.append(f"{groups}, and the intervals allow for that.")
        if group is None and likeness(groups.index, data.labels) >= SHARED:
            in_sample = True
            notes.append(
                "A group's rows share their label, so a model that saw some of them hides the "
                "others' noise, and the upper limit is left open. If your folds kept each group "
                "together, say so with --group."
            )
    return diagnose_probabilities(
        "predictions",
        predictions,
        data,
        method,
        generator(seed),
        notes,
        checked,
        groups,
        in_sample=in_sample,
    )


def diagnose_probabilities(
    source: str,
    predictions: LabelledProbabilities,
    data: Labelled,
    method: str,
    rng: np.random.Generator,
    notes: list[str],
    checked: Any,
    groups: Groups | None,
    features: Array | None = None,
    learned: OutOfSample | None = None,
    in_sample: bool = False,
    content: pd.DataFrame | None = None,
) -> Diagnosis:
    """`features` are what the probabilities were `learned` from, if that was done here.

    `content` is what a person needs in order to judge a row, if that is more than its identifiers.
    """
    classes, probabilities, labels = (
        predictions.classes,
        predictions.probabilities,
        predictions.labels,
    )
    seen = Evidence(probabilities, labels, rng, features, groups, learned)
    occurs, flips, default = seen.occurs, seen.flips, ESTIMATORS[DEFAULT_ESTIMATOR](seen)
    rates = {DEFAULT_ESTIMATOR: default.rate.estimate} | {
        name: noise_rate(*with_shares(each.matrix(seen.probabilities, seen.labels), seen.labels))
        for name, each in ESTIMATORS.items()
        if each.matrix
    }
    noise = default if method == DEFAULT_ESTIMATOR else ESTIMATORS[method](seen)
    shown = noise.rate.low > 0
    # Errors on hard rows are not counted while all the labels may be clean.
    cautious = noise if shown or flips.nested else embedded(flips, occurs)
    noise = _with_open_limit(noise) if in_sample else noise

    sample = rng.permutation(len(labels))[: min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(classes))]
    softened = without_zeros(cautious.T)
    clean = CleanPosterior.fit(probabilities[sample], labels[sample], softened)
    posterior = given_the_label(probabilities, labels, softened, clean)
    counts = sparse.eye_array(len(classes), format="csr")[labels]
    rows = Rows(data.identifiers, classes, labels, counts, posterior, probabilities)
    if groups:
        shared = likeness(groups.index, labels) >= SHARED
        rows = replace(rows, groups=groups.index, share_labels=shared)
    predicted, model = (
        probabilities.argmax(axis=1),
        score_model(probabilities, labels, noise, seen.worth),
    )

    checks = None if checked is None else interpret_checked(checked, rows, notes)
    content = data.identifiers if content is None else content
    sampler = Sampler.of(rows, content, checks.sample if checks else {})
    summary = None
    if checks:
        rows, noise, summary = settle(rows, noise, checks)
        if summary.settles:
            right = predicted[:, None] == np.arange(len(classes))
            accuracy = checked_mean(right.astype(float), rows, checks, model.clean_accuracy)
            model = with_checked_accuracy(model, probabilities, rows, accuracy, noise.rate.high)
    settled = bool(summary and summary.settles)
    if settled:
        shown = noise.rate.low > 0
    else:
        notes.extend(_caveats(method, noise, classes))
    known = checks.clean != NO_LABEL if checks else np.zeros(len(labels), dtype=bool)
    rows = rows if shown else with_benefit_of_the_doubt(rows, known)
    bound = disagreement_bound(probabilities, labels, seen.worth)
    return assemble(
        classes,
        noise,
        ~occurs & (noise.prior < 1 / (2 * len(labels))),
        rng,
        notes,
        eta=clean(probabilities[sample]),
        disputed=0 if settled else 1 - model.given_accuracy,
        unproven=not shown,
        source=source,
        rows=len(labels),
        method=method,
        assumption=ESTIMATORS[method].assumption,
        bound=replace(bound, high=1 if in_sample else max(bound.high, flips.rate.high)),
        if_random=None if in_sample or flips.unidentified else flips.rate,
        other_estimates={name: rate for name, rate in rates.items() if name != method},
        rank_curves=_largest_curves(seen.anchor_sets, flips.prior, occurs)
        if method == DEFAULT_ESTIMATOR
        else [],
        model=model,
        checked=summary,
        suspects=list_suspects(rows, predicted != labels, known),
        labels=list_labels(rows),
        sampler=sampler,
        text_column=data.text_column,
    )


def _looks_in_sample(predictions: LabelledProbabilities) -> bool:
    """A model that saw a wrong label is torn between it and the right one, but never rules it out.

    Out of sample, labels fall on the classes that a model finds unlikely about as often as it says.
    """
    probabilities, rows = predictions.probabilities, len(predictions.labels)
    own, top = pick(probabilities, predictions.labels), probabilities.max(axis=1)
    torn = ((probabilities >= _UNLIKELY).sum(axis=1) > 1).sum()
    unlikely = probabilities.sum(where=probabilities < _UNLIKELY), (own < _UNLIKELY).sum()
    not_first = (1 - top).sum(), (own < top).sum()
    too_few = any(expected > 20 * (seen + 1) for expected, seen in (unlikely, not_first))
    return bool(too_few and torn > max(rows / 50, 10))


def _with_open_limit(noise: NoiseEstimate) -> NoiseEstimate:
    """Up to labels that are no better than chance."""
    classes = len(noise.T)
    even = np.full((classes, classes), 1 / classes)
    return widened(noise, noise.rate.low, 1 - 1 / classes, even, np.zeros(classes))


def _caveats(method: str, noise: NoiseEstimate, classes: list[str]) -> list[str]:
    notes = []
    if method != DEFAULT_ESTIMATOR:
        notes.append(
            f"The intervals of {method} allow for sampling error only, and it counts class overlap "
            f"as noise. The default, {DEFAULT_ESTIMATOR}, allows for overlap."
        )
    if noise.unidentified:
        names = some(repr(classes[k]) for k in noise.unidentified)
        notes.append(
            f"Not identifiable: the row of T for {names}. "
            "There are too few rows, or the model cannot pick them out. The estimate of the noise "
            "rate leaves such a class out, and the interval allows for it."
        )
    if noise.nested:
        notes.append(
            "Some class shows next to no noise, so the noise may run one way. A class that lies "
            "inside a broader one looks just the same, so the lower limit is 0."
        )
    if noise.ordered:
        notes.append(
            "The classes lie in a line, as ratings do. A label that is one step off looks just "
            "like overlap, so such errors count in the upper limit alone."
        )
    return notes


def _largest_curves(anchor_sets: list[AnchorSet], prior: Array, occurs: Array) -> list[RankCurve]:
    largest = np.sort(np.argsort(-prior, kind="stable")[:_CURVES_KEPT])
    return [
        RankCurve(int(k), each.curve[0].tolist(), each.curve[1].tolist(), each.size)
        for k, each in zip(
            np.flatnonzero(occurs)[largest], (anchor_sets[i] for i in largest), strict=True
        )
    ]
