"""True statements for the prover, each beside a false neighbour. Their truth is model-labelled."""

import sympy as sp
from sympy import Abs, Eq, Implies, Max, Min, Ne, Piecewise, Q, Rational, Symbol, exp, log, sqrt

x, y, z, u, v, rho, rate, M = sp.symbols("x y z u v rho rate M")
a, b = sp.symbols("a b", positive=True)
n, i, j, k, s, c, d, K, N = sp.symbols("n i j k s c d K N", integer=True)
even, odd = Symbol("e", even=True), Symbol("o", odd=True)
prime, nonzero = Symbol("r", prime=True), Symbol("h", nonzero=True)
p, q, f, g, w, T, L = map(sp.IndexedBase, "pqfgwTL")
A, B, S = (sp.MatrixSymbol(name, K, K) for name in "ABS")
C, D = sp.MatrixSymbol("C", 2, 2), sp.MatrixSymbol("D", 2, 2)
row, column = sp.MatrixSymbol("row", 1, K), sp.MatrixSymbol("column", K, 1)
loss, same, HALF = sp.Function("loss"), sp.KroneckerDelta, Rational(1, 2)


def total(term, index=k, first=0, count=K):
    return sp.Sum(term, (index, first, first + count - 1))


def mean(term):
    return total(w[s] * term, s, count=N)


def above(value, level=0):
    return Piecewise((1, value > level), (0, True))


def simplex(array, strictly=False):
    return [array[k] > 0 if strictly else array[k] >= 0, Eq(total(array[k]), 1)]


def surprise(t):
    return Piecewise((0, Eq(t, 0)), (-t * log(t), True))


def softplus(t):
    return log(1 + exp(t))


def noisy(label, of=lambda k: p[k]):
    return total(of(k) * ((1 - rho) * same(k, label) + rho / (K - 1) * (1 - same(k, label))))


P, INSIDE = simplex(p), [*simplex(p, True), *simplex(q, True)]
ROWS = [T[k, j] >= 0, Eq(total(T[k, j], j), 1)]
WEIGHTS = [w[s] >= 0, Eq(total(w[s], s, count=N), 1)]
LEARNABLE = [K >= 2, rho >= 0, rho < (K - 1) / K]
UNIT, OPEN = [x >= 0, x <= 1], [x > 0, x < 1]
ENTROPY, KL = -x * log(x) - (1 - x) * log(1 - x), total(p[k] * log(p[k] / q[k]))
SOFTMAX = exp(f[k]) / total(exp(f[j]), j)

NUMBERS = {
    "integer": (n**2 >= n, n**2 > n, []),
    "even": (Ne(even**2, 1), Ne(even**2, 4), []),
    "odd": (odd**2 >= 1, odd**2 > 1, []),
    "prime": (prime**2 >= 2 * prime, Ne(prime**2, 49), []),
    "nonzero": (nonzero**2 + x**2 > x * nonzero, nonzero**2 > nonzero, []),
    "two means": (sqrt(a * b) <= (a + b) / 2, sqrt(a * b) < (a + b) / 2, []),
    "Nesbitt": (
        x / (y + z) + y / (x + z) + z / (x + y) >= Rational(3, 2),
        x / (y + z) + y / (x + z) + z / (x + y) > Rational(3, 2),
        [x > 0, y > 0, z > 0],
    ),
    "irrational": (Ne(x**2, -3), Ne(x**3, 5), []),
    "golden": (Ne(x**2 + x, -1), Ne(x**2 + x, 1), []),
    "product": (Eq(log(x * z), log(x) + log(z)), Eq(log(x + z), log(x) + log(z)), []),
    "even logarithm": (Eq(log(x**2), 2 * log(Abs(x))), Eq(log(x**2), 2 * log(Abs(x) + x)), []),
    "exponential": (exp(x) >= 1 + x, exp(x) >= 1 + x + x**2 / 2, []),
    "series": (log(1 + a) >= a - a**2 / 2, log(1 + a) >= a - a**2 / 3, []),
    "cubic": (exp(x) >= 1 + x + x**2 / 2 + x**3 / 6, exp(x) >= 1 + x + x**2 / 2 + x**3 / 5, []),
    "entropy": (log(2) >= ENTROPY, Rational(69, 100) >= ENTROPY, []),
    "entropy floor": (4 * log(2) * x * (1 - x) >= x * (1 - x), 3 * x * (1 - x) <= ENTROPY, OPEN),
    "entropy and error": (2 * x * (1 - x) <= ENTROPY, 3 * x * (1 - x) <= ENTROPY, OPEN),
    "narrow": (log(a) <= a / 3 + 0.1, log(a) <= a / 6 + 0.791, []),
    "tiny logarithm": (
        a * log(1 + Rational(1, 10**25)) > 0,
        a * log(1 + Rational(1, 10**25)) > Rational(1, 10**60),
        [],
    ),
    "tiny gap": (exp(x) > 1 + x, exp(x) <= 1 + x, [Eq(x, Rational(1, 2**90))]),
    "notch": (
        exp(x) - x >= above(x, 7) * above(8, x),
        exp(x) - x >= 3000 * above(x, Rational(7001, 1000)) * above(Rational(7002, 1000), x),
        [],
    ),
    "branches": (Min(x, z) <= sp.sign(x) * x, Min(x, z) <= sp.floor(x), []),
    "rounding": (sp.ceiling(x) < x + 1, sp.ceiling(x) > x, []),
    "remainder": (sp.Mod(n, 3) <= 2, sp.Mod(n, 3) <= 1, []),
    "power": (2**n >= n + 1, 2**x >= x + 1, [n >= 0]),
    "even power": (x ** (2 * n) >= 0, x ** (2 * n + 1) >= 0, [n >= 0]),
    "power at zero": (x**y <= 1, x**y > 0, [*UNIT, y > 0]),
    "zero to the zero": (rho**n <= 1, rho**n < 1, [rho >= 0, rho < 1, n >= 0]),
    "alternating": (Abs((-HALF) ** n) <= 1, (-HALF) ** n > 0, [n >= 500]),
    "Bernoulli": ((1 + x) ** n >= 1 + n * x, (1 + x) ** n > 1 + n * x, [x > -1, n >= 1]),
    "rounded third": ((1 - x) / 0.6 <= Rational(5, 3), (1 - x) / 0.6 < Rational(5, 3), UNIT),
    "rounded sum": (Eq(0.1 * x + 0.7 * x, 4 * x / 5), Eq(0.1 * x + 0.7 * x, 0.8000001 * x), []),
    "guarded": ((x <= 0) | (log(x) < x), (x > 0) & (log(x) < x), []),
    "softplus": (softplus(x) > Max(x, 0), softplus(x) < Max(x, 0) + log(2), []),
    "softplus ceiling": (softplus(x) <= Max(x, 0) + log(2), softplus(x) <= Max(x, 0) + HALF, []),
    "convex softplus": (
        2 * softplus((x + y) / 2) <= softplus(x) + softplus(y),
        2 * softplus((x + y) / 2) < softplus(x) + softplus(y),
        [],
    ),
    "tanh": (Abs(sp.tanh(x)) <= Abs(x), Abs(sp.tanh(x)) < Abs(x), []),
    "Hoeffding": (sp.cosh(x) <= exp(x**2 / 2), sp.cosh(x) <= exp(x**2 / 3), []),
    "Young": (x * y <= exp(x) + y * log(y) - y, x * y < exp(x) + y * log(y) - y, [y > 0]),
    "weighted means": (
        a**x * b ** (1 - x) <= x * a + (1 - x) * b,
        a**x * b ** (1 - x) >= x * a + (1 - x) * b,
        UNIT,
    ),
    "falling GCE": (
        (1 - x**rate) / rate >= (1 - y**rate) / rate,
        (1 - x**rate) / rate > (1 - y**rate) / rate,
        [x >= 0, x <= y, rate > 0],
    ),
    "complement": (
        x * log(x) + y * log(y) >= -log(2),
        x * log(x) + y * log(y) > -log(2),
        [Eq(x + y, 1)],
    ),
    "any loss": (
        Implies(Eq(x, y), Eq(loss(x), loss(y))),
        Implies(Eq(loss(x), loss(y)), Eq(x, y)),
        [],
    ),
    "symmetric loss": (
        Eq((1 - rho) * loss(x) + rho * loss(-x), (1 - 2 * rho) * loss(x) + rho * M),
        Eq((1 - rho) * loss(x) + rho * loss(-x), (1 - rho) * loss(x) + rho * M),
        [Eq(loss(x) + loss(-x), M)],
    ),
    "entries": (Eq(p[j], p[n]) | Ne(j, n), Eq(p[j], p[n]), []),
}

SUMS = {
    "one term": (p[c] <= 1, p[c] < 1, P),
    "two terms": (p[c] * p[d] <= Rational(1, 4), p[c] * p[d] < Rational(1, 4), [*P, Ne(c, d)]),
    "numbered terms": (p[0] + p[1] + p[2] <= 1, p[0] + p[1] + p[2] >= 1, P),
    "squares": (total(p[k] ** 2) >= 1 / K, total(p[k] ** 2) >= Rational(1, 50), P),
    "cubes": (total(p[k] ** 3) >= 1 / K**2, total(p[k] ** 3) >= 1 / K, P),
    "reciprocals": (total(1 / p[k]) >= K**2, total(1 / p[k]) > K**2, simplex(p, True)),
    "Gini": (total(p[k] * (1 - p[k])) <= 1 - 1 / K, total(p[k] * (1 - p[k])) <= 0.97, P),
    "collision": (total(p[k] ** 2) <= p[c], total(p[k] ** 2) < p[c], [*P, p[k] <= p[c]]),
    "least class": (p[c] <= 1 / K, p[c] < 1 / K, [*P, p[k] >= p[c]]),
    "Bayes": (total(p[k] * q[k]) <= q[c], total(p[k] * q[k]) >= q[c], [*P, q[k] <= q[c]]),
    "majority": (p[k] <= p[c], p[k] < p[c], [*P, p[c] >= HALF]),
    "entropy with zeros": (total(surprise(p[k])) <= log(K), total(surprise(p[k])) <= 4, P),
    "entropy sign": (total(surprise(p[k])) >= 0, total(surprise(p[k])) > 0, [*P, K >= 2]),
    "least entropy": (
        total(-p[k] * log(p[k])) >= -log(p[c]),
        total(-p[k] * log(p[k])) <= -log(p[c]),
        [*simplex(p, True), p[k] <= p[c]],
    ),
    "Renyi": (
        total(-p[k] * log(p[k])) >= -log(total(p[k] ** 2)),
        total(-p[k] * log(p[k])) > -log(total(p[k] ** 2)),
        simplex(p, True),
    ),
    "divergence": (KL >= 0, KL > 0, INSIDE),
    "no divergence": (Implies(Eq(KL, 0), Eq(p[c], q[c])), Implies(KL <= 1, Eq(p[c], q[c])), INSIDE),
    "chi-square": (
        total(p[k] ** 2 / q[k]) - 1 >= KL,
        total(p[k] ** 2 / q[k]) - 1 >= 2 * KL,
        INSIDE,
    ),
    "Hellinger": (total(sqrt(p[k] * q[k])) <= 1, total(sqrt(p[k] * q[k])) < 1, [*P, *simplex(q)]),
    "log sum": (
        total(f[k] * log(f[k] / g[k])) >= total(f[k]) * log(total(f[k]) / total(g[k])),
        total(f[k] * log(f[k] / g[k])) >= 0,
        [f[k] > 0, g[k] > 0],
    ),
    "arithmetic mean": (
        total(log(f[k])) / K <= log(total(f[k]) / K),
        total(log(f[k])) <= log(total(f[k]) / K),
        [f[k] > 0],
    ),
    "convex exponential": (
        exp(total(p[k] * f[k])) <= total(p[k] * exp(f[k])),
        exp(total(p[k] * f[k])) < total(p[k] * exp(f[k])),
        P,
    ),
    "variance": (
        total(p[k] * f[k]) ** 2 <= total(p[k] * f[k] ** 2),
        total(p[k] * f[k]) ** 2 <= total((p[k] * f[k]) ** 2),
        P,
    ),
    "bounded variance": (
        total(p[k] * f[k] ** 2) - total(p[k] * f[k]) ** 2 <= Rational(1, 4),
        total(p[k] * f[k] ** 2) - total(p[k] * f[k]) ** 2 <= Rational(1, 5),
        [*P, f[k] >= 0, f[k] <= 1],
    ),
    "norms": (
        total(Abs(f[k])) ** 2 <= K * total(f[k] ** 2),
        total(Abs(f[k])) ** 2 <= 40 * total(f[k] ** 2),
        [],
    ),
    "Chebyshev": (
        total(f[k]) * total(g[k]) <= K * total(f[k] * g[k]),
        total(f[k]) * total(g[k]) <= total(f[k] * g[k]),
        [(f[k] - f[j]) * (g[k] - g[j]) >= 0, total(f[j], j) >= -M],
    ),
    "triangle": (Abs(total(f[k])) <= total(Abs(f[k])), Abs(total(f[k])) >= total(Abs(f[k])), []),
    "variation": (total(Abs(p[k] - q[k])) <= 2, total(Abs(p[k] - q[k])) < 2, [*P, *simplex(q)]),
    "bounded loss": (
        Abs(total((p[k] - q[k]) * f[k])) <= M * total(Abs(p[k] - q[k])),
        Abs(total((p[k] - q[k]) * f[k])) <= M * total(Abs(p[k] - q[k])) / 2,
        [Abs(f[k]) <= M],
    ),
    "contraction": (
        total(Abs(total(f[k] * T[k, j])), j) <= total(Abs(f[k])),
        total(Abs(total(f[k] * T[k, j])), j) >= total(Abs(f[k])),
        ROWS,
    ),
    "Markov": (
        a * total(p[k] * above(f[k], a)) <= total(p[k] * f[k]),
        2 * a * total(p[k] * above(f[k], a)) <= total(p[k] * f[k]),
        [*P, f[k] >= 0],
    ),
    "step of a sum": (above(total(f[k])) <= total(above(f[k])), Eq(above(total(f[k])), 0), []),
    "softmax": (Eq(total(SOFTMAX), 1), total(SOFTMAX**2) >= Rational(1, 30), []),
    "named softmax": (
        p[c] <= 1,
        p[c] < 1,
        [Eq(p[j], SOFTMAX.subs({j: k, k: j}, simultaneous=True)), total(p[j], j) > 0],
    ),
    "shifted softmax": (
        Eq(exp(f[c] + x) / total(exp(f[k] + x)), exp(f[c]) / total(exp(f[k]))),
        Eq(exp(f[c] * x) / total(exp(f[k] * x)), exp(f[c]) / total(exp(f[k]))),
        [],
    ),
    "log-sum-exp": (
        log(total(exp(f[k]))) <= f[c] + log(K),
        log(total(exp(f[k]))) <= f[c] + 3,
        [f[k] <= f[c]],
    ),
    "variational": (
        total(p[k] * (f[k] - log(p[k]))) <= log(total(exp(f[k]))),
        total(p[k] * (f[k] - log(p[k]))) < log(total(exp(f[k]))),
        simplex(p, True),
    ),
    "Brier": (
        total(p[k] * total((q[j] - same(j, k)) ** 2, j)) >= 1 - total(p[k] ** 2),
        total(p[k] * total((q[j] - same(j, k)) ** 2, j)) > 1 - total(p[k] ** 2),
        P,
    ),
    "spherical": (
        total(p[k] * q[k]) / sqrt(total(q[k] ** 2)) <= sqrt(total(p[k] ** 2)),
        total(p[k] * q[k]) / sqrt(total(q[k] ** 2)) <= total(p[k] ** 2),
        [*P, *simplex(q)],
    ),
    "GCE ceiling": (
        total((1 - p[k] ** rate) / rate) <= (K - 1) / rate,
        total((1 - p[k] ** rate) / rate) < (K - 1) / rate,
        [*P, rate > 0, rate <= 1],
    ),
    "GCE floor": (
        total(p[k] ** rate) <= K ** (1 - rate),
        total(p[k] ** rate) <= 5,
        [*P, rate > 0, rate <= 1],
    ),
    "rows": (
        Eq(total(total(p[k] * T[k, j]), j), 1),
        Eq(total(total(p[j] * T[k, j]), j), 1),
        [*P, *ROWS],
    ),
    "noisy posterior": (total(p[k] * T[k, c]) <= 1, total(p[k] * T[k, c]) <= p[c], [*P, *ROWS]),
    "Bayes' rule": (
        Eq(total(p[k] * T[k, c] / total(p[i] * T[i, c], i)), 1),
        Eq(total(p[k] * T[c, k] / total(p[i] * T[i, c], i)), 1),
        [*P, *ROWS],
    ),
    "argmax survives": (noisy(c) >= noisy(d), noisy(c) > noisy(d), [*P, *LEARNABLE, p[k] <= p[c]]),
    "noise spreads": (
        total(noisy(j) ** 2, j) <= total(p[k] ** 2),
        total(noisy(j) ** 2, j) < total(p[k] ** 2),
        [*P, *LEARNABLE],
    ),
    "backward": (
        Eq(total(total(p[k] * T[k, j]) * g[j], j), total(p[k] * f[k])),
        Eq(total(total(p[k] * T[j, k]) * g[j], j), total(p[k] * f[k])),
        [Eq(total(T[k, j] * g[j], j), f[k])],
    ),
    "noisy risk": (
        Eq(
            mean(total(noisy(j, lambda k: T[s, k]) * L[s, j], j)),
            (1 - rho * K / (K - 1)) * mean(total(T[s, k] * L[s, k])) + rho * M / (K - 1),
        ),
        Eq(mean(total(noisy(j, lambda k: T[s, k]) * L[s, j], j)), mean(total(T[s, k] * L[s, k]))),
        [K >= 2, *WEIGHTS, Eq(total(T[s, k]), 1), Eq(total(L[s, k]), M)],
    ),
    "bounded risk": (
        mean(total(T[s, k] * L[s, k])) <= M,
        mean(total(T[s, k] * L[s, k])) < M,
        [*WEIGHTS, T[s, k] >= 0, Eq(total(T[s, k]), 1), L[s, k] <= M],
    ),
    "calibration gap": (
        Abs(mean(f[s] - g[s])) <= mean(Abs(f[s] - g[s])),
        Abs(mean(f[s] - g[s])) >= mean(Abs(f[s] - g[s])),
        WEIGHTS,
    ),
    "any loss by class": (
        Eq(total(same(k, c) * loss(f[k])), loss(f[c])),
        Eq(total(p[k] * loss(f[k])), loss(total(p[k] * f[k]))),
        P,
    ),
    "no capture": (
        Eq(total(T[j, k]), 1),
        Eq(total(T[k, k]) + p[k], 1 + p[k]),
        [Eq(total(T[j, k]), 1), total(p[j], j) > 0],
    ),
    "from one": (
        Eq(total(1 - p[k], first=1), K - 1),
        Eq(total(1 - p[k], first=1), 1),
        [Eq(total(p[k], first=1), 1)],
    ),
    "all but the first": (
        Eq(total(p[k], first=1, count=K - 1), 1 - p[0]),
        total(p[k], first=1, count=K - 1) > 0,
        simplex(p, True),
    ),
    "plain index": (
        Eq(total(p[x] + 1, x, count=z), z + 1),
        Eq(total(p[x] + 1, x, count=z), 2),
        [Eq(total(p[x], x, count=z), 1)],
    ),
    "no classes": (total(SOFTMAX) <= 1, Eq(total(SOFTMAX), 1), [K >= 0]),
    "few classes": (
        total(p[k] ** 2) >= Rational(1, 3),
        total(p[k] ** 2) > Rational(1, 3),
        [*P, K <= 3],
    ),
    "many classes": (total(p[k] ** 2) > 0, total(p[k] ** 2) > Rational(1, 100), [*P, K >= 100]),
    "three classes": (
        total(p[k], count=3) ** 2 <= 3 * total(p[k] ** 2, count=3),
        total(p[k], count=3) ** 2 <= 2 * total(p[k] ** 2, count=3),
        [],
    ),
    "sum of squares": (Eq(6 * total(k**2), K * (K - 1) * (2 * K - 1)), total(k**2) <= 50 * K, []),
    "geometric": (Eq((1 - x) * total(x**k), 1 - x**K), Eq((1 - x) * total(x**k), 1), []),
    "telescope": (Eq(total(f[k + 1] - f[k]), f[K] - f[0]), Eq(total(f[k + 1] - f[k]), 0), []),
    "five votes": (
        total(sp.binomial(5, k) * x**k * (1 - x) ** (5 - k), first=3, count=3) <= x,
        total(sp.binomial(5, k) * x**k * (1 - x) ** (5 - k), first=3, count=3) < x,
        [x >= 0, x < HALF],
    ),
}

MATRICES = {
    "square": (Eq((A + B) ** 2, A**2 + A * B + B * A + B**2), Eq(A * B, B * A), []),
    "inverse": (Eq(A * B * A, A), Eq(A * B * A, B), [Eq(B, A.I)]),
    "recovers": (Eq(row * A, row * B), Eq(row * A, row * S), [Eq(A * S, B * S), Q.invertible(S)]),
    "stochastic product": (
        Eq(A * B * column, column),
        Eq(A.T * column, column),
        [Eq(A * column, column), Eq(B * column, column)],
    ),
    "commuting": (
        Eq((A * B).T, A * B),
        Eq(A * B, A),
        [Q.symmetric(A), Q.symmetric(B), Eq(A * B, B * A)],
    ),
    "resolvent": (Eq(A.I - B.I, A.I * (B - A) * B.I), Eq(A.I - B.I, (A - B).I), []),
    "trace": (
        Eq(sp.Trace(A * B * S), sp.Trace(S * A * B)),
        Eq(sp.Trace(A * B * S), sp.Trace(B * A * S)),
        [],
    ),
    "determinant": (
        Eq(sp.Determinant(S), sp.Determinant(A) * sp.Determinant(B)),
        Eq(sp.Determinant(S), sp.Determinant(A) + sp.Determinant(B)),
        [Eq(S, A * B)],
    ),
    "symmetric entry": (Eq(A[c, d], A[d, c]), Eq(A[c, c], A[d, d]), [Q.symmetric(A)]),
    "two by two": (
        Eq(sp.Determinant(C + D) + sp.Determinant(C - D), 2 * sp.det(C) + 2 * sp.det(D)),
        Eq(sp.Determinant(C + D), sp.det(C) + sp.det(D)),
        [],
    ),
    "entries in sums": (
        Eq(total((A * B)[c, k]), 1),
        Eq(total((A * B)[k, c]), 1),
        [Eq(total(A[j, k]), 1), Eq(total(B[j, k]), 1), total(A[j, 0], j) > -M],
    ),
}

PAIRS = NUMBERS | SUMS | MATRICES
"""By name: a true statement, a false one, and the assumptions of both."""
HARD = {
    *("Hoeffding", "step of a sum", "log-sum-exp", "contraction", "GCE floor", "Renyi"),
    *("variational", "two means", "variation", "softmax", "entropy with zeros", "log sum"),
}
"""These take the longest or are left undecided, so only the benchmark has them."""
