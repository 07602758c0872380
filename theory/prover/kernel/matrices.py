"""Equations of matrices of any size, as sums of products that do not commute."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from labelnoise.theory.prover.kernel.formulas import Formula, all_of, has_sign, own_variable
from labelnoise.theory.prover.kernel.terms import ZERO, Term, TooLargeError, as_term, sum_of, times
from labelnoise.theory.prover.kernel.translation import Translation
from labelnoise.theory.prover.statement import UnsupportedError

Letter = tuple[Any, bool, bool]
"""A matrix, whether it is transposed, and whether it is inverted."""
Word = tuple[Letter, ...]
Polynomial = dict[Word, Term]

_ROUNDS = 3
_MOST_EQUATIONS = 250
_LONGEST = 8


class Products:
    """Multiplies the assumed equations by matrices, until the claim may be a sum of the results.

    One entry of each product is a real number, so z3 can look for that sum.
    """

    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.equations: list[Polynomial] = []
        self.invertible: dict[Letter, None] = {}

    def entries(self) -> tuple[Formula, Formula] | None:
        """What is known of one entry, and the claim about it. None if it is no such equation."""
        statement = self.translation.statement
        if not _is_equation(statement.claim) or statement.running:
            return None
        for given in (part for each in statement.given for part in sp.And.make_args(each)):
            if _is_equation(given):
                self._assume(self._difference(given))
            elif isinstance(given, sp.Ne | sp.Gt | sp.Lt) and given.rhs == 0:
                self._note_invertible(given.lhs)
        claim = self._difference(statement.claim)
        known = all_of(has_sign(_entry(each), ZERO) for each in self._multiples(claim))
        return known, has_sign(_entry(claim), ZERO)

    def _note_invertible(self, scalar: Any) -> None:
        if isinstance(scalar, sp.Determinant):
            self._inverse(scalar.arg)

    def _assume(self, equation: Polynomial) -> None:
        self.equations += [equation, _transposed(equation)]
        # If a product of square matrices is a multiple of I, each of them is invertible.
        if len(equation) == 2 and () in equation and equation[()].number:
            for word in equation:
                if all(letter[0].is_square for letter in word):
                    self.invertible |= {(x[0], t, False): None for x in word for t in (False, True)}

    def _difference(self, equation: Any) -> Polynomial:
        return _added([self._read(equation.lhs), _scaled(self._read(equation.rhs), as_term(-1))])

    def _read(self, matrix: Any) -> Polynomial:
        match matrix:
            case sp.Identity():
                return {(): as_term(1)}
            case sp.ZeroMatrix():
                return {}
            case sp.Transpose():
                return _transposed(self._read(matrix.arg))
            case sp.MatAdd():
                return _added([self._read(each) for each in matrix.args])
            case sp.MatMul():
                scalars = [self.translation.term(x, {}, []) for x in matrix.args if not x.is_Matrix]
                factors = [self._read(each) for each in matrix.args if each.is_Matrix]
                return _scaled(_product(factors), times(scalars))
            case sp.MatPow() if matrix.exp.is_Integer and abs(matrix.exp) <= _LONGEST:
                base = self._inverse(matrix.base) if matrix.exp < 0 else self._read(matrix.base)
                return _product([base] * abs(int(matrix.exp)))
            case sp.MatPow():
                raise UnsupportedError(str(matrix))
        return {((matrix, False, False),): as_term(1)}

    def _inverse(self, matrix: Any) -> Polynomial:
        """Of a matrix that is known to have one."""
        read = self._read(matrix)
        if len(read) == 1 and all(letter[0].is_square for word in read for letter in word):
            ((word, size),) = read.items()
            self.invertible |= {(x[0], t, False): None for x in word for t in (False, True)}
            return {tuple(_inverted(letter) for letter in word[::-1]): size**-1}
        inverse: Polynomial = {((matrix, False, True),): as_term(1)}
        for pair in ([read, inverse], [inverse, read]):
            self._assume(_added([_product(pair), {(): as_term(-1)}]))
        return inverse

    def _multiples(self, claim: Polynomial) -> Iterator[Polynomial]:
        """Each has a product in common with the claim or an earlier one, and so has its shape."""
        equations = list(self.equations)
        for letter in (each for x in self.invertible for each in (x, _inverted(x))):
            factor: Polynomial = {(letter,): as_term(1)}
            size = letter[0].rows
            for each in self.equations:
                shapes = [_shape(word) for word in each if word][:1]
                equations += [_product([factor, each]) for rows, _ in shapes if rows == size]
                equations += [_product([each, factor]) for _, cols in shapes if cols == size]
        seen, words = set[str](), list(claim)
        reached = set(words)
        for _ in range(_ROUNDS):
            found = [x for word in words for each in equations for x in _around(each, word)]
            words = []
            for each in found:
                if (key := str(_entry(each))) not in seen and len(seen) < _MOST_EQUATIONS:
                    seen.add(key)
                    words += [x for x in each if x not in reached and len(x) <= _LONGEST]
                    reached.update(each)
                    yield each


def _is_equation(node: Any) -> bool:
    return isinstance(node, sp.Eq) and node.lhs.is_Matrix and node.rhs.is_Matrix


def _inverted(letter: Letter) -> Letter:
    return letter[0], letter[1], not letter[2]


def _shape(word: Word) -> tuple[Any, Any]:
    (first, flip_first, _), (last, flip_last, _) = word[0], word[-1]
    return first.shape[flip_first], last.shape[not flip_last]


def _around(equation: Polynomial, word: Word) -> Iterator[Polynomial]:
    """The equation between the letters that make one of its products into `word`."""
    for part in filter(None, equation):
        for start in range(len(word)):
            if word[start : start + len(part)] == part:
                left, right = word[:start], word[start + len(part) :]
                yield _product([{left: as_term(1)}, equation, {right: as_term(1)}])


def _entry(polynomial: Polynomial) -> Term:
    return sum_of(
        own_variable(f"entry {word}", whole=False).term * size for word, size in polynomial.items()
    )


def _added(parts: list[Polynomial]) -> Polynomial:
    words = dict.fromkeys(word for part in parts for word in part)
    sizes = {word: sum_of(part[word] for part in parts if word in part) for word in words}
    return {word: size for word, size in sizes.items() if size.monomials}


def _scaled(polynomial: Polynomial, factor: Term) -> Polynomial:
    return _added([{word: size * factor for word, size in polynomial.items()}])


def _transposed(polynomial: Polynomial) -> Polynomial:
    return {
        tuple((matrix, not flipped, inverted) for matrix, flipped, inverted in word[::-1]): size
        for word, size in polynomial.items()
    }


def _product(factors: list[Polynomial]) -> Polynomial:
    result: Polynomial = {(): as_term(1)}
    for factor in factors:
        if len(result) * len(factor) > _MOST_EQUATIONS:
            raise TooLargeError
        pairs = [(a, b) for a in result for b in factor]
        result = _added([{_joined(a, b): result[a] * factor[b]} for a, b in pairs])
    return result


def _joined(left: Word, right: Word) -> Word:
    while left and right and left[-1] == _inverted(right[0]):
        left, right = left[:-1], right[1:]
    return left + right
