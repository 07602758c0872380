"""NDX's premise, tested: does it gain more where the noise really depends on the input?"""

from functools import partial

import torch
from torch import Tensor

from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.algorithms.supervised import Criterion
from labelnoise.methods.ndx.loss import NDXLoss
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.ndx.bias import NOISES, noisy_world
from labelnoise.paper_checks.ndx.results import LeadStudy
from labelnoise.paper_checks.ndx.trainings import MakeCriterion, compare_losses
from labelnoise.theory.losses.registry import LOSSES


class _NDXCriterion(Criterion):
    """NDX on the difference of two logits, with the true flip rates if they are asked for."""

    def __init__(
        self,
        lam: float,
        beta: float,
        data: TrainingSet,
        detach: bool = True,
        true_rates: bool = False,
    ) -> None:
        super().__init__(data)
        self.ndx = NDXLoss(lam, beta, detach, "none")
        self.rates = torch.tensor(data.matrices)[:, 0, 1] if true_rates else None

    def forward(self, logits: Tensor, rows: Tensor, **_: Tensor) -> Tensor:
        rho = None if self.rates is None else self.rates[rows]
        return self.ndx(logits[:, 1] - logits[:, 0], self.labels[rows], rho=rho)


_LOSSES: dict[str, MakeCriterion] = {
    "NDX (0.01, 20), not detached": partial(_NDXCriterion, 0.01, 20, detach=False),
    "NDX (0.01, 20), detached": partial(_NDXCriterion, 0.01, 20),
    "NDX (1, 3), detached": partial(_NDXCriterion, 1, 3),
    "NDX (λ = 1), true ρ(x)": partial(_NDXCriterion, 1, 3, true_rates=True),
    "Natarajan, true ρ(x)": partial(Criterion, loss=LOSSES["backward"]),
}


def compare_methods(context: Context) -> LeadStudy:
    """The uniform world is what Xia et al.'s procedure gives with two classes."""
    return compare_losses(context, {noise: noisy_world(noise) for noise in NOISES}, _LOSSES)
