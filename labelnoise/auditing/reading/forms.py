"""A loss in symbols: one expression for each label and, where it exists, one that serves all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import sympy as sp

p = sp.Symbol("p", positive=True)
"""The probability of the given label."""
K = sp.Symbol("K", positive=True)

EVERY_K = "every K"


class Total(sp.Symbol):
    """The sum of `term` with each class's probability as p in turn."""

    term: Any

    def __new__(cls, term: Any) -> "Total":
        total = sp.Symbol.__xnew__(cls, f"sum({term})", real=True)
        total.term = term
        return total

    def _latex(self, printer: Any) -> str:
        each = self.term.xreplace({p: sp.Symbol("p_k")})
        return rf"\left(\sum_k {printer.doprint(each)}\right)"


@cache
def probabilities(classes: int) -> tuple[Any, ...]:
    return sp.symbols(f"p:{classes}", positive=True)


def total(term: Any) -> Any:
    """The sum of `term` over the classes, split by linearity. The probabilities sum to 1."""
    result = sp.S.Zero
    for part in sp.Add.make_args(sp.expand(term, power_exp=False)):
        constant, varying = part.as_independent(p, as_Add=False)
        result += constant * (K if varying == 1 else 1 if varying == p else Total(varying))
    return result


def tidy(expression: Any) -> Any:
    """Bring what is inside each logarithm and power over one denominator, and split it."""

    def split(node: Any) -> Any:
        inner = sp.together(node.args[0])
        if node.is_Pow:
            return sp.expand_power_base(inner**node.exp, deep=False)
        return sp.expand_log(sp.log(inner), deep=False)

    return expression.replace(lambda node: node.is_Pow or isinstance(node, sp.log), split)


@dataclass(frozen=True)
class Form:
    """`by_label` is in `probabilities`. `general` is the same loss for every K, in p and totals."""

    by_label: tuple[Any, ...]
    general: Any = None

    @property
    def classes(self) -> int:
        return len(self.by_label)

    @property
    def scope(self) -> str:
        return f"K = {self.classes}"

    def risk(self, weights: Sequence[Any]) -> Any:
        """The mean loss when the label has this distribution."""
        return sp.Add(*(sp.Rational(a) * b for a, b in zip(weights, self.by_label, strict=True)))

    @cached_property
    def treats_classes_alike(self) -> bool:
        """Renaming the classes, in the label and the output together, leaves the loss as it is."""
        if self.general is not None:
            return True
        symbols, labels = probabilities(self.classes), list(range(self.classes))
        # A swap and a rotation generate every renaming.
        for order in ([1, 0, *labels[2:]], [*labels[1:], 0]):
            renamed = {symbols[old]: symbols[new] for old, new in enumerate(order)}
            for old, new in enumerate(order):
                if sp.expand_mul(self.by_label[old].xreplace(renamed) - self.by_label[new]) != 0:
                    return False
        return True

    @property
    def distinct_labels(self) -> range:
        return range(1 if self.treats_classes_alike else self.classes)

    @cached_property
    def in_p(self) -> tuple[Any, str] | None:
        """The loss as one expression in p and totals, if it has one, and the K that it covers."""
        if self.general is not None:
            return self.general.subs(K, self.classes), self.scope if self.general.has(
                K
            ) else EVERY_K
        folded = self._fold()
        return None if folded is None else (folded, self.scope)

    @cached_property
    def parts(self) -> "Parts | None":
        return split_into_parts(self.in_p[0], self.classes) if self.in_p else None

    def _fold(self) -> Any:
        if not self.treats_classes_alike:
            return None
        given, *others = probabilities(self.classes)
        if self.classes == 2 and not self.by_label[0].has(sp.Abs, sp.Max, sp.Min):
            alone = tidy(self.by_label[0].xreplace({given: p, others[0]: 1 - p}))
            if not alone.has(1 - p, p - 1):
                return alone

        def gather(node: Any) -> Any:
            """Find a sum in which every other class has the same term, and write it as a total."""
            terms = [
                sum(each for each in node.args if each.free_symbols & {given, *others} == {other})
                for other in others
            ]
            term = sp.sympify(terms[0], strict=True).xreplace({others[0]: p})
            if any(each != term.xreplace({p: k}) for each, k in zip(terms, others, strict=True)):
                return node
            whole = total(term).subs(K, self.classes)
            return node - sum(terms) + whole - term.xreplace({p: given})

        for expression in (self.by_label[0], sp.expand_mul(self.by_label[0])):
            folded = expression.replace(lambda node: node.is_Add, gather)
            if not folded.has(*others):
                return folded.xreplace({given: p})
        return None


@dataclass(frozen=True)
class Parts:
    """A loss written as own(p) + Σ shared(p_k) + weight normalized(p) / Σ normalized(p_k)."""

    own: Any
    shared: Any
    normalized: Any
    weight: Any

    def __str__(self) -> str:
        return (
            f"f(p) = {self.own}"
            + ", plus a sum that is the same for every label" * (self.shared != 0)
            + ", plus a normalized term" * (self.normalized != 0)
        )


def split_into_parts(expression: Any, classes: int) -> Parts | None:
    own = shared = rest = weight = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(expression, deep=False)):
        constant, varying = term.as_independent(*term.free_symbols, as_Add=False)
        if not term.atoms(Total):
            own += term
        elif isinstance(varying, Total) and not varying.term.atoms(Total):
            shared += constant * varying.term
        else:
            rest += term
    numerator, denominator = sp.fraction(sp.together(rest))
    if rest != 0:
        if numerator.atoms(Total) or denominator.has(p):
            return None
        weight = sp.cancel(total(numerator).subs(K, classes) / denominator)
        if not (weight.is_number and weight.is_positive):
            return None
    return Parts(own, shared, numerator, weight)


def of_noisy_probability(form: Form, T: Any) -> Any:
    """F, if the loss of every label j is F((pT)[j]), as with forward correction. Else None."""
    symbols, found = probabilities(form.classes), set()
    for loss, column in zip(form.by_label, T.T, strict=True):
        k = column.argmax()
        if column[k] == 0:
            return None
        noisy = sp.Add(*(column * symbols))
        if (expression := loss.xreplace({noisy: p})).has(*symbols):
            solved = symbols[k] + (p - noisy) / column[k]
            expression = tidy(sp.expand_mul(loss.xreplace({symbols[k]: solved})))
        if expression.has(*symbols):
            return None
        found.add(sp.expand(sp.expand_log(expression, factor=True)))
    return found.pop() if len(found) == 1 else None
