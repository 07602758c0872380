"""Limits on the noise rate that come from counting alone."""

import numpy as np
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.result_parts import Bound
from labelnoise.methods.transition.noise_estimates import share_limits
from labelnoise.methods.transition.votes import dissent


def disagreement_bound(probabilities: Array, labels: Array, worth: float) -> Bound:
    """No model that never saw a label can agree with it more often than the clean class does."""
    differs = float(np.mean(probabilities.argmax(axis=1) != labels))
    reason = (
        f"The model differs from {differs:.1%} of the labels. All of that may be overlap. The "
        "noise is no more only if the right label is the likeliest on every row, which fails "
        "where people err systematically."
    )
    return Bound(0.0, float(share_limits(differs, worth * len(labels))[1]), reason)


def dissent_bound(counts: sparse.csr_array) -> Bound:
    share = dissent(counts)
    reason = f"{share:.1%} of the votes differ from their item's commonest, and all may be wrong."
    return Bound(share, 1.0, reason)
