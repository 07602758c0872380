import numpy as np
import pytest
import torch
from torch import nn

from labelnoise.experiments.presets import resolve
from labelnoise.methods.algorithms.dividemix import (
    SelectionFallbackWarning,
    balanced_sample,
    clean_probabilities,
    mix_match_loss,
    sharpen,
)
from labelnoise.methods.algorithms.registry import find_method
from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.training.inputs import InMemory
from labelnoise.methods.training.loop import Optimization, Trainer

LABELS = (np.arange(60) < 15).astype(int)


def trainer_of(parameters, **optimization):
    """Each example is one-hot, so that a batch shows which examples it was made from."""
    method = find_method(f"dividemix:{parameters}").make(
        TrainingSet(InMemory(torch.eye(60)), LABELS, 2)
    )
    trainer = Trainer(
        lambda: nn.Linear(60, 2), method, Optimization(batch_size=4, **optimization), 0
    )
    trained_on = ([], [])
    for network, batches in zip(trainer.networks, trained_on, strict=True):
        network.register_forward_hook(
            lambda _, inputs, logits, batches=batches: batches.extend(inputs * logits.requires_grad)
        )
    return trainer, trained_on


def test_dividemix_trusts_the_low_loss_group():
    losses = np.r_[np.linspace(0, 0.1, 30), np.linspace(0.7, 1, 20)]
    assert (clean_probabilities(losses, 0.5, 0) > 0.5).tolist() == [True] * 30 + [False] * 20


def test_dividemix_trusts_everything_with_a_warning_when_losses_are_equal():
    with pytest.warns(SelectionFallbackWarning):
        assert clean_probabilities(np.zeros(5), 0.5, 0).tolist() == [1] * 5


def test_dividemix_loss_and_sharpening_by_hand():
    logits, targets = torch.tensor([[0.75, 0.25]] * 2).log(), torch.eye(2)
    towards_uniform = np.log(0.5) - np.log([0.75, 0.25]).mean()
    assert mix_match_loss(logits, targets, 1, 2).item() == pytest.approx(
        -np.log(0.75) + 2 * 0.75**2 + towards_uniform
    )
    assert sharpen(logits.exp())[0].tolist() == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("warmup_epochs", [0, 1])
def test_max_steps_counts_for_each_network(warmup_epochs):
    trainer, trained_on = trainer_of(f"warmup_epochs={warmup_epochs}", max_steps=2)
    trainer.run_epoch(1)
    assert list(map(len, trained_on)) == [2, 2]


def test_a_balanced_sample_evens_the_labels_as_far_as_the_rare_ones_last():
    for count, expected in ((20, [10, 10]), (40, [20, 15])):
        rows = balanced_sample(LABELS, 2, count, np.random.default_rng(0))
        assert np.bincount(LABELS[np.unique(rows)]).tolist() == expected


def test_the_clothing1m_variant_trains_on_the_labelled_half_of_a_balanced_sample():
    trainer, (batches, _) = trainer_of("warmup_epochs=1,balanced_batches=3,labelled_only=true")
    trainer.run_epoch(1)
    assert np.bincount(LABELS[torch.cat(batches).argmax(dim=1)]).tolist() == [12, 12]
    batches.clear()
    trainer.run_epoch(2)
    assert {len(batch) for batch in batches} == {2 * 4}
    assert torch.cat(batches).any(dim=0).sum() <= 3 * 4


def test_losses_on_different_samples_are_not_averaged():
    with pytest.raises(ValueError, match="Set loss_history to 1"):
        trainer_of("balanced_batches=3,loss_history=2")


def test_the_presets_bring_the_authors_settings():
    clothing, cifar = (
        resolve({"method": "dividemix"}, preset).config
        for preset in ("clothing1m", "cifar100-uniform-90")
    )
    assert (clothing.balanced_batches, clothing.labelled_only) == (1000, True)
    assert (cifar.clean_threshold, cifar.lambda_u, cifar.balanced_batches) == (0.6, 150, 0)
