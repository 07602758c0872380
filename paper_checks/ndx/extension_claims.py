"""Results about NDX that its paper does not state."""

import numpy as np
import sympy as sp

from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.evidence import against_estimate, by_proof, numerically
from labelnoise.paper_checks.ndx import class_worlds
from labelnoise.paper_checks.ndx.bias import DRAWS
from labelnoise.paper_checks.ndx.derivations import classes as class_proofs
from labelnoise.paper_checks.ndx.derivations.calibration import detached_push
from labelnoise.paper_checks.results import Assessment, CrossCheck
from labelnoise.simulate.binary_worlds import xia_matrices
from labelnoise.theory.ndx_classes import ndx_class_terms

_EXAMPLES = 1000


def _ignores_features(classes: int, context: Context) -> Assessment:
    """With the seed held, any change in the matrices comes from the features."""
    datasets = context.rng("features").standard_normal((2, _EXAMPLES, 20))
    first, second = (
        xia_matrices(features, classes, 0.28, context.rng("xia")) for features in datasets
    )
    change = float(np.abs(first - second).max())
    comparison = CrossCheck(
        "largest change in any T when all the features are redrawn", 0, change, change == 0
    )
    return numerically([comparison], f"{_EXAMPLES:,} examples")


def _unbiased_in_k_classes(true_posteriors: bool, context: Context) -> Assessment:
    biases = {
        name: class_worlds.bias_of(context, name, true_posteriors) for name in class_worlds.WORLDS
    }
    comparisons = (
        against_estimate(f"{name}: bias", 0, bias, DRAWS) for name, bias in biases.items()
    )
    return numerically(comparisons, f"{DRAWS:,} draws in each world")


CLAIMS: tuple[Claim, ...] = (
    Claim(
        "beyond.ndx-detached",
        "extends section 3.2.4",
        "Detaching ρ removes the collapse to h = 0",
        "With ρ detached, as in the authors' current code, the mean gradient at h = 0 points to "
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
    Claim(
        "beyond.ndx-classes",
        "extends Proposition 1, as section 5 proposes",
        "Equation 3 extends to K classes",
        "Give the paper's linear system a row for each class. With the true posteriors its "
        "solution has the clean risk as its mean, and at K = 2 it is equation 3.",
        "holds",
        formula=r"(q_k - \rho)\, \tilde{\ell}_k + \frac{\rho}{K - 1} \sum_{j \ne k} "
        r"\tilde{\ell}_j = \eta_k\, \ell_k",
        assumptions="A flipped label lands on each of the other classes equally often, and the "
        "system's determinant is not 0.",
        remark="As with two classes, the mean is right for any number in place of ρ, and it needs "
        "the clean posterior that training sets out to find.",
        checks=(
            Check(
                "The mean",
                by_proof(class_proofs.system_is_unbiased),
                Twin("ρ / K off the diagonal", lambda rho, classes: rho / classes),
                printed=lambda rho, classes: rho / (classes - 1),
            ),
            Check(
                "The closed form",
                by_proof(class_proofs.closed_form_solves_it),
                Twin(
                    "the two posteriors swapped",
                    lambda clean, noisy, *rest: ndx_class_terms(noisy, clean, *rest),
                ),
                printed=ndx_class_terms,
            ),
            Check(
                "Drawn labels",
                _unbiased_in_k_classes,
                Twin("it stays unbiased with the model's output for both posteriors", False),
                printed=True,
            ),
        ),
    ),
    Claim(
        "beyond.ndx-classes-push",
        "extends section 3.2.4",
        "With three classes, equation 5 can push away from the label",
        "Make that loss trainable as the paper does, with plug-in posteriors and a subtraction. "
        "From an even output, its gradient then lowers the label's logit whenever ρ is above 2/9.",
        "holds",
        formula=r"\frac{\partial \tilde{\ell}^R}{\partial h} \Big|_{h = 0} = "
        r"\frac{9 \rho - 2}{81}",
        remark="The paper's own model of ρ gives 1/2 there. So this extension does not help: it "
        "has the guarantee of equation 3, and cannot be trained as equation 5 is. It is not "
        "offered as a loss.",
        checks=(
            Check(
                "Derivation",
                by_proof(class_proofs.push_from_even_odds),
                Twin("only above 1/2", sp.Rational(1, 2)),
                printed=sp.Rational(2, 9),
            ),
        ),
        studies=("ndx_classes",),
    ),
)
