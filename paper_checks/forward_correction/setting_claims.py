"""Appendix G: the noise settings and the experiments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.evidence import Relation, Test, exactly
from labelnoise.paper_checks.forward_correction import observations
from labelnoise.paper_checks.results import Amendment
from labelnoise.simulate.noise import noise_matrix
from labelnoise.theory.memorization import overfitted_map, tied_labels
from labelnoise.theory.transition import exact_rank


def _on_settings(*settings: tuple[str, int]) -> Test:
    return exactly(lambda _: [{"noise": noise, "classes": classes} for noise, classes in settings])


def _is_learnable(change: Callable[[str], str] = str) -> Callable[[dict[str, Any]], Relation]:
    """T has full rank, and each column's one maximum is on the diagonal."""

    def statement(case: dict[str, Any]) -> Relation:
        classes = case["classes"]
        T = noise_matrix(change(case["noise"]), classes)
        on_diagonal = (overfitted_map(T) == np.arange(classes)) & ~tied_labels(T)
        found = exact_rank(T), int(on_diagonal.sum())
        return Relation(
            "(rank of T, columns led by the diagonal)", found, "=", "(K, K)", (classes, classes)
        )

    return statement


CLAIMS: tuple[Claim, ...] = (
    Claim(
        "fc.symmetric-90",
        "G.1",
        "The description of symmetric noise fits the 90% setting",
        "Symmetric noise is described as flipping a label to one of the other classes, and is "
        "tested at rates up to 90%. The two fit only if such labels still depend on the class.",
        "false",
        weight="slip",
        formula=r"\rho = 0.9 < \frac{K - 1}{K}",
        correction=Amendment(
            "With ten classes every entry of that T is 1/10, so the labels say nothing about the "
            "images. CIFAR-100 is not affected. If labels are instead redrawn from all the "
            "classes, 81% are wrong and T is invertible.",
            "The experiments probably survive: accuracies above chance at 90% suggest that labels "
            "were redrawn from all classes, and that only the description is off.",
        ),
        checks=(
            Check(
                "The matrices in fractions",
                _on_settings(("symmetric:0.9", 10), ("symmetric:0.9", 100)),
                Twin("every label redrawn", _is_learnable(lambda _: "uniform:1")),
                printed=_is_learnable(),
                corrected=_is_learnable(lambda noise: noise.replace("symmetric", "uniform")),
            ),
        ),
    ),
    Claim(
        "fc.noise-settings",
        "G.1",
        "The other noise settings can be learned from",
        "The paper's other settings are symmetric noise at 20, 50 and 80%, and pair flips at 40%. "
        "We ask whether their matrices are invertible.",
        "holds",
        weight="ours",
        remark="In all of them k* is the noisy label, so the case that appendix E analyses, "
        "where the two differ, arises in none.",
        checks=(
            Check(
                "The matrices in fractions",
                _on_settings(
                    *(
                        (f"symmetric:{rate}", classes)
                        for rate in (0.2, 0.5, 0.8)
                        for classes in (10, 100)
                    ),
                    ("cifar10-pairs:0.4", 10),
                    ("cifar100-superclasses:0.4", 100),
                    ("cifar100-blocks:0.4", 100),
                ),
                Twin("pair flips at 50%", _is_learnable(lambda noise: noise.replace("0.4", "0.5"))),
                printed=_is_learnable(),
            ),
        ),
    ),
    Claim(
        "fc.experiments",
        "G, the figures and the main text",
        "The training results",
        "In long training, FC first rises above NC and then collapses to it.",
        "not_checkable",
        weight="main",
        main_result="Rise and collapse",
        remark="The main text, its figures and its random matrices are not in the supplement. "
        "The stored runs are smaller or shorter than the paper's, and decide nothing about its "
        "own numbers.",
        studies=("digits",),
        stored_suites=(*observations.MEMORIZING_SUITES, "fc-fec"),
        observe=observations.rise_and_collapse,
    ),
)
