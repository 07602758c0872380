"""Equations 3 to 5 of the NDX paper as torch losses."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelnoise.core.arrays import as_tensor
from labelnoise.methods.arguments import check_choice, check_number
from labelnoise.methods.losses.reduced import REDUCTIONS
from labelnoise.methods.ndx.links import Elementwise, Link, check_probabilities
from labelnoise.theory.ndx import ByLabel, Terms, ndx_terms

BASE_LOSSES: dict[str, Elementwise] = {
    "logistic": lambda margins: -functional.logsigmoid(margins),
    "hinge": lambda margins: torch.relu(1 - margins),
}
# A float64 difference this small, relative to its terms, has under four correct digits left.
_CANCELLED = 1e-12
# Below this the quotient's gradient overflows.
_SMALLEST_DIVISOR = 1e-300


class _NDXFamily(nn.Module):
    """What the three equations share: the base loss, the flip rate and the two posteriors."""

    def __init__(
        self,
        beta: float,
        detach_rho: bool,
        reduction: str,
        base: str | Elementwise,
        clip: float | None,
        link: str | Elementwise,
    ) -> None:
        super().__init__()
        if not callable(base):
            check_choice("base", base, BASE_LOSSES, "a function from margins to losses")
        self.base, self.link, self.detach_rho = base, Link(link, beta), detach_rho
        self.clip = None if clip is None else check_number("clip", clip, 0, strict=True)
        self.reduction = check_choice("reduction", reduction, REDUCTIONS)

    def warm_up(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The uncorrected base loss, to train on for the first few epochs."""
        scores, signs = _scores_and_signs(scores, labels)
        return REDUCTIONS[self.reduction](self.base_loss(signs * scores))

    def base_loss(self, margins: Tensor) -> Tensor:
        losses = (self.base if callable(self.base) else BASE_LOSSES[self.base])(margins)
        if losses.shape != margins.shape:
            raise ValueError(
                f"base returned shape {tuple(losses.shape)} for margins of shape "
                f"{tuple(margins.shape)}, but it must return a loss for each. Do not reduce it."
            )
        return losses if self.clip is None else losses.clamp(max=self.clip)

    def boundary_rates(self, scores: Tensor) -> Tensor:
        """ρ, with |h| standing in for the distance to the decision boundary."""
        return self.link(-scores.abs())

    def _rates(self, scores: Tensor, rho: Any) -> Tensor:
        rates = self.boundary_rates(scores) if rho is None else _per_example("rho", rho, scores)
        return rates.detach() if self.detach_rho else rates

    def _terms(
        self, scores: Tensor, signs: Tensor, rho: Tensor, clean_posterior: Any, noisy_posterior: Any
    ) -> Terms:
        margins = signs * scores
        plug_in = ByLabel(torch.sigmoid(margins), torch.sigmoid(-margins))

        def by_label(name: str, posterior: Any) -> ByLabel:
            if posterior is None:
                return plug_in
            positive = _per_example(name, posterior, scores)
            return ByLabel(
                torch.where(signs > 0, positive, 1 - positive),
                torch.where(signs > 0, 1 - positive, positive),
            )

        return ndx_terms(
            by_label("clean_posterior", clean_posterior),
            by_label("noisy_posterior", noisy_posterior),
            rho,
            ByLabel(self.base_loss(margins), self.base_loss(-margins)),
        )


class NDXLoss(_NDXFamily):
    """The regularized NDX loss, numerator - λ denominator (equation 5 of Aydın et al., 2026).

    Predict with the sign of the score h: sigmoid(h) is not a calibrated probability.

    It runs in at least float32, under autocast too, and keeps float64. Its value, gradient and
    Hessian stay finite however large h is, and are tested against sympy up to |h| = 1000. At h = 0
    the slope of |h| is taken as 0. On a GPU nothing is checked that would make a step wait for the
    device: bad labels give NaN there, and rates are taken as given.

    Args:
        lam: λ, the weight of the denominator.
        beta: β, the link's parameter. By default ρ = sigmoid(-β |h|).
        detach_rho: Treat ρ as a constant when differentiating, as the authors' code has since
            March 2026. False differentiates through it, as the paper does.
        reduction: "mean", "sum" or "none".
        base: "logistic", "hinge", or a function from a tensor of margins y h to their losses.
        clip: An upper limit on the base loss.
        link: See `flip_rates`.

    Examples:
        >>> import torch
        >>> from labelnoise import NDXLoss
        >>> round(NDXLoss(lam=0.5, beta=1)(torch.tensor([2.0]), torch.tensor([0])).item(), 4)
        0.1869
    """

    def __init__(
        self,
        lam: float = 1.0,
        beta: float = 3.0,
        detach_rho: bool = True,
        reduction: str = "mean",
        *,
        base: str | Elementwise = "logistic",
        clip: float | None = None,
        link: str | Elementwise = "logistic",
    ) -> None:
        super().__init__(beta, detach_rho, reduction, base, clip, link)
        self.lam = check_number("lam", lam, 0)

    def forward(
        self, scores: Tensor, labels: Tensor, *, rho: Any = None, noisy_posterior: Any = None
    ) -> Tensor:
        """The loss of a batch.

        Args:
            scores: The raw scores h, of shape N or N x 1.
            labels: 0 and 1, or -1 and +1.
            rho: Your own flip rates in place of those from |h|: one, or one for each example.
            noisy_posterior: P(noisy = 1 | x) from another, frozen model: the paper's *disjoint*
                variant. The denominator is then constant, and λ changes nothing, unless ρ has a
                gradient.

        Returns:
            The losses, reduced as `reduction` says.
        """
        scores, signs = _scores_and_signs(scores, labels)
        terms = self._terms(scores, signs, self._rates(scores, rho), None, noisy_posterior)
        return REDUCTIONS[self.reduction](terms.regularized(self.lam))


class NDXQuotientLoss(_NDXFamily):
    """The NDX loss before regularization, numerator / denominator (equations 3 and 4).

    Call it as `NDXLoss`. Given the true `clean_posterior`, `noisy_posterior` and `rho`, it is
    equation 3, whose mean over noisy labels is the base loss's mean over clean labels. A posterior
    that is left out is replaced by sigmoid(h), which gives equation 4.

    The denominator has zeros, so the loss is unbounded. It divides in float64, and raises a
    `ValueError` where the denominator is zero to within rounding. That includes |h| above about 27
    at β = 1, and above about 690 at a larger β.

    Args:
        beta: As for `NDXLoss`.
        detach_rho: As for `NDXLoss`.
        reduction: "mean", "sum" or "none".
        base: As for `NDXLoss`.
        clip: An upper limit on the base loss.
        link: See `flip_rates`.

    Examples:
        Without noise it is the base loss.

        >>> import torch
        >>> from labelnoise import NDXQuotientLoss
        >>> loss, scores, labels = NDXQuotientLoss(), torch.tensor([2.0]), torch.tensor([0])
        >>> torch.allclose(loss(scores, labels, rho=0.0), loss.warm_up(scores, labels))
        True
    """

    def __init__(
        self,
        beta: float = 3.0,
        detach_rho: bool = True,
        reduction: str = "mean",
        *,
        base: str | Elementwise = "logistic",
        clip: float | None = None,
        link: str | Elementwise = "logistic",
    ) -> None:
        super().__init__(beta, detach_rho, reduction, base, clip, link)

    def forward(
        self,
        scores: Tensor,
        labels: Tensor,
        *,
        rho: Any = None,
        clean_posterior: Any = None,
        noisy_posterior: Any = None,
    ) -> Tensor:
        """Each posterior is the probability of label 1, for every example or one for all."""
        scores, signs = _scores_and_signs(scores, labels)
        # The denominator is a difference of nearly equal numbers, which float32 cannot resolve.
        precise = (scores if _has_float64(scores.device) else scores.cpu()).double()
        signs = signs.to(precise.device)
        rates = self._rates(precise, rho)
        terms = self._terms(precise, signs, rates, clean_posterior, noisy_posterior)
        floor = (_CANCELLED * rates).clamp(min=_SMALLEST_DIVISOR)
        if (vanishes := terms.denominator.abs() <= floor).any():
            row = int(vanishes.nonzero()[0])
            raise ValueError(
                f"At scores[{row}] = {scores[row].item():g}, with ρ = {rates[row].item():g}, the "
                "denominator is zero to within rounding, so the quotient has no value. Use "
                "NDXLoss, which does not divide."
            )
        return REDUCTIONS[self.reduction](terms.quotient()).to(scores.dtype).to(scores.device)


def _has_float64(device: torch.device) -> bool:
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return False
    return True


def _scores_and_signs(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Flat scores in at least float32, and the labels as -1 and +1."""
    scores, labels = as_tensor(scores, "scores"), as_tensor(labels, "labels")
    shapes = [(len(scores),), (len(scores), 1)] if scores.ndim else []
    if scores.shape not in shapes or labels.shape not in shapes:
        raise ValueError(
            f"scores has shape {tuple(scores.shape)} and labels {tuple(labels.shape)}, but each "
            "must be N or N x 1. For two logits an example, pass logits[:, 1] - logits[:, 0]."
        )
    scores = scores.flatten().to(torch.promote_types(scores.dtype, torch.float32))
    labels = labels.flatten().to(scores.dtype).to(scores.device)
    zero, signed = labels == 0, labels.abs() == 1
    valid = signed.all() | (zero | (labels == 1)).all()
    # Reading values back would stall a GPU, where bad labels make the loss NaN instead.
    if labels.device.type == "cpu" and not valid:
        raise ValueError(
            f"labels holds the values {labels.unique()[:5].tolist()}, but NDX is for two classes, "
            "coded as 0 and 1 or as -1 and +1. Pass labels == positive_class."
        )
    return scores, torch.where(valid, labels.masked_fill(zero, -1), torch.nan)


def _per_example(name: str, probabilities: Any, scores: Tensor) -> Tensor:
    values = as_tensor(probabilities, name)
    if scores.dtype == torch.float64:
        # They may come from a device that lacks float64, so they move before they widen.
        values = values.to(scores.device)
    values = values.to(scores.dtype).to(scores.device)
    if values.shape not in [(), scores.shape, (len(scores), 1)]:
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but it must be one number, or one for each "
            f"of the {len(scores)} scores."
        )
    check_probabilities(name, values)
    return values.flatten().expand_as(scores)
