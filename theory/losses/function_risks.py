"""The risks of a loss that is a user's torch function, with numpy's arrays in and out."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from labelnoise.core.arrays import Array
from labelnoise.theory.losses.functions import Function, call, in_float64, instantiate
from labelnoise.theory.losses.loss import Loss

_PROBES = 24
_STEP = 1e-3


class FunctionRisks:
    """It refuses a function whose value on one example is not what training minimizes."""

    def __init__(self, loss: Loss, matrices: Array) -> None:
        self._name, self._maps = loss.name, True
        function = loss.function
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            if isinstance(function, nn.Module):  # The user's own must keep its state and device.
                function = deepcopy(function).cpu()
            given = torch.tensor(matrices) if loss.corrects else [None]
            self._functions = [partial(in_float64, instantiate(function, T)) for T in given]
            self._check(self._functions[0], matrices[0])

    def __call__(
        self, logits: Array, frequencies: Array, groups: Array, slopes: bool
    ) -> tuple[Array, Array]:
        rows, labels = np.nonzero(frequencies)
        risks, gradients = np.zeros(len(logits)), np.zeros(logits.shape)
        for group in np.unique(groups):
            pairs = groups[rows] == group
            row, label = rows[pairs], labels[pairs]
            losses, each = self._each(self._functions[group], logits[row], label, slopes)
            np.add.at(risks, row, frequencies[row, label] * losses)
            if slopes:
                np.add.at(gradients, row, frequencies[row, label, None] * each)
        return risks, gradients

    def _each(
        self, function: Function, logits: Array, labels: Array, slopes: bool = True
    ) -> tuple[Array, Array]:
        with torch.inference_mode(False), torch.set_grad_enabled(slopes):
            z, y = torch.tensor(logits, requires_grad=True), torch.tensor(labels)
            losses = call(function, z.clone(), y)
            if len(losses) != len(y):
                losses = self._one_by_one(function, z.clone(), y)
            gradients = torch.zeros_like(z)
            if losses.requires_grad:
                (gradients,) = torch.autograd.grad(losses.sum(), z, materialize_grads=True)
        return losses.detach().double().numpy(), gradients.numpy()

    def _one_by_one(self, function: Function, logits: Tensor, labels: Tensor) -> Tensor:
        def one(z: Tensor, y: Tensor) -> Tensor:
            return call(function, z[None], y[None])[0]

        if self._maps:
            try:
                return torch.vmap(one)(logits, labels)
            except ValueError:  # It branches on its input's values, which vmap cannot follow.
                self._maps = False
        return torch.stack([one(*pair) for pair in zip(logits, labels, strict=True)])

    def _check(self, function: Function, T: Array) -> None:
        rng = np.random.default_rng(0)
        logits, direction = rng.standard_normal((2, _PROBES, len(T)))
        labels = rng.choice(np.flatnonzero(T.any(axis=0)), _PROBES)
        together = call(function, torch.tensor(logits), torch.tensor(labels)).detach().double()
        alone = np.concatenate(
            [self._each(function, logits[[i]], labels[[i]])[0] for i in range(_PROBES)]
        )
        reductions = [alone] if len(together) > 1 else [alone.mean(), alone.sum()]
        if not any(np.allclose(together, each, 1e-4, equal_nan=True) for each in reductions):
            raise ValueError(
                f"{self._name} gives an example another loss alone than in a batch, so it has no "
                'risk to minimize. Return one loss for each example, as reduction="none" does.'
            )
        above, below = (
            self._each(function, logits + step * direction, labels)[0] for step in (_STEP, -_STEP)
        )
        measured = (above - below) / (2 * _STEP)
        slopes = (self._each(function, logits, labels)[1] * direction).sum(axis=1)
        # A probe or two may straddle a kink.
        if (np.abs(measured - slopes) > 0.01 * np.abs(measured).mean() + 1e-9).sum() > 2:
            raise ValueError(
                f"The gradient of {self._name} is not that of its value, so training does not "
                "minimize its risk. If it detaches a weight, give the loss that has that gradient."
            )
