"""The NDX loss (Aydın, De Vos and Bertrand, 2026), from its equations 3 to 5.

Only arithmetic is used, so the same lines serve fractions, sympy, numpy and torch.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple


class ByLabel(NamedTuple):
    """A quantity at the given noisy label, and at the other label.

    A probability is passed with its complement, since 1 - p loses every digit as p nears 1.
    """

    given: Any
    other: Any


@dataclass(frozen=True)
class Terms:
    numerator: Any
    denominator: Any

    def quotient(self) -> Any:
        """Equation 3, or equation 4 if both posteriors are the model's own output."""
        return self.numerator / self.denominator

    def regularized(self, lam: Any) -> Any:
        """Equation 5."""
        return self.numerator - lam * self.denominator


def ndx_terms(clean: ByLabel, noisy: ByLabel, rho: Any, loss: ByLabel) -> Terms:
    """From the clean and the noisy posterior, the flip rate ρ(x), and the base loss."""
    return Terms(
        clean.given * (noisy.other - rho) * loss.given - clean.other * rho * loss.other,
        noisy.given * noisy.other - rho,
    )
