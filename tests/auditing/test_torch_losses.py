from fractions import Fraction

import pytest
import sympy as sp
import torch
from torch.nn import functional

from labelnoise import ForwardLoss, NDXLoss, audit_loss, noise_matrix
from labelnoise.auditing.inputs import find_noise, make_surrogate
from labelnoise.auditing.reading.forms import probabilities
from labelnoise.theory.losses.lookup import find_loss


def mae(logits, labels):
    return (logits.softmax(1) - functional.one_hot(labels, logits.shape[1])).abs().sum(1)


def normalized_plus_reverse(logits, labels):
    log_p, one_hot = logits.log_softmax(1), functional.one_hot(labels, logits.shape[1]).float()
    loss = (one_hot * log_p).sum(1) / log_p.sum(1)
    loss -= (log_p.exp() * one_hot.clamp(min=1e-4).log()).sum(1)
    return loss.mean()


def shifted_by_hand(logits, labels):
    logits = logits - logits.max(1, keepdim=True).values
    return logits.exp().sum(1).log() - logits[range(len(labels)), labels]


def truncated(logits, labels):
    losses = functional.cross_entropy(logits, labels, reduction="none")
    return torch.where(losses > 2, 2, losses)


def made(function, classes=3):
    return make_surrogate(find_loss(function), find_noise("symmetric:0.2", classes, False))


@pytest.mark.parametrize(
    ("function", "question"),
    [
        (mae, "noise-tolerant"),
        (normalized_plus_reverse, "symmetric"),
        (shifted_by_hand, "proper"),
        (torch.nn.CrossEntropyLoss(label_smoothing=0.1), "calibrated"),
        (ForwardLoss(noise_matrix("symmetric:0.2", 3)), "recovers-probabilities"),
        ("labelnoise:ForwardLoss", "recovers-probabilities"),
    ],
)
def test_a_traced_function_gets_proofs_for_its_own_K(asked, function, question):
    answer = asked(function)[question]
    assert (answer.verdict, answer.evidence) == ("holds", "proved")
    assert answer.scope.startswith("K = 3")


def hot(logits, labels):
    return functional.one_hot(labels, logits.shape[1]).to(logits.dtype)


def given(logits, labels):
    return logits.softmax(1).gather(1, labels[:, None])[:, 0]


def branching(logits, labels):
    loss = functional.cross_entropy(logits, labels)
    return loss if loss < 2 else 2 + 0 * loss


def best_rival(logits, labels):
    rivals = logits.clone()
    rivals[torch.arange(len(labels)), labels] = -torch.inf
    return (1 + rivals.max(1).values - logits.gather(1, labels[:, None])[:, 0]).relu()


def joined(logits, labels, level=0.25):
    p = given(logits, labels)
    return torch.where(p > 0.5, (1 - p) ** 2, level)


@pytest.mark.parametrize(
    ("function", "has_step"),
    [
        (truncated, False),
        (joined, False),
        (lambda z, y: joined(z, y, 0.2500001), True),
        (lambda z, y: (given(z, y) < 0.3).float() * (1 - given(z, y)), True),
        (lambda z, y: (z.softmax(1) - hot(z, y)).norm(dim=1), False),
        (
            lambda z, y: functional.kl_div(hot(z, y).add(1).log(), z.softmax(1), reduction="sum"),
            False,
        ),
        (lambda z, y: functional.binary_cross_entropy(z.softmax(1), hot(z, y)), False),
        (torch.nn.MultiMarginLoss(p=2, margin=0.5), False),
        (best_rival, False),
    ],
)
def test_a_trace_has_the_functions_values_and_a_step_only_where_it_jumps(function, has_step):
    form = made(function).form
    assert form.by_label[1].has(sp.Heaviside) == has_step
    for p in ([0.1, 0.7, 0.2], [0.55, 0.05, 0.4]):
        traced = form.by_label[1].subs(dict(zip(probabilities(3), p, strict=True)))
        expected = function(torch.tensor([p], dtype=torch.float64).log() + 2, torch.tensor([1]))
        assert float(traced) == pytest.approx(expected.item())


def test_a_function_that_branches_gets_measured_witnesses_and_no_proof(asked):
    answers = asked(branching, classes=2)
    assert "tests the value" in answers.problem.loss.notes[-1]
    assert {answers[each].evidence for each in ("symmetric", "gradient-survives")} == {"measured"}
    assert answers["bounded-below"].verdict == answers["bounded-above"].verdict == "undecided"


def test_a_numerical_search_refutes_only_what_is_false(asked):
    def untraced(sign):
        return lambda z, y: sign * functional.cross_entropy(z, y) + 0 * z.argmax()

    good, bad = (asked(untraced(sign), classes=2) for sign in (1, -1))
    assert [each["calibrated"].verdict for each in (good, bad)] == ["undecided", "false"]
    assert [each["bounded-below"].verdict for each in (good, bad)] == ["undecided", "false"]
    assert good["gradient-survives"].verdict == "undecided"
    moved = torch.tensor(list(map(float, good["keeps-minimizer"].witness["noisy minimizer"])))
    assert moved.softmax(0).tolist() == pytest.approx([0.8, 0.2], abs=1e-3)


def test_the_multiclass_hinge_is_not_calibrated_but_keeps_its_minimizer(asked):
    answers = asked(best_rival)
    steps = torch.arange(-12, 13) / 4
    grid = functional.pad(torch.cartesian_prod(steps, steps), (0, 1))
    table = torch.stack([best_rival(grid, torch.full((len(grid),), k)) for k in range(3)], 1)
    eta = torch.tensor([float(Fraction(x)) for x in answers["calibrated"].witness["posterior"]])
    tied = grid[:, eta.argmax()] <= grid[:, torch.arange(3) != eta.argmax()].amax(1)
    assert (table @ eta)[tied].min() == pytest.approx((table @ eta).min())

    def is_kept(rate):
        risks = table @ torch.tensor([1 - rate, rate / 2, rate / 2])
        return table[risks <= risks.min() + 1e-6, 0].max() == 0

    largest = answers["keeps-minimizer"].largest_rate
    assert is_kept(largest.low - 1e-3)
    assert not is_kept(largest.high + 1e-3)


def test_one_vs_all_is_calibrated_only_with_a_suitable_loss(asked):
    def sigmoid(logits, labels):
        return (logits.sigmoid() - hot(logits, labels)).abs().sum(1)

    answers = asked(lambda z, y: functional.binary_cross_entropy_with_logits(z, hot(z, y)))
    assert answers["calibrated"].evidence == "proved"
    # Each logit's risk is least at its label's log-odds, whose softmax is not η.
    eta, logits = (
        torch.tensor([float(Fraction(x)) for x in answers["proper"].witness[name]])
        for name in ("posterior", "better logits")
    )
    assert logits.tolist() == pytest.approx(eta.logit().tolist(), abs=1e-2)
    # With no class over a half, this one sends every logit to minus infinity.
    wrong = asked(sigmoid).problem.loss.one_vs_all
    assert wrong.prove_calibrated("") is None


def test_a_loss_that_is_proper_at_its_best_shift_is_not_refuted_at_another(asked):
    def shifted(logits, labels):
        level = logits.logsumexp(1) - 3 * logits.softmax(1)[:, 0]
        return functional.cross_entropy(logits, labels, reduction="none") + level**2

    assert asked(shifted, classes=2)["proper"].verdict == "undecided"


def test_a_clamp_is_named_where_it_breaks_a_property(asked):
    def clamped(logits, labels):
        return (logits.softmax(1).clamp(min=1e-7) * (1 - hot(logits, labels))).sum(1)

    answers = asked(clamped)
    for name in ("symmetric", "noise-tolerant"):
        assert answers.explained(name).answer.startswith("The clamp at 1e-07 is what breaks this.")
    assert "clamp" not in answers.explained("proper").answer
    outputs = answers.explained("symmetric").witness["outputs"]
    assert len({sum(max(Fraction(x), Fraction(1, 10**7)) for x in each) for each in outputs}) == 2
    assert made(normalized_plus_reverse).unclamped is None


def test_detached_weights_are_judged_by_the_gradient(asked):
    def weighted(power):
        return lambda z, y: -(given(z, y).detach() ** power) * given(z, y).log()

    # By its value, -p log p is least at p = 0 as well as at 1. Its gradient is that of 1 - p.
    answers = asked(weighted(1))
    assert answers["symmetric"].verdict == "false"
    assert answers["noise-tolerant"].holds
    logits = torch.zeros(3, requires_grad=True)
    for _ in range(60):
        losses = weighted(1)(logits.expand(3, 3), torch.arange(3))
        logits = (
            logits - 20 * torch.autograd.grad(losses @ torch.tensor([0.8, 0.1, 0.1]), logits)[0]
        )
    assert answers["keeps-minimizer"].holds
    assert logits.softmax(0)[0] > 0.99
    assert asked(weighted(0.3))["keeps-minimizer"].verdict == "false"

    def by_rival(logits, labels):
        return -logits.softmax(1).detach().amax(1) * given(logits, labels).log()

    assert "no loss with that gradient" in asked(by_rival)["calibrated"].answer


def test_a_trace_that_differs_from_the_function_is_discarded():
    def two_faced(logits, labels):
        return mae(logits, labels) * (1 if type(logits) is torch.Tensor else 2)

    assert made(two_faced).form is None


def test_a_penalty_on_the_logits_is_not_mistaken_for_a_function_of_the_softmax():
    assert made(lambda logits, labels: mae(logits, labels) + logits.sum(1)).form is None


def test_a_detached_term_and_a_weighted_mean_are_noted():
    detached = made(lambda logits, labels: NDXLoss()(logits[:, 1] - logits[:, 0], labels), 2)
    assert detached.form
    assert not detached.follows_gradient
    (note,) = made(torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]))).notes
    assert "one example alone" in note


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda logits, labels: logits.softmax(1), r"returned shape \(1, 3\)"),
        (lambda logits, labels: 1.0, "returned 1.0"),
        (lambda logits: logits, "TypeError"),
        (lambda logits, labels: mae(logits + torch.rand(3), labels), "two values for one input"),
        (torch.nn.Linear, "could not be made"),
    ],
)
def test_a_function_that_is_no_loss_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        audit_loss(function)
