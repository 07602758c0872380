"""Does NDX for K classes train a better classifier?"""

from functools import partial

import torch
from torch import Tensor

from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.algorithms.supervised import Criterion
from labelnoise.methods.ndx.links import Link
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.ndx.class_worlds import WORLDS
from labelnoise.paper_checks.ndx.results import LeadStudy
from labelnoise.paper_checks.ndx.trainings import MakeCriterion, compare_losses
from labelnoise.theory.losses.registry import LOSSES
from labelnoise.theory.ndx_classes import ndx_class_terms


class ClassNDXCriterion(Criterion):
    """Equation 5 for K classes: the softmax stands in for both posteriors, and ρ is detached.

    Without the true rates, the gap between the two largest logits takes the place of |h|. The loss
    is a product of K probabilities, so it is scaled to keep its size at K = 2.
    """

    def __init__(
        self, lam: float, beta: float, data: TrainingSet, true_rates: bool = False
    ) -> None:
        super().__init__(data)
        self.lam, self.link = lam, Link("logistic", beta)
        self.rates = (1 - torch.tensor(data.matrices)[:, 0, 0]).float() if true_rates else None

    def forward(self, logits: Tensor, rows: Tensor, **_: Tensor) -> Tensor:
        classes = logits.shape[1]
        first, second = logits.detach().topk(2).values.T
        rho = self.link(second - first) if self.rates is None else self.rates[rows]
        from_label = (self.labels[rows, None] + torch.arange(classes)) % classes
        log_p = logits.log_softmax(dim=-1).gather(1, from_label).T
        p = log_p.exp().unbind()
        terms = ndx_class_terms(p, p, rho, (-log_p).unbind())
        return terms.regularized(self.lam) * classes**classes / 4


_LOSSES: dict[str, MakeCriterion] = {
    "NDX (1, 3)": partial(ClassNDXCriterion, 1, 3),
    "NDX (10, 3)": partial(ClassNDXCriterion, 10, 3),
    "NDX (λ = 1), true ρ(x)": partial(ClassNDXCriterion, 1, 3, true_rates=True),
    "Forward, true T(x)": partial(Criterion, loss=LOSSES["forward"]),
}


def compare_methods(context: Context) -> LeadStudy:
    return compare_losses(context, WORLDS, _LOSSES)
