"""A number as the user gives it, with nothing rounded: 0.1, 1/3, pi/4 or sqrt(2)."""

import math
from numbers import Rational, Real
from typing import Any

import sympy as sp
from sympy import Expr

from ..compile.kernel import constants
from ..errors import InputError
from ..language.parsing import expression
from ..symbolic.algebra import number
from ..symbolic.convert import from_sympy
from ..symbolic.functions import is_comparison
from ..symbolic.rewrites import with_real_roots
from ..symbolic.structure import has_sum
from ..symbolic.tree import leaves, substitute


def constant(label: str, value: Any) -> Expr:
    """A tree with no name in it, and a finite value. A float is the decimal that it prints as."""
    advice = "Give a real number, such as 2, 1/3, pi/4 or sqrt(2)."
    try:
        tree = _tree(value)
    except InputError, OverflowError:
        tree = None
    if tree is None or leaves(tree) or is_comparison(tree) or has_sum(tree):
        raise InputError(f"{label} is {value!r:.60}. {advice}")
    if not math.isfinite(constants([tree])[0]):
        raise InputError(f"{label} is {value!r:.60}, which has no finite value. {advice}")
    return tree


def _tree(value: Any) -> Expr | None:
    if isinstance(value, str):
        return with_real_roots(substitute(expression(value), {sp.Symbol("e"): sp.E}))
    if isinstance(value, sp.Expr):
        return from_sympy(value)
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        return None
    if isinstance(value, Rational):
        return from_sympy(sp.Rational(int(value.numerator), int(value.denominator)))
    return number(float(value))
