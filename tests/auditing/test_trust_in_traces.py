"""Functions that differ from their plain trace only where no trial logits fall."""

import pytest
import torch
from torch.nn import functional


def plain(logits, labels):
    return functional.cross_entropy(logits, labels, reduction="none")


def detached_far_out(logits, labels):
    loss = plain(logits, labels)
    return torch.where(loss > 250, loss.detach(), loss)


def hooked_far_out(logits, labels):
    loss = plain(logits, labels)
    if loss.requires_grad:
        kept = loss.detach() < 250
        loss.register_hook(lambda slope: slope * kept)
    return loss + 0


class CutFarOut(torch.autograd.Function):
    @staticmethod
    def forward(context, loss):
        context.save_for_backward(loss)
        return loss.clone()

    @staticmethod
    def backward(context, slope):
        return slope * (context.saved_tensors[0] < 250)


def own_backward(logits, labels):
    return CutFarOut.apply(plain(logits, labels))


def one_vs_all_detached(logits, labels):
    target = functional.one_hot(labels, 3).to(logits.dtype)
    loss = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return torch.where(loss > 250, loss.detach(), loss).sum(1)


@pytest.mark.parametrize(
    "function", [detached_far_out, hooked_far_out, own_backward, one_vs_all_detached]
)
def test_a_gradient_that_is_cut_far_out_is_not_proved_to_survive(asked, function):
    assert asked(function)["gradient-survives"].verdict != "holds"
    assert asked(function)["proper"].verdict != "holds"


def capped_by_detaching(logits, labels):
    loss = plain(logits, labels)
    return loss - (loss - 250).relu().detach()


def capped_in_place(logits, labels):
    loss = plain(logits, labels) + 0
    with torch.no_grad():
        loss.clamp_(max=250)
    return loss


@pytest.mark.parametrize("function", [capped_by_detaching, capped_in_place])
def test_a_value_that_is_capped_far_out_keeps_its_gradient(asked, function):
    answers = asked(function)
    assert answers["bounded-above"].verdict == answers["gradient-survives"].verdict == "holds"


def test_a_detached_shift_or_mask_changes_no_gradient(asked):
    def shifted(logits, labels):
        loss = plain(logits - logits.amax(1, keepdim=True).detach(), labels)
        return loss + (loss.detach() < 0)

    assert asked(shifted).problem.loss.follows_gradient


def given(logits, labels):
    return logits.softmax(1).gather(1, labels[:, None])[:, 0]


def test_masks_add_as_truth_values(asked):
    def either(logits, labels):
        p = given(logits, labels)
        return 1 - p + ((p > 0.41) + (p < 0.411)).double()

    def both(logits, labels):
        p = given(logits, labels)
        return 1 - p - 3 * ((p > 0.41) & (p < 0.411))

    assert asked(either)["symmetric"].verdict == "holds"
    assert asked(both)["symmetric"].verdict == "false"


def test_half_precision_is_not_traced(asked):
    def rounded(logits, labels):
        return plain(logits, labels).half().to(logits.dtype)

    assert asked(rounded)["bounded-below"].verdict == "undecided"


@pytest.mark.parametrize(
    ("loss", "noise", "question", "verdict"),
    [
        ("2 - p + 0.00000000001*p^3", "symmetric:0.2", "symmetric", "false"),
        ("2 - p + 0.00000000001*p^3", "symmetric:0.2", "noise-tolerant", "false"),
        ("-log_p + 0.00000000001*p^2", "symmetric:0.2", "proper", "false"),
        ("-p - max(0, 1 - 50000*abs(p - 0.27))", "symmetric:0.2", "symmetric", "false"),
        ("-p + 0.00000001/(p - 0.41)", "symmetric:0.2", "bounded-below", "false"),
        ("-p^2/sum(p^2)", "symmetric:0.2", "bounded-below", "holds"),
        ("2 + 0*p", "symmetric:0.2", "proper", "false"),
        ("mae", "uniform:1", "noise-tolerant", "false"),
        ("2*log(1 - p)", "symmetric:0.2", "memorizes-label", "holds"),
    ],
)
def test_what_no_short_cut_settles_goes_to_the_prover(asked, loss, noise, question, verdict):
    assert asked(loss, noise)[question].verdict == verdict
