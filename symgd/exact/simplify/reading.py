"""A tree to its factored form, with each function in terms of as few others as may be."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

import sympy as sp
from sympy import Expr

from ...symbolic.functions import REAL_POWERS, is_comparison
from ...symbolic.predictor import Predicted
from ...symbolic.printing import without_sign
from ...symbolic.rewrites import exponent_of
from ...symbolic.structure import addends
from ...symbolic.tree import (
    Applied,
    Indexed,
    Numeral,
    Plus,
    Power,
    Sum,
    Times,
    is_call,
    walk,
)
from .factored import NOUGHT, PAIRS, UNIT, Algebra, Form, without
from .polynomials import Ratio, TooLarge, reduced

# Each as powers of a sine and of its cosine.
_CIRCULAR = {
    "sin": (1, 0),
    "cos": (0, 1),
    "tan": (1, -1),
    "cot": (-1, 1),
    "sec": (0, -1),
    "csc": (-1, 0),
}
TRIGONOMETRIC = {
    name + h: ("sin" + h, *powers) for name, powers in _CIRCULAR.items() for h in ("", "h")
}
_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}


def is_closed(node: Expr) -> bool:
    """Whether it is taken as a whole. What holds in one branch of a `where` may not outside it."""
    is_whole = isinstance(node, Indexed | Applied | Predicted)
    return is_whole or is_call(node, "where") or is_comparison(node)


class Reader:
    def __init__(self, algebra: Algebra, meanings: Mapping[Expr, Expr]) -> None:
        self.algebra, self._meanings = algebra, meanings
        self.forms: dict[Expr, Form] = {}
        self.poles: set[int] = set()  # the atoms at whose zeros the formula is undefined
        self.bases: set[int] = set()  # those that it raises to a power with a name in it
        self.e = algebra.atom("tree", sp.E)
        algebra.positive |= {algebra.number_of("tree", constant) for constant in (sp.E, sp.pi)}
        self._angles: set[tuple[str, Form]] = set()

    def prepare(self, nodes: Iterable[Expr]) -> None:
        """Settle which sign of each sigmoid's argument is used, and which angles are doubles."""
        calls = [node for node in nodes if is_call(node, "sigmoid", *TRIGONOMETRIC)]
        for node in sorted(calls, key=lambda call: without_sign(call.args[0]) is not None):
            if node.name == "sigmoid":
                self(node)
            else:
                self._angles.add((TRIGONOMETRIC[node.name][0], self(node.args[0])))

    def __call__(self, node: Expr) -> Form:
        if node not in self.forms:
            try:
                self.forms[node] = self._read(node)
            except TooLarge:
                self.forms[node] = self.algebra.atom("tree", node)
        return self.forms[node]

    def _read(self, node: Expr) -> Form:
        algebra = self.algebra
        algebra.budget.spend(3)
        if node in self._meanings:
            return self(self._meanings[node])
        if isinstance(node, Numeral):
            return algebra.times(UNIT, Form(Fraction(node.name)))
        if node.is_Rational:
            return Form(reduced(Fraction(node.p, node.q)))
        if not node.args or is_closed(node):
            return algebra.atom("tree", node)
        if isinstance(node, Plus):
            return algebra.total([self(term) for term in node.args])
        if isinstance(node, Times):
            product = UNIT
            for factor in node.args:
                product = algebra.times(product, self(factor))
            return self._without_idle_steps(product)
        if isinstance(node, Sum):
            return self._total(self(node.args[0]), *node.args[1:])
        if (exponent := exponent_of(node)) is not None:
            return self._exponential(exponent)
        if isinstance(node, Power) or node.name in REAL_POWERS:
            return self._power(self(node.args[0]), node.args[1])
        return self._call(node.name, *map(self, node.args))

    def _without_idle_steps(self, product: Form) -> Form:
        """max(0, u) step(u) is max(0, u)."""
        atoms = self.algebra.atoms
        present = {atoms[atom] for atom, exponent in product.powers if exponent > 0}
        for kind, (u, *_) in (atom for atom in present if atom.kind == "step"):
            if present & {("relu", (u,)), ("max", (u, NOUGHT)), ("max", (NOUGHT, u))}:
                product = without(product, self.algebra.number_of(kind, u))
        return product

    def _numeric_power(self, base: Form, exponent: Ratio) -> Form:
        if exponent < 0:
            self._never_zero(base)
        return self.algebra.power(base, exponent)

    def may_vanish(self, atoms: Iterable[int]) -> bool:
        """Whether dividing by one would cost a point: x^(a - 1) may be defined at 0, x^a/x not."""
        safe = (self.poles, self.algebra.positive)
        return any(atom in self.bases and not any(atom in s for s in safe) for atom in atoms)

    def _never_zero(self, form: Form) -> None:
        for atom, _ in form.powers:
            self.poles.add(atom)
            if (found := self.algebra.atoms[atom]).kind == "power":
                self._never_zero(found.parts[0])

    def _power(self, base: Form, exponent: Expr) -> Form:
        algebra = self.algebra
        if not (whole := self(exponent)).powers:
            return self._numeric_power(base, whole.number)
        if base.number == 0:
            raise TooLarge
        self.bases.update(atom for atom, _ in base.powers)
        product = UNIT
        for number, powers in map(self, addends(exponent)):
            kind = self.algebra.atoms[powers[0][0]].kind if len(powers) == 1 else ""
            if base == self.e and kind == "log" and powers[0][1] == 1:
                factor = self._numeric_power(algebra.atoms[powers[0][0]].parts[0], number)
            elif powers:
                factor = Form(1, ((algebra.number_of("power", base, Form(1, powers)), number),))
            elif number.denominator > 1:  # no root, which could be real below zero
                factor = algebra.atom("power", base, Form(number))
            else:
                factor = algebra.power(base, number)
            product = algebra.times(product, factor)
        return product

    def _exponential(self, exponent: Expr) -> Form:
        algebra, u = self.algebra, self(exponent)
        for sign in (1, -1):  # beside a sigmoid, it is that sigmoid's odds
            if ("sigmoid", (u.scaled(sign),)) in algebra.numbers:
                return algebra.times(self._sigmoid(u), self._sigmoid(u.scaled(-1)), -1)
        return self._power(self.e, exponent)

    def _sigmoid(self, u: Form) -> Form:
        algebra = self.algebra
        if ("sigmoid", (u.scaled(-1),)) not in algebra.numbers:
            return algebra.atom("sigmoid", u)
        return algebra.total([UNIT, algebra.atom("sigmoid", u.scaled(-1)).scaled(-1)])

    def _call(self, name: str, u: Form, *others: Form) -> Form:
        algebra = self.algebra
        if name in _ROOTS:
            return algebra.power(u, _ROOTS[name])
        if u == NOUGHT:
            return algebra.atom(name, u, *others)
        if name in TRIGONOMETRIC:
            kind, above, beside = TRIGONOMETRIC[name]
            sine, cosine = self._pair(kind, u)
            return algebra.times(
                self._numeric_power(sine, above), self._numeric_power(cosine, beside)
            )
        if name == "sigmoid":
            return self._sigmoid(u)
        if name == "abs":
            return algebra.absolute(u)
        if name == "sign":
            return algebra.sign(u)
        if name == "log":
            self._never_zero(u)
            if u.number == 1 and (logarithm := self._exponent(u)) is not None:
                return logarithm
        return algebra.atom(name, u, *others)

    def _exponent(self, u: Form) -> Form | None:
        """The logarithm of a power of e."""
        terms = []
        for atom, count in u.powers:
            kind, parts = self.algebra.atoms[atom]
            if parts[0] is not sp.E and (kind != "power" or parts[0] != self.e):
                return None
            terms.append(parts[1].scaled(count) if kind == "power" else Form(count))
        return self.algebra.total(terms)

    def _pair(self, kind: str, u: Form) -> tuple[Form, Form]:
        """The sine and cosine, in those of half the angle if the formula has that too."""
        algebra, (cosine, sign) = self.algebra, PAIRS[kind]
        if (kind, half := u.scaled(Fraction(1, 2))) in self._angles:
            s, c = self._pair(kind, half)
            squares = [algebra.times(c, c), algebra.times(s, s).scaled(-sign)]
            return algebra.times(s, c).scaled(2), algebra.total(squares)
        turn = -1 if (kind, (u.scaled(-1),)) in algebra.numbers else 1
        return algebra.atom(kind, u.scaled(turn)).scaled(turn), algebra.atom(cosine, u.scaled(turn))

    def _total(self, term: Form, index: Expr, *limits: Expr) -> Form:
        """A sum, with the factors that are the same in every term in front of it."""
        inside = tuple(pair for pair in term.powers if self._holds(pair[0], index))
        if not inside:
            return self.algebra.atom("total", term, index, *limits) if term.number else NOUGHT
        outside = Form(term.number, tuple(pair for pair in term.powers if pair not in inside))
        total = self.algebra.atom("total", Form(1, inside), index, *limits)
        return self.algebra.times(outside, total)

    def _holds(self, atom: int, index: Expr) -> bool:
        kind, parts = self.algebra.atoms[atom]
        self.algebra.budget.spend(1)
        if kind == "bracket":
            return any(self._holds(inner, index) for term, _ in parts for inner, _ in term)
        forms = [part for part in parts if isinstance(part, Form)]
        trees = [part for part in parts if not isinstance(part, Form)]
        if kind == "total" and parts[1] == index:
            forms, trees = [], trees[1:]
        inner = (atom for form in forms for atom, _ in form.powers)
        return index in walk(trees) or any(self._holds(atom, index) for atom in inner)
