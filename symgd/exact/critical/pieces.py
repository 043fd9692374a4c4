"""A formula in smooth pieces: one for each sign of what stands in an `abs`, a `max` or a root.

Where such an argument is 0, the piece is a seam, along which the derivative may not exist.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ...symbolic.functions import FUNCTIONS
from ...symbolic.tree import Call, Numeral, Plus, Power, Times
from ..solving.budget import TooHardError
from ..solving.enclosure import Root, enclosure
from ..solving.factors import ONE, ZERO, applied, substituted
from ..solving.signs import ANY, NONNEGATIVE, NONZERO, POSITIVE, Condition, Region, Signs
from .exercise import Exercise

_MOST_PIECES = 100
_LONGEST_EXPONENT = 1000  # in its denominator. SymPy would raise a number to that power.
_SMOOTH = {"exp", "expm1", "sin", "cos", "sinh", "cosh", "tanh", "atan", "asinh", "erf", "erfc"}
_SMOOTH |= {"erfcx", "sigmoid", "softplus"}
_RATIOS = {
    "tan": ("sin", "cos"),
    "cot": ("cos", "sin"),
    "sec": (None, "cos"),
    "csc": (None, "sin"),
    "sech": (None, "cosh"),
    "csch": (None, "sinh"),
    "coth": ("cosh", "sinh"),
}
_OF_RECIPROCAL = {"asec": "acos", "acsc": "asin", "acot": "atan"}
_OF_RECIPROCAL |= {f"{name}h": f"{other}h" for name, other in _OF_RECIPROCAL.items()}
_HOLDS = {"<": {-1}, "<=": {-1, 0}, "=": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


class UndefinedError(Exception):
    """The formula has no value there."""


class Smoother:
    """Converts trees to SymPy. A subclass says which sign each argument has."""

    def __init__(self, meanings: Mapping[Expr, Expr]) -> None:
        self._done = dict(meanings)
        self.may_jump = False

    def side(self, u: Expr, allowed: Signs) -> int:
        """The sign of u. Where it may not be negative, its zeros are an edge of the domain."""
        raise NotImplementedError

    def require(self, u: Expr, allowed: Signs) -> None:
        raise NotImplementedError

    def __call__(self, node: Expr) -> Expr:
        if node not in self._done:
            self._done[node] = self._converted(node)
        return self._done[node]

    def _converted(self, node: Expr) -> Expr:
        match node:
            case Numeral(name=text):
                return sp.Rational(text)
            case Plus():
                return sp.Add(*map(self, node.args))
            case Times():
                return sp.Mul(*map(self, node.args))
            case Power():
                return self._power(*map(self, node.args))
            case Call(name="where"):
                self.may_jump = True
                return self(node.args[1 if self._holds(node.args[0]) else 2])
            case Call(name="max" | "min" as name):
                return reduce(lambda a, b: self._call(name, a, b), map(self, node.args))
            case Call(name=name):
                return self._call(name, *map(self, node.args))
        return node

    def _holds(self, condition: Expr) -> bool:
        if condition.name == "and":
            return all(map(self._holds, condition.args))
        left, right = map(self, condition.args)
        return self.side(left - right, ANY) in _HOLDS[condition.name]

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        if exponent.is_Integer:
            if exponent < 0:
                self.require(base, NONZERO)
            return applied(sp.Pow, base, exponent)
        if not self.side(base, NONNEGATIVE):
            self.require(exponent, POSITIVE)
            return ZERO
        if exponent.is_Rational and exponent.q > _LONGEST_EXPONENT:
            exponent = Root.within(enclosure(exponent))
        power = applied(sp.exp, exponent) if base is sp.E else applied(sp.Pow, base, exponent)
        # SymPy writes |u| for the root of u².
        return substituted(power, {c: self._call("abs", *c.args) for c in power.atoms(sp.Abs)})

    def _call(self, name: str, u: Expr, v: Expr = ZERO) -> Expr:
        if name in _SMOOTH:
            return self._function(name, u)
        if name in _RATIOS:
            above, below = (self._function(part, u) if part else ONE for part in _RATIOS[name])
            return above * self._power(below, -ONE)
        if name in _OF_RECIPROCAL:
            return self._call(_OF_RECIPROCAL[name], self._power(u, -ONE))
        match name:
            case "log" | "log2" | "log10" | "log1p":
                self.require(u + (name == "log1p") * ONE, POSITIVE)
            case "atanh":
                self.require(1 - u**2, POSITIVE)
            case "lambertw" if self.side(u, ANY):  # SymPy's derivative is 0/0 at 0
                self.require(u + 1 / sp.E, POSITIVE)
            case "asin" | "acos":
                u = u if self.side(1 - u**2, NONNEGATIVE) else self.side(u, NONZERO) * ONE
            case "acosh":
                u = u if self.side(u - 1, NONNEGATIVE) else ONE
            case "gamma" | "loggamma" | "factorial":
                shifted = u + (name == "factorial") * ONE
                self.require(shifted, NONZERO)
                if self.side(shifted, NONZERO) < 0:
                    self.require(sp.sin(sp.pi * u), NONZERO)
            case "besselj" | "besseli" if u.is_Integer:
                return FUNCTIONS[name].sympy(u, v)
            case _:
                return self._by_cases(name, u, v)
        return self._function(name, u)

    def _function(self, name: str, u: Expr) -> Expr:
        function = FUNCTIONS[name].sympy
        return applied(function, u) if isinstance(function, type) else function(u).doit()

    def _by_cases(self, name: str, u: Expr, v: Expr) -> Expr:
        match name:
            case "sqrt":
                return self._power(u, sp.S.Half)
            case "cbrt":
                return self._by_cases("odd power", u, ONE / 3)
            case "even power" | "odd power":
                sign = self.side(u, ANY)
                return self._power(sign * u, v) * (sign if name == "odd power" else 1)
            case "abs":
                return self.side(u, ANY) * u
            case "max" | "relu":
                return u if self.side(u - v, ANY) > 0 else v
            case "min":
                return u if self.side(u - v, ANY) < 0 else v
            case "over squares":
                return u * self._power(u**2 + v**2, -ONE)
            case "sinc":
                return sp.sin(u) / u if self.side(u, ANY) else ONE
            case "sign" | "step":
                self.may_jump, sign = True, self.side(u, ANY)
                return sp.Integer(sign) if name == "sign" else sp.Rational(1 + sign, 2)
            case "atan2":
                self.may_jump = True
                if not (across := self.side(v, ANY)):
                    return self.side(u, ANY) * sp.pi / 2
                return sp.atan(u / v) + (0 if across > 0 else (self.side(u, ANY) or 1) * sp.pi)
        raise InputError(
            f"critical cannot work with {name} here. Write the formula without it, "
            "or use minimize or maximize."
        )


class Seam(NamedTuple):
    expr: Expr  # which is 0
    ends_domain: bool  # on the side where it is negative


@dataclass(frozen=True, eq=False)
class Piece:
    formula: Expr
    equalities: tuple[Expr, ...]
    limits: tuple[Expr, ...]  # the bounds and inequalities, each of which is at least 0
    conditions: tuple[Condition, ...]  # under which it is the formula, apart from the limits
    seams: tuple[Seam, ...]
    premises: tuple[Condition, ...]  # on the constants. They are the first of the conditions.

    @property
    def all_conditions(self) -> tuple[Condition, ...]:
        return (*self.conditions, *(Condition(limit, NONNEGATIVE) for limit in self.limits))


class _Chooser(Smoother):
    """Makes the given choices of sign and then always the first, noting those that it passes."""

    def __init__(self, exercise: Exercise, choices: tuple[int, ...]) -> None:
        super().__init__(exercise.meanings)
        self._variables, self._choices = exercise.variables, choices
        self._region, self._made = Region(exercise.bounds), list[int]()
        self.conditions, self.seams = list[Condition](), list[Seam]()
        self.passed, self.has_gaps = list[tuple[int, ...]](), False

    def side(self, u: Expr, allowed: Signs) -> int:
        possible = self._region.signs(u)
        options = sorted(possible & allowed, reverse=True)
        if len(possible) > 1 and not u.has(*self._variables):
            if not u.free_symbols:
                raise TooHardError
            options = [sign for sign in options if sign]  # special values of constants are left
        if not options:
            raise UndefinedError
        if len(possible) > 1:
            known = self._choices[len(self._made) :]
            self.passed += [] if known else [(*self._made, other) for other in options[1:]]
            options = [known[0] if known else options[0]]
            self._made += options
            self.seams += [Seam(u, allowed == NONNEGATIVE)] * (options == [0])
        self._note(Condition(u, frozenset(options)))
        return options[0]

    def require(self, u: Expr, allowed: Signs) -> None:
        if not self._region.signs(u) <= allowed:
            # A seam that needs something of the constants, as 0^(1 - a) does, is otherwise a gap.
            self.has_gaps |= u.has(*self._variables) or u.is_number or bool(self.seams)
        self._note(Condition(u, allowed))

    def _note(self, condition: Condition) -> None:
        self.conditions.append(condition)
        self._region = self._region.given(condition)
        if self._region.is_empty:
            raise UndefinedError


class Pieces(NamedTuple):
    each: list[Piece]
    is_continuous: bool  # on a domain that holds its edges


def pieces_of(exercise: Exercise) -> Pieces:
    found, is_continuous = [], True
    for chooser, piece in _attempts(exercise):
        found += [piece] if piece else []
        is_continuous &= not (chooser.has_gaps or chooser.may_jump)
    return Pieces(sorted(found, key=lambda piece: len(piece.seams)), is_continuous)


def _attempts(exercise: Exercise) -> Iterator[tuple[_Chooser, Piece | None]]:
    waiting: list[tuple[int, ...]] = [()]
    for _ in range(_MOST_PIECES):
        smooth = _Chooser(exercise, waiting.pop())
        try:
            premises = tuple(Condition(smooth(tree), POSITIVE) for tree in exercise.premises)
            for premise in premises:
                smooth.require(*premise)
            formula, equalities = smooth(exercise.formula), tuple(map(smooth, exercise.equalities))
            limits = (
                *(bound.expr for bound in exercise.bounds),
                *map(smooth, exercise.inequalities),
            )
        except UndefinedError:
            yield smooth, None
        else:
            conditions = tuple(dict.fromkeys(smooth.conditions))
            yield (
                smooth,
                Piece(formula, equalities, limits, conditions, tuple(smooth.seams), premises),
            )
        if not (waiting := waiting + smooth.passed):
            return
    raise InputError(
        f"The kinks and roots of this formula cut it into over {_MOST_PIECES} pieces, which is too "
        "many for critical. Narrow the bounds, or use minimize or maximize."
    )
