"""What the stored retraining of Table 3 found about the paper's lead."""

from collections.abc import Iterator

from labelnoise.paper_checks.results import Observation
from labelnoise.paper_checks.stored import read_suite

_SUITE, _PLAIN = "ndx-table3", "Normal"


def leads() -> Iterator[Observation]:
    overall = {each.method: each for each in read_suite(_SUITE).overall}
    for method in ("NDX (NN)", "NDX (GBM)"):
        lead = overall[method].differences[_PLAIN]
        if lead is None or lead.low is None or lead.high is None:
            continue
        verdict = (
            "reproduced" if lead.low > 0 else "not reproduced" if lead.high < 0 else "inconclusive"
        )
        number = f"{lead.mean:+.1f} ({lead.low:.1f} to {lead.high:.1f})".replace("-", "−")
        yield Observation(_SUITE, f"{method}, points over {_PLAIN}", number, verdict)
