"""PTD and BLTM, which estimate a T(x) for each training example from a warmed-up network."""

import warnings
from typing import Annotated, cast

import numpy as np
import torch
from pydantic import Field, NonNegativeInt
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional

from labelnoise.core.arrays import Array
from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import Supervised, at_labels
from labelnoise.methods.losses.corrections import forward_corrected
from labelnoise.methods.training.loop import Trainer
from labelnoise.methods.training.stacks import StackedLinear

_LEAST_LIKELIHOOD = 1e-4
_PARTS, _NMF_ITERATIONS, _PART_FIT_STEPS = 10, 20, 200
_ANCHOR_PERCENTILES = (97, 99)


class NothingSelectedWarning(UserWarning):
    """A method found no example that it could trust, and fell back on the given labels."""


class _InstanceTransition(Supervised):
    """`likelihoods[i, k]` is T(x_i)[k, label i], the only column of T(x_i) that training needs."""

    likelihoods: Tensor

    def __init__(self, data: TrainingSet, warmup_epochs: int) -> None:
        super().__init__(data, warmup_epochs=warmup_epochs)
        no_noise = functional.one_hot(self.labels, data.classes).float()
        self.register_buffer("likelihoods", no_noise.expand(*data.members, -1, -1).clone())

    def estimate(self, features: Array, posteriors: Array) -> Array:
        raise NotImplementedError

    def after_warm_up(self, trainer: Trainer) -> None:
        features, posteriors = _features_and_posteriors(trainer, self.data)
        for member in np.ndindex(self.data.members):
            if np.isfinite(features[member]).all() and np.isfinite(posteriors[member]).all():
                estimate = self.estimate(features[member], posteriors[member])
                self.likelihoods[member].copy_(torch.from_numpy(estimate.clip(_LEAST_LIKELIHOOD)))

    def forward_losses(self, log_p: Tensor, rows: Tensor) -> Tensor:
        return forward_corrected(log_p, self.likelihoods[..., rows, :].log())


class PTD(_InstanceTransition):
    """Part-dependent transitions (Xia et al., 2020), with the importance-weighted loss.

    The authors' code has 20 `parts` on CIFAR-10, and 10 on their other data.
    """

    def __init__(
        self,
        data: TrainingSet,
        *,
        warmup_epochs: NonNegativeInt = 10,
        parts: Annotated[int, Field(ge=1, le=100)] = _PARTS,
    ) -> None:
        super().__init__(data, warmup_epochs)
        self.parts = parts

    def estimate(self, features: Array, posteriors: Array) -> Array:
        shares = part_shares(features, self.parts)
        by_part = part_matrices(shares, posteriors)
        columns = np.empty_like(posteriors)
        for label in range(self.data.classes):
            rows = self.data.labels == label
            columns[rows] = shares[rows] @ by_part[..., label]
        return columns

    def corrected(self, logits: Tensor, rows: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=-1)
        log_given = at_labels(log_p, self.labels[rows])
        weights = (log_given + self.forward_losses(log_p, rows)).detach().exp()
        return -(weights * log_given).mean(dim=-1)


class BLTM(_InstanceTransition):
    """The Bayes-label transition matrix (Yang et al., 2022), with the forward loss.

    Confident predictions stand in for Bayes labels. Row k of T(x) is a softmax regression from the
    features to the given label, over the confident examples of class k, or else row k of I.

    A prediction is confident above `threshold`, which is (1 + the largest flip rate) / 2. The
    default allows for a rate of 0.3. The authors' code has 0.55, for a rate of 0.1.
    """

    def __init__(
        self,
        data: TrainingSet,
        *,
        warmup_epochs: NonNegativeInt = 10,
        threshold: Annotated[float, Field(ge=0.5, lt=1)] = 0.65,
    ) -> None:
        super().__init__(data, warmup_epochs)
        self.threshold = threshold

    def estimate(self, features: Array, posteriors: Array) -> Array:
        labels, classes = self.data.labels, self.data.classes
        features = StandardScaler().fit_transform(features)
        confident = posteriors > self.threshold
        if not confident.any():
            warnings.warn(
                "BLTM found no confident prediction after its warm-up, so it corrects nothing. "
                "Lengthen the warm-up, or raise the learning rate.",
                NothingSelectedWarning,
                stacklevel=2,
            )
        columns = np.empty_like(posteriors)
        for bayes_label, rows in enumerate(confident.T):
            row_of_T = np.zeros((len(labels), classes))
            seen = np.unique(labels[rows]) if rows.any() else [bayes_label]
            if len(seen) == 1:
                row_of_T[:, seen] = 1
            else:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model = LogisticRegression(max_iter=50).fit(features[rows], labels[rows])
                row_of_T[:, seen] = model.predict_proba(features)
            columns[:, bayes_label] = row_of_T[np.arange(len(labels)), labels]
        return columns

    def corrected(self, logits: Tensor, rows: Tensor) -> Tensor:
        return self.forward_losses(logits.log_softmax(dim=-1), rows).mean(dim=-1)


def part_shares(features: Array, parts: int = _PARTS) -> Array:
    """How much of each example each part makes up, from a non-negative factorization."""
    # The floor gives an example whose units are all silent a share of every part.
    positive = (features - features.min(axis=0).clip(max=0)).clip(1e-6)
    factorization = NMF(parts, init="random", solver="mu", max_iter=_NMF_ITERATIONS, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights = factorization.fit_transform(positive).clip(1e-12)
    return weights / weights.sum(axis=1, keepdims=True)


def part_matrices(shares: Array, posteriors: Array) -> Array:
    """A T for each part, whose mixtures fit the noisy posterior at each class's anchors."""
    percentiles = np.linspace(*_ANCHOR_PERCENTILES, shares.shape[1])
    ranks = np.ceil(percentiles / 100 * (len(shares) - 1)).astype(int)
    anchors = posteriors.argsort(axis=0)[ranks].T
    mixtures, targets = shares[anchors], posteriors[anchors]
    # Exponentiated gradient steps on the squared error, which keep each row a distribution.
    rows = targets.mean(axis=1, keepdims=True).repeat(shares.shape[1], axis=1)
    for _ in range(_PART_FIT_STEPS):
        rows = rows * np.exp(-mixtures.mT @ (mixtures @ rows - targets) / len(ranks))
        rows /= rows.sum(axis=-1, keepdims=True)
    return rows.swapaxes(0, 1)


def _features_and_posteriors(trainer: Trainer, data: TrainingSet) -> tuple[Array, Array]:
    """What the last linear layer reads for each training example, and the network's softmax."""
    layers = [m for m in trainer.networks.modules() if isinstance(m, nn.Linear | StackedLinear)]
    if not layers:
        raise ValueError(
            "PTD and BLTM read the features that enter the network's last nn.Linear layer, and "
            "this network has none. End it with one, or choose another method."
        )
    seen: list[Tensor] = []
    with layers[-1].register_forward_pre_hook(
        lambda _, inputs: seen.append(cast(Tensor, inputs[0]).cpu())
    ):
        logits = trainer.predict(data.inputs, compile=False).cpu()
    features = torch.cat(seen, dim=-2).expand(*logits.shape[:-1], -1)
    return features.double().numpy(), logits.double().softmax(dim=-1).numpy()


METHODS = by_name(MethodSpec("ptd", PTD, replays=True), MethodSpec("bltm", BLTM, replays=True))
