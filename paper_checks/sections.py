"""What the papers add to a suite's page."""

from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.paper_checks.paper import Section


def sections_of(result: SuiteResult) -> list[Section]:
    if not any(any((each.model_extra or {}).values()) for each in (result, *result.theory)):
        return []
    # Imported here so that a user's own comparison does not wait for the papers' claims.
    from labelnoise.paper_checks.papers import PAPERS

    return [section for paper in PAPERS for section in paper.figures().sections(result)]
