"""Results about NDX that its paper does not state."""

import numpy as np

from labelnoise.paper_checks.claim import Check, Claim, Comparison, Outcome, Twin
from labelnoise.paper_checks.evidence import by_proof, numerically
from labelnoise.paper_checks.lab import Lab
from labelnoise.simulate.binary_worlds import xia_matrices
from labelnoise.theory.proofs.ndx_calibration import detached_push

_EXAMPLES = 1000


def _ignores_features(classes: int, lab: Lab) -> Outcome:
    """With the seed held, any change in the matrices comes from the features."""
    datasets = lab.rng("features").standard_normal((2, _EXAMPLES, 20))
    first, second = (xia_matrices(features, classes, 0.28, lab.rng("xia")) for features in datasets)
    change = float(np.abs(first - second).max())
    comparison = Comparison(
        "largest change in any T when all the features are redrawn", 0, change, change == 0
    )
    return numerically([comparison], f"{_EXAMPLES:,} examples")


CLAIMS = (
    Claim(
        "beyond.ndx-detached",
        "extends section 3.2.4",
        "Detaching ρ removes the collapse to h = 0",
        "With ρ detached, as in the authors' released code, the mean gradient at h = 0 points to "
        "the likelier label for every λ and β.",
        "holds",
        formula=r"\mathbb{E}\, \frac{\partial \tilde{\ell}^R}{\partial h} \Big|_{h = 0} = "
        r"-\frac{2q - 1}{8}",
        remark="This is about a score that starts at 0. One that starts far on the wrong side "
        "can stay there.",
        checks=(
            Check(
                "Derivation",
                by_proof(detached_push),
                Twin("no push at all", lambda _: 0),
                printed=lambda q: (1 - 2 * q) / 8,
            ),
        ),
    ),
    Claim(
        "beyond.ndx-synthetic-noise",
        "concerns section 4.3",
        "The noise in Tables 1 to 3 does not depend on the instance",
        "In Xia et al.'s procedure the features choose where a flipped label goes, and not "
        "whether it flips. With two classes there is no choice, so it is uniform noise.",
        "holds",
        assumptions="The paper follows the procedure as Xia et al. released it.",
        remark="So those tables compare methods under uniform flips, and do not test the paper's "
        "premise.",
        checks=(
            Check(
                "Other features, same seed",
                _ignores_features,
                Twin("so it is with three classes", 3),
                printed=2,
            ),
        ),
    ),
)
