"""The registry of papers, and through them of claims and studies. A paper is one folder."""

from labelnoise.core.registries import from_each_folder
from labelnoise.paper_checks.paper import Paper

PAPERS: tuple[Paper, ...] = tuple(from_each_folder(__package__, "record", "PAPER"))

CLAIMS = {claim.id: claim for paper in PAPERS for claim in (*paper.claims, *paper.extensions)}
STUDIES = {name: study for paper in PAPERS for name, study in paper.studies.items()}
