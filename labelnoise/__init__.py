"""What label noise does to a classifier, and whether correcting the loss helps.

The names in `__all__` and the module `labelnoise.strategies` are the public interface. Each name
is imported on first use, so that `import labelnoise` is quick and does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelnoise.auditing.audit import audit_loss as audit_loss
    from labelnoise.diagnosis.matrices import diagnose_matrix as diagnose_matrix
    from labelnoise.diagnosis.predictions import diagnose_predictions as diagnose_predictions
    from labelnoise.diagnosis.tables import diagnose_table as diagnose_table
    from labelnoise.diagnosis.votes import diagnose_votes as diagnose_votes
    from labelnoise.methods.losses import ForwardLoss as ForwardLoss
    from labelnoise.methods.ndx.autoencoder import AutoencoderDifficulty as AutoencoderDifficulty
    from labelnoise.methods.ndx.classifier import NDXClassifier as NDXClassifier
    from labelnoise.methods.ndx.difficulty import KMeansDifficulty as KMeansDifficulty
    from labelnoise.methods.ndx.difficulty import vote_difficulty as vote_difficulty
    from labelnoise.methods.ndx.links import flip_rates as flip_rates
    from labelnoise.methods.ndx.loss import NDXLoss as NDXLoss
    from labelnoise.methods.ndx.loss import NDXQuotientLoss as NDXQuotientLoss
    from labelnoise.methods.robust.classifier import NoiseRobustClassifier as NoiseRobustClassifier
    from labelnoise.paper_checks.evidence import Relation as Relation
    from labelnoise.paper_checks.own_claims import make_claim as make_claim
    from labelnoise.reports import verify_claims as verify_claims
    from labelnoise.simulate.binary_worlds import binary_world as binary_world
    from labelnoise.simulate.binary_worlds import boundary_rates as boundary_rates
    from labelnoise.simulate.binary_worlds import cluster_rates as cluster_rates
    from labelnoise.simulate.binary_worlds import xia_matrices as xia_matrices
    from labelnoise.simulate.bridge import simulate_bridge as simulate_bridge
    from labelnoise.simulate.continuous_worlds import ContinuousWorld as ContinuousWorld
    from labelnoise.simulate.continuous_worlds import gaussian_mixture as gaussian_mixture
    from labelnoise.simulate.noise import inject_noise as inject_noise
    from labelnoise.simulate.noise import noise_matrix as noise_matrix
    from labelnoise.simulate.sampling import corrupt as corrupt
    from labelnoise.simulate.sampling import sample as sample
    from labelnoise.simulate.simulator import simulate_world as simulate_world
    from labelnoise.theory.bridge import annotators_needed as annotators_needed
    from labelnoise.theory.bridge import exact_bridge as exact_bridge
    from labelnoise.theory.flow import escape_time as escape_time
    from labelnoise.theory.metrics import ece as ece
    from labelnoise.theory.metrics import positive_class_ece as positive_class_ece
    from labelnoise.theory.predictions import predict as predict
    from labelnoise.theory.worlds import World as World
    from labelnoise.world_files import load_world as load_world

_HOMES = {
    "AutoencoderDifficulty": "methods.ndx.autoencoder",
    "ContinuousWorld": "simulate.continuous_worlds",
    "ForwardLoss": "methods.losses",
    "KMeansDifficulty": "methods.ndx.difficulty",
    "NDXClassifier": "methods.ndx.classifier",
    "NDXLoss": "methods.ndx.loss",
    "NDXQuotientLoss": "methods.ndx.loss",
    "NoiseRobustClassifier": "methods.robust.classifier",
    "Relation": "paper_checks.evidence",
    "World": "theory.worlds",
    "annotators_needed": "theory.bridge",
    "audit_loss": "auditing.audit",
    "binary_world": "simulate.binary_worlds",
    "boundary_rates": "simulate.binary_worlds",
    "cluster_rates": "simulate.binary_worlds",
    "corrupt": "simulate.sampling",
    "diagnose_matrix": "diagnosis.matrices",
    "diagnose_predictions": "diagnosis.predictions",
    "diagnose_table": "diagnosis.tables",
    "diagnose_votes": "diagnosis.votes",
    "ece": "theory.metrics",
    "escape_time": "theory.flow",
    "exact_bridge": "theory.bridge",
    "flip_rates": "methods.ndx.links",
    "gaussian_mixture": "simulate.continuous_worlds",
    "inject_noise": "simulate.noise",
    "load_world": "world_files",
    "make_claim": "paper_checks.own_claims",
    "noise_matrix": "simulate.noise",
    "positive_class_ece": "theory.metrics",
    "predict": "theory.predictions",
    "sample": "simulate.sampling",
    "simulate_bridge": "simulate.bridge",
    "simulate_world": "simulate.simulator",
    "verify_claims": "reports",
    "vote_difficulty": "methods.ndx.difficulty",
    "xia_matrices": "simulate.binary_worlds",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'labelnoise' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
