"""A parser for losses that are typed as formulas. The text never reaches Python or sympy."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import log2
from typing import Any, NoReturn

from labelnoise.auditing.arithmetic import Arithmetic, Formula, loss_from
from labelnoise.auditing.loss import Definition

MAX_LENGTH = 500
MAX_DEPTH = 20
MAX_BITS = 50_000
"""How long the exact numbers in a formula may grow. It stops a tower such as 9^9^9."""

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?(?!\d))?|[A-Za-z_]\w*|\*\*|\S", re.ASCII)
_TYPOGRAPHY = str.maketrans("−–×·\N{NO-BREAK SPACE}", "--** ")
_VARIABLES = {"p": "p", "log_p": "log_p", "m": "margin", "K": "classes"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_OF_ONE: dict[str, Callable[[Arithmetic, Any], Any]] = {
    "log": lambda math, x: math.log(x),
    "ln": lambda math, x: math.log(x),
    "exp": lambda math, x: math.exp(x),
    "sqrt": lambda math, x: x ** math.number(Fraction(1, 2)),
    "abs": lambda _, x: abs(x),
    "tanh": lambda math, x: math.tanh(x),
    "sigmoid": lambda math, x: math.sigmoid(x),
    "softplus": lambda math, x: math.softplus(x),
}
_OF_TWO = {"max": "maximum", "min": "minimum"}
_EXPONENTIALS = ("exp", "tanh", "sigmoid", "softplus")
_FUNCTIONS = (*_OF_ONE, *_OF_TWO, "sum")


@dataclass(frozen=True)
class _Node:
    """`bits` estimates the length of its exact value's numerator and denominator."""

    value: Formula
    bits: float


def parse_formula(text: str) -> Definition:
    if len(text) > MAX_LENGTH:
        raise ValueError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH}. Write a "
            "longer loss as a torch function."
        )
    parser = _Parser(text.translate(_TYPOGRAPHY))
    formula = parser.whole()
    if not parser.used - {"K"}:
        raise ValueError(f"The formula {text!r} ignores the model's output. Use p, log_p or m.")
    binary = "m" in parser.used
    return Definition(lambda T: loss_from(formula, len(T), not binary), is_binary=binary)


class _Parser:
    """Recursive descent, with Python's precedence: -p^2 is -(p^2), and powers group rightwards."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, list(_TOKEN.finditer(text))
        self.position = self.depth = 0
        self.inside_sum = False
        self.used: set[str] = set()

    def whole(self) -> Formula:
        node = self._sum()
        if self._next():
            self._fail("an operator is needed here. Write a product with *, as in 2*p")
        return node.value

    def _next(self) -> str:
        return self.tokens[self.position][0] if self.position < len(self.tokens) else ""

    def _take(self, *wanted: str) -> str:
        token = self._next()
        self.position += token in wanted
        return token if token in wanted else ""

    def _expect(self, token: str) -> None:
        if not self._take(token):
            self._fail(f"{token!r} is needed here")

    def _fail(self, problem: str, back: int = 0) -> NoReturn:
        self.position -= back
        place = "its end"
        if self._next():
            place = f"{self._next()!r:.30} (character {self.tokens[self.position].start() + 1})"
        raise ValueError(f"Cannot read the formula {self.text!r:.80} at {place}: {problem}.")

    def _node(self, value: Formula, bits: float) -> _Node:
        if bits > MAX_BITS:
            self._fail("its powers are too large to handle exactly. Use shorter exponents", 1)
        return _Node(value, bits)

    def _join(self, join: Callable[..., Any], left: _Node, right: _Node, bits: float) -> _Node:
        return self._node(lambda x: join(left.value(x), right.value(x)), bits)

    def _sum(self) -> _Node:
        node = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            node = self._join(_OPERATORS[sign], node, term, max(node.bits, term.bits) + 1)
        return node

    def _product(self) -> _Node:
        node = self._signed()
        while sign := self._take("*", "/"):
            factor = self._signed()
            node = self._join(_OPERATORS[sign], node, factor, node.bits + factor.bits)
        return node

    def _signed(self) -> _Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self._fail(f"it is nested more than {MAX_DEPTH} deep. Simplify it")
        if sign := self._take("+", "-"):
            inner = self._signed()
            node = inner if sign == "+" else _Node(lambda x: -inner.value(x), inner.bits)
        else:
            node = self._atom()
            if self._take("^", "**"):
                power = self._signed()
                node = self._join(operator.pow, node, power, node.bits * _magnitude(power))
        self.depth -= 1
        return node

    def _atom(self) -> _Node:
        token = self._next()
        if self._take("("):
            node = self._sum()
            self._expect(")")
            return node
        if self._take(*_VARIABLES):
            self.used.add(token)
            return _Node(operator.attrgetter(_VARIABLES[token]), 1)
        if self._take(*_FUNCTIONS):
            return self._call(token)
        if not re.match(r"\.?\d", token, re.ASCII):
            self._fail(
                f"it needs a number, a variable ({', '.join(_VARIABLES)}) or a function "
                f"({', '.join(_FUNCTIONS)})"
            )
        number = Fraction(self._take(token))
        bits = log2(max(number.numerator, number.denominator, 2))
        if bits > 100:
            self._fail("a number may have 30 digits at most", 1)
        return _Node(lambda x: x.math.number(number), bits)

    def _call(self, name: str) -> _Node:
        if name == "sum" and self.inside_sum:
            self._fail("one sum cannot stand inside another. Move it outside", 1)
        self._expect("(")
        self.inside_sum |= name == "sum"
        first = second = self._sum()
        self.inside_sum &= name != "sum"
        if name in _OF_TWO:
            self._expect(",")
            second = self._sum()
        self._expect(")")
        if name == "sum":
            return self._node(lambda x: x.total(first.value), first.bits + 4)
        if name in _OF_TWO:
            return _Node(
                lambda x: getattr(x.math, _OF_TWO[name])(first.value(x), second.value(x)),
                max(first.bits, second.bits),
            )
        bits = _magnitude(first) if name in _EXPONENTIALS else first.bits
        return self._node(lambda x: _OF_ONE[name](x.math, first.value(x)), bits)


def _magnitude(node: _Node) -> float:
    return 2 ** min(node.bits, 64)
