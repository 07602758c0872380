"""Fuzzes the prover against brute force. Usage: python benchmarks/prover_fuzz.py FIRST LAST

Each seed gives one statement: a random one, a rewriting that may be wrong, or a true one that has
been tampered with. The rules are also run on what the attack refutes, so that it hides no fault.
"""

import random
import sys
from collections import Counter
from contextlib import suppress

import sympy as sp
from sympy import Abs, Eq, Max, Min, Piecewise, Rational, exp, log, sqrt

import prover_oracle
from labelnoise.theory.prover.decide import Effort, decide
from labelnoise.theory.prover.kernel.signs import by_intervals
from labelnoise.theory.prover.kernel.solver import OutOfWorkError, Work
from labelnoise.theory.prover.kernel.terms import TooLargeError
from labelnoise.theory.prover.search.proofs import Attempts
from labelnoise.theory.prover.statement import UnsupportedError, read_statement
from prover_statements import (
    PAIRS,
    A,
    B,
    K,
    T,
    a,
    above,
    c,
    d,
    f,
    j,
    k,
    loss,
    n,
    p,
    same,
    total,
    x,
    y,
)

EFFORT = Effort(work=50_000, points=8, operations=800)
_NUMBERS = [*map(Rational, (0, 1, 1, 2, -1, "1/2", "1/3", 3, -2, "7/10", "1e-20"))]
_RELATIONS = [sp.Ge, sp.Ge, sp.Gt, sp.Le, sp.Le, sp.Lt, Eq, Eq, sp.Ne]
_ON_NUMBERS = [x > 0, x >= 0, x < 1, x <= 1, y > 0, y >= 0, y <= x, n >= 0, n >= 1, n >= 300]
_ON_NUMBERS += [Eq(x + y, 1), sp.Ne(x, 0), x < 0]
_ON_CLASSES = [p[k] >= 0, p[k] > 0, Eq(total(p[k]), 1), f[k] <= f[c], f[k] >= 0, sp.Ne(c, d)]
_ON_CLASSES += [K >= 2, K >= 0, T[k, j] >= 0, Eq(total(T[k, j], j), 1), Eq(f[k], 2 * p[k])]
_ON_MATRICES = [sp.Q.symmetric(A), sp.Q.invertible(A), Eq(A * B, B), Eq(A * B, sp.Identity(K))]
_UNARY = [
    *(exp, log, sqrt, Abs, sp.sign, sp.floor, sp.ceiling, sp.tanh, sp.Heaviside, above, loss),
    lambda u: u**2,
    lambda u: u**3,
    lambda u: 1 / u,
    lambda u: -u,
    lambda u: 1 - u,
    lambda u: log(1 + u),
    lambda u: u**n,
    lambda u: u ** Rational(2, 3),
    lambda u: u ** Rational(-1, 2),
    lambda u: u**32,
    lambda u: Piecewise((0, Eq(u, 0)), (u * log(u), True)),
]
_BINARY = [sp.Add, sp.Add, sp.Mul, sp.Mul, sp.Pow, same, sp.Mod]
_BINARY += [lambda u, v: u - v, lambda u, v: u / v, lambda u, v: Piecewise((u, u >= v), (v, True))]
_BINARY += [lambda u, v: Max(u, v, evaluate=False), lambda u, v: Min(u, v, evaluate=False)]
# Two sides that are equal, or look as if they were.
_REWRITINGS = [
    lambda u, v: (log(u * v), log(u) + log(v)),
    lambda u, v: (log(u**2), 2 * log(Abs(u))),
    lambda u, v: (sqrt(u**2 * v), u * sqrt(v)),
    lambda u, v: (sqrt(u * v), (u + v) / 2),
    lambda u, v: (Abs(u * v), u * Abs(v)),
    lambda u, v: (Abs(u + v), Abs(u) + Abs(v)),
    lambda u, v: (u ** (v + 1), u * u**v),
    lambda u, v: ((u**2) ** v, u ** (2 * v)),
    lambda u, v: (u**v, exp(v * log(Abs(u) + Rational(1, 10**9)))),
    lambda u, v: (exp(u), 1 + u),
    lambda u, v: (log(u), log(v) + (u - v) / v),
    lambda u, v: (sp.floor(u + v), sp.floor(u) + sp.floor(v)),
    lambda u, v: (u * above(v), u * sp.Heaviside(v)),
    lambda u, v: (loss(u), loss(v)),
]
_OF_SUMS = [
    lambda u, v, g: (total(g(u)), g(total(u))),
    lambda u, v, g: (total(p[k] * g(u)), g(total(p[k] * u))),
    lambda u, v, g: (total(u * v) ** 2, total(u**2) * total(v**2)),
    lambda u, v, g: (total(u * same(k, c)), u.subs(k, c)),
    lambda u, v, g: (total(u), u.subs(k, c) + u.subs(k, d)),
    lambda u, v, g: (total(u / total(u.subs(k, j), j)), 1),
    lambda u, v, g: (total(total(u * T[k, j], j)), total(u)),
    lambda u, v, g: (total(total(u * T[j, k], j)), total(u)),
    lambda u, v, g: (total(u, first=1, count=K - 1), total(u) - u.subs(k, 0)),
    lambda u, v, g: (total(total(u.subs(k, j), j, count=k + 1)), total((K - k) * u)),
    lambda u, v, g: (total(u.subs(k, k + 1) - u), u.subs(k, K) - u.subs(k, 0)),
    lambda u, v, g: (total(p[k] * u), u.subs(k, c)),
    lambda u, v, g: (g(total(u)), 0),
]


def _term(rng, leaves, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(leaves if rng.random() < 0.8 else _NUMBERS)
    if rng.random() < 0.55:
        return rng.choice(_UNARY)(_term(rng, leaves, depth - 1))
    return rng.choice(_BINARY)(*(_term(rng, leaves, depth - 1) for _ in range(2)))


def _some(rng, options, most):
    return rng.sample(options, rng.randint(0, most))


def _of_numbers(rng):
    leaves = rng.choice([[x], [x], [x, y], [x, y, a, n]])
    if rng.random() < 0.5:
        sides = (
            _term(rng, leaves, rng.choice([1, 2, 3])),
            rng.choice([0, 0, 1, _term(rng, leaves, 1)]),
        )
    else:
        sides = rng.choice(_REWRITINGS)(*(_term(rng, leaves, rng.randrange(2)) for _ in range(2)))
    claim = rng.choice(_RELATIONS)(*sides)
    if rng.random() < 0.15:
        claim = rng.choice([sp.And, sp.Or, sp.Implies, sp.Equivalent])(
            rng.choice(_ON_NUMBERS), claim
        )
    named = [each for each in _ON_NUMBERS if each.free_symbols <= {*leaves, *claim.free_symbols}]
    return claim, _some(rng, named, 3)


def _of_sums(rng):
    leaves = rng.choice([[p[k]], [p[k], f[k]], [p[k], f[k], x, k, f[c]]])
    u, v = (_term(rng, leaves, rng.randrange(2)) for _ in range(2))
    claim = rng.choice(_RELATIONS)(*rng.choice(_OF_SUMS)(u, v, rng.choice(_UNARY)))
    return claim, _some(rng, _ON_CLASSES, 4)


def _of_matrices(rng):
    letters = [rng.choice([A, B, A.T, B.T, A.I, A + B]) for _ in range(rng.randint(1, 3))]
    others = rng.choice([rng.sample(letters, len(letters)), [each.T for each in letters], [B]])
    sides = sp.MatMul(*letters), sp.MatMul(*others)
    view = rng.choice([lambda m: m, lambda m: m, sp.Trace, sp.Determinant, lambda m: m[c, d]])
    return Eq(*map(view, sides)), _some(rng, _ON_MATRICES, 2)


def _tampered(rng):
    claim, _, given = PAIRS[rng.choice(list(PAIRS))]
    given, kind = list(given), rng.randrange(6)
    parts = [x for x in sp.preorder_traversal(claim) if isinstance(x, sp.Expr) and not x.is_Matrix]
    parts = [x for x in parts if not (x.is_integer or isinstance(x, sp.IndexedBase) or x.is_Symbol)]
    if kind == 0 and given:
        given.pop(rng.randrange(len(given)))
    elif kind == 1 and given:
        place = rng.randrange(len(given))
        given[place] = (
            given[place]
            .replace(sp.Gt, sp.Ge)
            .replace(sp.Lt, sp.Le)
            .subs({j: k, k: j}, simultaneous=True)
        )
    elif kind == 2 and parts:
        part = rng.choice(parts)
        claim = claim.xreplace(
            {part: rng.choice([*_UNARY, *[lambda u: u * Rational(1001, 1000)] * 9])(part)}
        )
    elif claim.is_Relational and not claim.lhs.is_Matrix:
        centre = rng.choice(_NUMBERS) + rng.choice([0, Rational(1, 7)])
        spot = rng.choice([x for x in parts if not x.has(k, j, sp.Sum)] or [sp.S.Zero])
        notch = (
            50 * above(spot, centre - Rational(1, 1000)) * above(centre + Rational(1, 1000), spot)
        )
        shift = rng.choice([0, 0, Rational(1, 10**20), Rational(1, 100), notch, same(spot, centre)])
        relation = rng.choice([claim.func, claim.func, rng.choice(_RELATIONS)])
        claim = relation(claim.lhs + rng.choice([1, -1]) * shift, claim.rhs)
    return claim, given


def _with_decimals(rng, claim):
    """As it is written, with one side divided by a decimal, and as it is meant."""
    if not (claim.is_Relational and claim.rhs.is_Rational and not claim.lhs.is_number):
        return claim, claim
    divisor = rng.choice(["0.3", "0.7", "0.6"])
    if not all(each.as_coeff_Mul()[0] in (1, -1) for each in sp.Add.make_args(claim.lhs)):
        return claim, claim
    right = claim.rhs / Rational(divisor)
    return claim.func(claim.lhs / float(divisor), right), claim.func(
        claim.lhs / Rational(divisor), right
    )


KINDS = {_of_numbers: 40, _of_sums: 7, _of_matrices: 1, _tampered: 2}
"""How often each is drawn. The later ones take many times longer to decide."""


def statement_of(seed):
    """The statement as the prover reads it, and as it is meant."""
    rng = random.Random(seed)
    while True:
        # sympy refuses some draws, such as the logarithm of 0 in a comparison.
        with suppress(TypeError, ValueError, ZeroDivisionError, AttributeError, RecursionError):
            claim, given = rng.choices(list(KINDS), list(KINDS.values()))[0](rng)
            written, meant = _with_decimals(rng, claim) if rng.random() < 0.2 else (claim, claim)
            if written not in (sp.true, sp.false):
                return read_statement(written, given), read_statement(meant, given)


def _rules_prove(statement):
    with suppress(OutOfWorkError, TooLargeError, UnsupportedError):
        if Attempts(statement).prove(Work(20_000, 10_000), 2) is not None:
            return True
    return by_intervals(statement)


def outcome(seed):
    """The verdict in one word, or else what went wrong in two."""
    statement, meant = statement_of(seed)
    found = decide(statement, EFFORT)
    if found.holds:
        return "wrong proof" if prover_oracle.counterexample(meant, seed) else "proved"
    if found.holds is None:
        return "undecided"
    if prover_oracle.confirms(meant, found.counterexample) is False:
        return "wrong witness"
    return "unsound rule" if found.reason or _rules_prove(statement) else "refuted"


def main(first, last):
    counts = Counter()
    for seed in range(first, last):
        found = outcome(seed)
        counts[found] += 1
        if " " in found:
            print(seed, found, statement_of(seed)[1], flush=True)
        if (seed + 1) % 1000 == 0 or seed + 1 == last:
            print(f"seeds {first} to {seed}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
