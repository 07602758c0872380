"""What any loss achieves: its minimizers, by a closed form or a search, and their scores."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.closed_forms import closed_form
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.risks import Risks
from labelnoise.theory.metrics import confidence_bins, confidence_levels, pooled_error
from labelnoise.theory.minimizers import Minimizers
from labelnoise.theory.probability import TIE_TOLERANCE, Number, argmax, is_exact, pick
from labelnoise.theory.repeated_labels import FIT_TOLERANCE
from labelnoise.theory.risk_search import search
from labelnoise.theory.worlds import World


@dataclass(frozen=True)
class Minimized:
    """`numerical` says that a search found the minimizers, which does not prove them the best."""

    minimizers: Minimizers
    numerical: bool

    def scores(self, joint: Array, bins: int | None = None) -> tuple[Number | None, Number | None]:
        """Accuracy and ECE, from P(case, clean label)."""
        outputs = self.minimizers.outputs
        if self.minimizers.open_class.any():
            return None, None
        joint = joint if is_exact(outputs) else joint.astype(float)
        tolerance = FIT_TOLERANCE if self.numerical else TIE_TOLERANCE
        correct, confidence = pick(joint, argmax(outputs, tolerance=tolerance)), outputs.max(axis=1)
        if self.minimizers.open_confidence.any():
            return correct.sum(), None
        levels = (
            confidence_bins(confidence.astype(float), bins)
            if bins
            else confidence_levels(confidence, tolerance)
        )
        return correct.sum(), pooled_error(levels, correct - confidence * joint.sum(axis=1))

    def notes(self, where: str) -> list[str]:
        searched = (
            f"{where}, the loss's figures are numerical: they are for the least risk that a "
            "search from many starts found, which may not be the least there is."
        )
        return [searched] * self.numerical + self.minimizers.notes(where)


def minimize(risks: Risks) -> Minimized:
    known = closed_form(risks)
    return Minimized(known or search(risks), numerical=known is None)


def ideal_minimizers(world: World, loss: Loss) -> tuple[Minimized, Array]:
    """One for each input that occurs, with P(input, clean label)."""
    x = np.flatnonzero(world.weights > 0)
    risks = Risks.of(loss, world.noisy_eta[x], world.given_T, x)
    return minimize(risks), world.weights[x, None] * world.eta[x]


def memorized(loss: Loss, T: Array, *joints: Array) -> tuple[Minimized, list[Array]]:
    """The minimizers for one label. Cases that never occur are left out, and like ones merged.

    Args:
        T: What a correction reads: one matrix, or one for each group.
        joints: Each is P(group, noisy label, clean label). They come back as P(case, clean label).
    """
    classes = T.shape[-1]
    if not loss.corrects or T.size == classes**2:
        joints = tuple(joint.sum(axis=0, keepdims=True) for joint in joints)
    groups, labels = np.nonzero(joints[0].sum(axis=2) > 0)
    by_case = [joint[groups, labels] for joint in joints]
    identity = np.eye(classes, dtype=int) * np.array(Fraction(1) if is_exact(T) else 1.0)
    if not _treats_classes_alike(loss, T):
        return minimize(Risks.of(loss, identity[labels], T, groups)), by_case
    # One label's minimizer gives the others' by a swap, unless their order has broken a tie.
    first = minimize(Risks.of(loss, identity[:1], T))
    if first.minimizers.tied.any():
        return minimize(Risks.of(loss, identity[labels], T)), by_case
    each = first.minimizers[np.zeros_like(labels)]
    cases, outputs = np.arange(len(labels)), each.outputs
    outputs[cases, 0], outputs[cases, labels] = outputs[cases, labels], outputs[0, 0]
    return replace(first, minimizers=each), by_case


def _treats_classes_alike(loss: Loss, T: Array) -> bool:
    """A formula does. A function is tried with each class swapped for the first."""
    if loss.corrects or loss.function is None:
        return not loss.corrects
    labels = np.arange(T.shape[-1])
    risks = Risks.of(loss, np.eye(len(labels)), T)
    for scale in (0.3, 3, 30):
        logits = scale * np.random.default_rng(0).standard_normal((len(labels),) * 2)
        first = risks.values(logits, 0 * labels)
        logits[labels, 0], logits[labels, labels] = logits[labels, labels], logits[labels, 0]
        if not np.allclose(risks.values(logits, labels), first, rtol=1e-9, atol=0):
            return False
    return True


def overfitted_minimizers(world: World, loss: Loss) -> tuple[Minimized, list[Array]]:
    """With the joints for the clean label behind the memorized one, and for a fresh one."""
    clean = (world.weights[:, None] * world.eta)[:, None, :]
    own, fresh = clean * world.T.swapaxes(1, 2), clean * world.noisy_eta[:, :, None]
    return memorized(loss, world.given_T, own, fresh)
