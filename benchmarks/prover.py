"""How many known theorems and false neighbours the prover decides, and how fast."""

import statistics
import time
from collections.abc import Iterator

from harness import Measurement
from labelnoise.theory.prover.decide import decide
from labelnoise.theory.prover.statement import read_statement
from prover_statements import PAIRS


def measure() -> Iterator[Measurement]:
    found, seconds = [], []
    for true, false, given in PAIRS.values():
        for claim, truth in ((true, True), (false, False)):
            start = time.process_time()
            holds = decide(read_statement(claim, given)).holds
            seconds.append(time.process_time() - start)
            found.append(None if holds is None else holds == truth)
    count = f"of {len(found)}"
    yield Measurement("Wrong verdicts", found.count(False), count, at_most=0)
    yield Measurement("Statements decided", found.count(True), count, at_least=0.9 * len(found))
    yield Measurement("Median time of a statement", statistics.median(seconds), "s", at_most=1)
