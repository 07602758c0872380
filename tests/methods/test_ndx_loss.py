import pickle
from functools import cache

import mpmath
import numpy as np
import pytest
import sympy
import torch

from labelnoise import NDXLoss, NDXQuotientLoss
from labelnoise.methods.ndx.links import LINKS
from labelnoise.methods.ndx.loss import BASE_LOSSES
from labelnoise.methods.ndx.objective import ndx_objective, warm_up_objective

SCORES = np.array([-6, -2, -0.7, -0.03, 0.01, 0.4, 1.3, 5] * 2)
SIGNS = np.repeat([1.0, -1.0], 8)
each_detach = pytest.mark.parametrize("detach", [True, False])


@cache
def symbolic(detach, base="logistic", link="logistic", divide=False):
    """Equation 5 or 4 and two derivatives in h, typed without the package's own formula."""
    h, y, side, lam, beta, r = sympy.symbols("h y side lam beta r", real=True)

    def sigma(t):
        return 1 / (1 + sympy.exp(-t))

    def ell(label):
        if base == "hinge":
            return sympy.Piecewise((1 - label * h, label * h < 1), (0, True))
        return sympy.log(1 + sympy.exp(-label * h))

    distance = side * h
    rho = {
        "logistic": sigma(-beta * distance),
        "exponential": sympy.exp(-distance / beta) / beta,
        "gaussian": (1 + sympy.erf(-beta * distance / sympy.sqrt(2))) / 2,
    }[link]
    top = sigma(y * h) * (sigma(-y * h) - r) * ell(y) - sigma(-y * h) * r * ell(-y)
    bottom = sigma(y * h) * sigma(-y * h) - r
    loss = top / bottom if divide else top - lam * bottom
    loss = loss if detach else loss.subs(r, rho)
    orders = [loss, loss.diff(h), loss.diff(h).diff(h)]
    evaluate = sympy.lambdify((h, y, side, lam, beta), [e.subs(r, rho) for e in orders], "mpmath")

    def table(scores, signs, lam, beta):
        with mpmath.workdps(60):
            points = zip(scores, signs, np.sign(scores), strict=True)
            rows = [evaluate(*map(mpmath.mpf, (*point, lam, beta))) for point in points]
        return np.array(rows, dtype=float).T

    return table


def by_torch(loss, scores, signs, dtype=torch.float64, **given):
    h = torch.tensor(scores, dtype=dtype, requires_grad=True)
    value = loss(h, torch.tensor(signs), **given)
    (gradient,) = torch.autograd.grad(value.sum(), h, create_graph=True)
    (hessian,) = torch.autograd.grad(gradient.sum(), h)
    return np.array([order.detach().double().numpy() for order in (value, gradient, hessian)])


def by_numpy(loss, scores, signs, **given):
    jet = ndx_objective(loss, scores, signs, **given)
    return np.array([jet.value, jet.gradient, jet.hessian])


@each_detach
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("base", BASE_LOSSES)
def test_sympy_numpy_and_torch_agree_on_value_gradient_and_hessian(detach, base, link):
    for lam, beta in [(0.5, 1), (0.01, 50), (10, 3)]:
        loss = NDXLoss(lam, beta, detach, "none", base=base, link=link)
        expected = symbolic(detach, base, link)(SCORES, SIGNS, lam, beta)
        assert by_torch(loss, SCORES, SIGNS) == pytest.approx(expected, rel=1e-10, abs=1e-13)
        assert by_numpy(loss, SCORES, SIGNS) == pytest.approx(expected, rel=1e-10, abs=1e-13)


@pytest.mark.parametrize("evaluate", [by_torch, by_numpy])
def test_values_of_the_authors_released_code(evaluate):
    margins, signs = np.array([-2, -0.5, 0, 0.5, 2]), np.ones(5)
    detached = [
        [0.186870, 0.049928, -0.048287, -0.067573, -0.023118],
        [0.012584, -0.163356, -0.125, -0.042870, 0.042347],
        [-0.073177, 0.015751, 0.163357, 0.179043, 0.009045],
    ]
    through_rho = [0.026723, -0.201625, -0.125, -0.004600, 0.028208]
    found = evaluate(NDXLoss(0.5, 1, reduction="none"), margins, signs)
    assert found == pytest.approx(np.array(detached), abs=1e-6)
    found = evaluate(NDXLoss(0.5, 1, False, "none"), margins, signs)
    assert found[1] == pytest.approx(through_rho, abs=1e-6)


@each_detach
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(("lam", "beta"), [(0.01, 50), (1, 1), (10, 7), (0.5, 0.01)])
def test_float32_is_right_up_to_a_score_of_1000(detach, autocast, lam, beta):
    sizes = np.array([2.0**-10, 0.25, 1.875, 4.5, 13, 17, 40, 89, 104, 500, 1000])
    scores, signs = np.tile([*sizes, *-sizes], 2), np.repeat([1.0, -1.0], 2 * len(sizes))
    loss = NDXLoss(lam, beta, detach, "none")
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        found = by_torch(loss, scores, signs, torch.float32)
    expected = symbolic(detach)(scores, signs, lam, beta)
    # Rounding is relative to the largest term, so the tails are held to their own tiny scale.
    term = (1 + lam + abs(scores)) * np.exp(-min(1, beta) * abs(scores))
    assert (abs(found - expected) <= 1e-5 * (abs(expected) + term) + 1e-35).all()
    assert by_numpy(loss, scores, signs) == pytest.approx(expected, rel=1e-9, abs=1e-13)


@pytest.mark.parametrize("Loss", [NDXLoss, NDXQuotientLoss])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_it_runs_in_at_least_float32(Loss, dtype):
    scores = torch.tensor([-500, -2, 0, 2, 500], dtype=dtype, requires_grad=True)
    value = Loss(beta=50)(scores, torch.ones(5))
    value.backward()
    assert value.dtype == torch.promote_types(dtype, torch.float32)
    assert value.item() == pytest.approx(Loss(beta=50)(scores.double(), torch.ones(5)).item())
    assert scores.grad.isfinite().all()


def test_label_codings_shapes_and_reductions_agree():
    scores, signs = torch.tensor(SCORES), torch.tensor(SIGNS)
    each = NDXLoss(reduction="none")(scores, signs)
    for labels in (signs.long(), signs > 0, (signs > 0).byte(), (signs > 0).float()[:, None]):
        assert torch.equal(NDXLoss(reduction="none")(scores[:, None], labels), each)
    assert NDXLoss()(scores, signs) == each.mean()
    assert pickle.loads(pickle.dumps(NDXLoss(reduction="sum")))(scores, signs) == each.sum()


@each_detach
def test_equation_4_agrees_with_sympy(detach):
    found = by_torch(NDXQuotientLoss(3, detach, "none"), SCORES, SIGNS)
    assert found == pytest.approx(symbolic(detach, divide=True)(SCORES, SIGNS, 0, 3), rel=1e-8)


@pytest.mark.parametrize("base", [*BASE_LOSSES, lambda margins: (1 - margins) ** 2])
def test_equation_3_has_the_clean_risk_and_equation_4_does_not(base):
    scores, ones = torch.tensor(SCORES), torch.ones(16)
    eta, rho = torch.tensor(np.random.default_rng(0).uniform(0, [[1], [0.45]], (2, 16)))
    noisy = rho + (1 - 2 * rho) * eta
    loss = NDXQuotientLoss(reduction="none", base=base, clip=4)

    def risk(function, positive, **given):
        at_one, at_zero = function(scores, ones, **given), function(scores, -ones, **given)
        return positive * at_one + (1 - positive) * at_zero

    clean_risk = risk(loss.warm_up, eta)
    exact = risk(loss, noisy, rho=rho, clean_posterior=eta, noisy_posterior=noisy)
    assert torch.allclose(exact, clean_risk, atol=1e-10)
    assert not torch.allclose(risk(loss, noisy, rho=rho), clean_risk, atol=0.1)


def test_a_separate_noisy_posterior_replaces_only_the_noisy_one():
    # With p = 1/2, P(noisy = given) = 0.8 and ρ = 0.1: N = (0.05 - 0.05) log 2 and D = 0.06.
    given = {"rho": 0.1, "noisy_posterior": [0.8, 0.2]}
    found = NDXLoss(lam=2, reduction="none")(torch.zeros(2), torch.tensor([1, 0]), **given)
    assert found.tolist() == pytest.approx([-0.12, -0.12])


@pytest.mark.parametrize(
    "options", [{"clip": 1.5}, {"base": torch.square}, {"link": lambda z: torch.exp(z) / 3}]
)
def test_numpy_follows_torch_with_every_option(options):
    rho, posterior = np.random.default_rng(0).uniform(0, [[0.5], [1]], (2, 16))
    loss = NDXLoss(0.7, 2, False, "none", **options)
    for given in ({}, {"rho": rho}, {"noisy_posterior": posterior}):
        expected = by_torch(loss, SCORES, SIGNS, **given)
        assert by_numpy(loss, SCORES, SIGNS, **given) == pytest.approx(expected)
    jet = warm_up_objective(loss, SCORES, SIGNS)
    expected = by_torch(loss.warm_up, SCORES, SIGNS)
    assert np.array([jet.value, jet.gradient, jet.hessian]) == pytest.approx(expected)


def test_the_warm_up_is_the_clipped_base_loss():
    scores, labels = torch.tensor([-3.0, 0.5, 2]), torch.tensor([1, 0, 1])
    expected = torch.nn.functional.binary_cross_entropy_with_logits(scores, labels.float())
    assert NDXLoss().warm_up(scores, labels).item() == pytest.approx(expected.item())
    hinge = NDXLoss(reduction="none", base="hinge", clip=2)
    assert hinge.warm_up(scores, labels).tolist() == [2, 1.5, 0]


@pytest.mark.parametrize(
    ("options", "scores", "labels", "given", "message"),
    [
        ({"lam": -1}, [0], [1], {}, "lam is -1"),
        ({"beta": 0}, [0], [1], {}, "beta is 0"),
        ({"beta": np.nan}, [0], [1], {}, "beta is nan"),
        ({"clip": 0}, [0], [1], {}, "clip is 0"),
        ({"reduction": "max"}, [0], [1], {}, "'mean', 'sum' or 'none'"),
        ({"base": "mae"}, [0], [1], {}, "'hinge' or a function"),
        ({"base": torch.mean}, [0], [1], {}, "Do not reduce"),
        ({"base": 3}, [0], [1], {}, "base is 3"),
        ({"link": torch.neg}, [2], [1], {}, "link's output holds 2"),
        ({}, [[0, 1]], [1], {}, "logits"),
        ({}, [0, 1], [1], {}, "must be N or N x 1"),
        ({}, [0, 1], [1, 2], {}, "two classes"),
        ({}, [0, 1], [0, -1], {}, "two classes"),
        ({}, [0, 1], [0.5, np.nan], {}, "two classes"),
        ({}, [0, 1], [0, 1], {"rho": 1.5}, "rho holds 1.5"),
        ({}, [0, 1], [0, 1], {"noisy_posterior": [0.1] * 3}, "each of the 2 scores"),
    ],
)
def test_bad_arguments_are_explained(options, scores, labels, given, message):
    with pytest.raises(ValueError, match=message):
        NDXLoss(**options)(torch.tensor(scores).float(), torch.tensor(labels), **given)


@pytest.mark.parametrize(("score", "beta", "rho"), [(0, 3, 0.25), (40, 1, None), (708, 3, None)])
def test_a_vanishing_denominator_is_refused(score, beta, rho):
    with pytest.raises(ValueError, match="denominator is zero"):
        NDXQuotientLoss(beta)(torch.tensor([float(score)]), torch.ones(1), rho=rho)
