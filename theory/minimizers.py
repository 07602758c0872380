"""What a minimizer of a loss's risk is: the terms that prediction and simulation share."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.risks import LOGIT_BOUND, Risks, bounded
from labelnoise.theory.probability import argmax, maxima
from labelnoise.theory.repeated_labels import FIT_TOLERANCE

_EQUAL_RISK = 1e-12
_SAME_CONFIDENCE = 1e-3
_POLE = 1e5
"""A risk this many times below the uniform output's is taken to have no floor."""


@dataclass(frozen=True)
class Minimizers:
    """For each of N cases, the output with the least risk, and what that leaves open.

    Attributes:
        tied: Several classes do equally well at one confidence, and `outputs` favours the lowest.
        open_class: The risk does not settle which class is predicted.
        open_confidence: The risk does not settle how confidently.
        bottomless: The risk has no floor.
        at_bound: The risk would fall further if the logits could spread further.
        unconfirmed: Only one start led there.
    """

    outputs: Array
    tied: Array
    open_class: Array
    open_confidence: Array
    bottomless: Array
    at_bound: Array
    unconfirmed: Array

    @classmethod
    def of(cls, outputs: Array, **marks: Array) -> "Minimizers":
        unmarked = {each.name: np.zeros(len(outputs), bool) for each in fields(cls)[1:]}
        return cls(outputs, **(unmarked | marks))

    def __getitem__(self, cases: Array) -> "Minimizers":
        return Minimizers(*(getattr(self, each.name)[cases] for each in fields(self)))

    def notes(self, where: str) -> list[str]:
        """`where` starts each sentence, as in "In the ideal regime"."""
        undefined = "accuracy and ECE are" if self.open_class.any() else "ECE is"
        unsettled = self.open_class | self.open_confidence
        remarks = {
            f"the risk of the loss has no floor, so its {undefined} undefined": (
                unsettled & self.bottomless
            ),
            f"unlike outputs share the least risk of the loss, so its {undefined} undefined": (
                unsettled & ~self.bottomless
            ),
            "several classes tie for the least risk of the loss. A tie goes to the lowest index": (
                self.tied & ~unsettled
            ),
            "the risk of the loss falls for as long as the logits spread. The figures are for "
            f"logits within {LOGIT_BOUND:g} of each other, and a narrower range may give others": (
                self.at_bound & ~unsettled
            ),
            "no two starts led to the same least risk, so the loss's figures may be off": (
                self.unconfirmed & ~unsettled
            ),
        }
        return [f"{where}, {text}." for text, marked in remarks.items() if marked.any()]


def loss_notes(loss: Loss) -> list[str]:
    """How the risk that is minimized here differs from what training follows."""
    return [loss.note] if loss.note and loss.detaches else []


def least(values: Array) -> Array:
    """Mark the entries of each row that equal its smallest, up to rounding."""
    values = np.maximum(values, -1e300)
    smallest = values.min(axis=1, keepdims=True)
    if np.isposinf(smallest).any():
        raise ValueError("The loss is not a finite number at any output tried. Check its formula.")
    return values <= smallest + _EQUAL_RISK * np.abs(smallest)


def choose(risks: Risks, logits: Array, values: Array) -> Minimizers:
    """From S candidates for each case: N x S x K logits, with N x S risks."""
    cases, best = np.arange(len(risks)), least(values)
    outputs = softmax(logits, axis=-1)
    classes, confidence = argmax(outputs, tolerance=FIT_TOLERANCE), outputs.max(axis=-1)

    def spread(quantity: Array, among: Array) -> Array:
        return quantity.max(1, where=among, initial=0) - quantity.min(1, where=among, initial=1e9)

    # A risk that is level between two vertices is a tie between them, as it is for the k* map.
    vertices = best & (confidence > 1 - FIT_TOLERANCE)
    best = np.where(spread(classes * 1.0, vertices)[:, None] > 0, vertices, best)
    several, level = spread(classes * 1.0, best) > 0, spread(confidence, best) > _SAME_CONFIDENCE
    lowest = classes.min(axis=1, where=best, initial=risks.classes, keepdims=True)
    chosen = np.where(best & (classes == lowest), values, np.inf).argmin(axis=1)
    output, value = outputs[cases, chosen], values[cases, chosen]

    several[level] |= _reaches_another_class(risks, cases[level], logits[cases, chosen][level])

    half, quarter, uniform = (
        risks.values(bounded(logits[cases, chosen], LOGIT_BOUND * share), cases)
        for share in (0.5, 0.25, 0)
    )
    with np.errstate(invalid="ignore"):
        at_bound = half - value > 1e-9 * (1 + np.abs(value))
        pole = value < -_POLE * (1 + np.abs(np.nan_to_num(uniform, posinf=0, neginf=0)))
        bottomless = pole | at_bound & (half - value > 1.5 * (quarter - half))
    # Without a floor, anything short of one vertex is an accident of how the logits are bounded.
    lost = bottomless & (several | level | (output.max(axis=1) < 1 - FIT_TOLERANCE))
    return Minimizers(
        output,
        tied=several | (maxima(output, tolerance=FIT_TOLERANCE).sum(axis=1) > 1),
        open_class=lost | several & level,
        open_confidence=lost | level,
        bottomless=bottomless,
        at_bound=at_bound,
        unconfirmed=~several & ((np.abs(outputs - output[:, None]).max(axis=2) < 1e-4).sum(1) < 2),
    )


def _reaches_another_class(risks: Risks, cases: Array, logits: Array) -> Array:
    """Whether the risk is as low where another class has just overtaken the predicted one."""
    identity = np.eye(risks.classes, dtype=bool)
    leader = identity[logits.argmax(axis=1), None]
    lowest = np.full(len(cases), np.inf)
    for rest in (logits[:, None], np.where(leader, 0, -LOGIT_BOUND)):
        overtaken = bounded(np.where(identity, 0.01, rest)).reshape(-1, risks.classes)
        values = risks.values(overtaken, cases.repeat(risks.classes)).reshape(logits.shape)
        lowest = np.minimum(lowest, values.min(axis=1, where=~leader[:, 0], initial=np.inf))
    return least(np.column_stack([risks.values(logits, cases), lowest]))[:, 1]
