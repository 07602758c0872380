"""NDX as its paper trains it: the loss of that name, after a warm-up on cross-entropy."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor

from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import Criterion, Supervised
from labelnoise.theory.losses.registry import LOSSES

_LOSS = LOSSES["ndx"]


class NDX(Supervised):
    """`disjoint` takes P(noisy label | x) from a separate network, and not from this one."""

    noisy_posterior: Tensor | None

    def __init__(
        self,
        data: TrainingSet,
        *,
        lam: NonNegativeFloat = float(_LOSS.parameters["lam"]),
        beta: PositiveFloat = float(_LOSS.parameters["beta"]),
        warmup_epochs: NonNegativeInt = 0,
        detach_rho: bool = True,
        disjoint: bool = False,
    ) -> None:
        criterion = Criterion(data, _LOSS, detach=detach_rho, lam=lam, beta=beta)
        super().__init__(data, criterion, warmup_epochs)
        estimate = data.noisy_posterior() if disjoint and data.noisy_posterior else None
        self.register_buffer("noisy_posterior", estimate, persistent=False)

    def corrected(self, logits: Tensor, rows: Tensor) -> Tensor:
        if self.noisy_posterior is None:
            return super().corrected(logits, rows)
        estimate = self.noisy_posterior[..., rows, :]
        return self.criterion(logits, rows, noisy_posterior=estimate).mean(dim=-1)


METHODS = by_name(
    MethodSpec("ndx", NDX, _LOSS.grid, warm_up=0.2, loss=_LOSS, two_classes=True, replays=True)
)
