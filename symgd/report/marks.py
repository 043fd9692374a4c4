"""Nodes that stand only in printed formulas, and are never evaluated."""

from collections.abc import Sequence

from sympy import Expr

from ..symbolic.tree import Named, Sum


class RowSum(Sum):
    """A sum over the rows of the data, whose limits plain text can leave unsaid."""


class Mark(Named):
    """Notation from the table below, filled with its arguments."""


# In Unicode, in ASCII and in TeX. The argument of a mark that follows it is bracketed if need be.
MARKS = {
    "gradient": ("∇%s", "grad(%s)", r"\nabla %s"),
    "transpose": ("%sᵀ", "%s'", r"{%s}^{\top}"),
    "prime": ("%s′", "%s'", "{%s}'"),
    "primes": ("%s″", "%s''", "{%s}''"),
    "inverse": ("%s⁻¹", "inv(%s)", "{%s}^{-1}"),
    "norm": ("‖%s‖", "norm(%s)", r"\left\Vert %s\right\Vert "),
    "cov": ("cov(%s)", "cov(%s)", r"\mathrm{cov}(%s)"),
    "tuple": ("(%s)", "(%s)", "(%s)"),
    "point": ("(%s)", "(%s)", r"\left(%s\right)"),
    "rises": ("%s → ∞", "%s -> inf", r"%s \to \infty "),
    "falls": ("%s → -∞", "%s -> -inf", r"%s \to -\infty "),
    "list": ("%s", "%s", "%s"),
    "=": ("=", "=", "="),
    "≈": ("≈", "~", r"\approx "),
    "e": ("e", "exp(1)", r"\mathrm{e}"),
    "√": ("√%s", "sqrt(%s)", r"\sqrt{%s}"),
    "√()": ("√(%s)", "sqrt(%s)", r"\sqrt{%s}"),
    "∛": ("∛%s", "cbrt(%s)", r"\sqrt[3]{%s}"),
    "∛()": ("∛(%s)", "cbrt(%s)", r"\sqrt[3]{%s}"),
    "…": ("…", "...", r"\cdots "),
    "∞": ("∞", "inf", r"\infty "),
    "-∞": ("(-∞)", "(-inf)", r"(-\infty)"),
    "undefined": ("undefined", "undefined", r"\text{undefined}"),
}
DOTS = Mark("…")


def as_point(coordinates: Sequence[Expr]) -> Expr:
    return Mark("point", *coordinates) if coordinates[1:] else coordinates[0]
