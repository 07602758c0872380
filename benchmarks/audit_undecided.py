"""How many of the audit's answers are undecided, on published losses written in torch."""

from collections.abc import Iterator

from audit_losses import LOSSES
from harness import Measurement
from labelnoise import audit_loss


def measure() -> Iterator[Measurement]:
    verdicts = [each["verdict"] for loss in LOSSES for each in audit_loss(loss)["properties"]]
    yield Measurement("Undecided answers", verdicts.count("undecided"), f"of {len(verdicts)}")
