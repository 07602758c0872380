"""The registry of papers, and through them of claims and studies."""

from collections.abc import Callable
from dataclasses import dataclass

from labelnoise.paper_checks.claim import Claim
from labelnoise.paper_checks.forward_correction import (
    dynamics_claims,
    ideal_claims,
    information_claims,
    minimizer_claims,
    overfitted_claims,
    setting_claims,
)
from labelnoise.paper_checks.forward_correction import extension_claims as fc_extensions
from labelnoise.paper_checks.forward_correction import studies as fc_studies
from labelnoise.paper_checks.lab import Lab
from labelnoise.paper_checks.ndx import (
    bound_claims,
    risk_claims,
    shape_claims,
    table_claims,
    training_claims,
)
from labelnoise.paper_checks.ndx import extension_claims as ndx_extensions
from labelnoise.paper_checks.ndx import studies as ndx_studies
from labelnoise.storage.documents import Document


@dataclass(frozen=True)
class Paper:
    """`claims` are the paper's own, and `extensions` are ours."""

    name: str
    source: str
    summary: str
    notation: str
    claims: tuple[Claim, ...]
    extensions: tuple[Claim, ...]

    def description(self, selected: list[Claim]) -> Document:
        texts = {name: getattr(self, name) for name in ("name", "source", "summary", "notation")}
        wanted = {claim.id for claim in selected}
        return texts | {
            "claims": [claim.id for claim in self.claims if claim.id in wanted],
            "extensions": [claim.id for claim in self.extensions if claim.id in wanted],
        }


PAPERS = (
    Paper(
        "Forward correction",
        "The supplement to Feng et al., “Deconstructing the Failure of Ideal Noise Correction” "
        "(CVPR 2026, arXiv 2603.12997).",
        "The paper asks why forward correction (FC) fails even when it is given the true noise. "
        "Its answer is that FC beats no correction (NC) with endless data, but that a network "
        "which memorizes collapses to one-hot outputs, under symmetric noise the same ones as "
        "NC's.",
        "There are K classes. η(x) is the clean label's distribution at input x, and δ(x) = 1 − "
        "max η(x). T[i, j] is the chance that clean class i is labelled j, ηⁿ = ηT, and ρ is a "
        "noise rate. k* is the row of the largest entry in the noisy label's column of T. ECE is "
        "the expected calibration error.",
        (
            *ideal_claims.CLAIMS,
            *minimizer_claims.CLAIMS,
            *overfitted_claims.CLAIMS,
            *dynamics_claims.CLAIMS,
            *information_claims.CLAIMS,
            *setting_claims.CLAIMS,
        ),
        fc_extensions.CLAIMS,
    ),
    Paper(
        "NDX",
        "The review copy of Aydın, De Vos and Bertrand, “Resurfacing the Instance-only Dependent "
        "Label Noise Model through Loss Correction” (ICLR 2026).",
        "The paper corrects a binary loss for a flip rate that depends on the input alone. Its "
        "equation 3 is unbiased, given the true posteriors. Equation 4 puts the model's own "
        "output in their place, and equation 5, which is trained, replaces a division by a "
        "subtraction.",
        "Labels are +1 and −1. h is the model's score, ỹ the noisy label, m = ỹh the margin, and "
        "σ the logistic function. η and q are the chances that the clean and the noisy label are "
        "+1, and ρ is the flip rate, which the paper takes as σ(−β|h|). ℓ is the base loss, and "
        "D = σ(h) σ(−h) − ρ is equation 4's denominator.",
        (
            *risk_claims.CLAIMS,
            *shape_claims.CLAIMS,
            *bound_claims.CLAIMS,
            *training_claims.CLAIMS,
            *table_claims.CLAIMS,
        ),
        ndx_extensions.CLAIMS,
    ),
)

CLAIMS: dict[str, Claim] = {
    claim.id: claim for paper in PAPERS for claim in (*paper.claims, *paper.extensions)
}
STUDIES: dict[str, Callable[[Lab], Document]] = fc_studies.STUDIES | ndx_studies.STUDIES
