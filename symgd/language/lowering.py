"""Integrals and implicit lines, from how they are written to functions with no closed form."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.algebra import add
from ..symbolic.complex import is_complex, parts_of, refuse_complex
from ..symbolic.printing import brief
from ..symbolic.structure import written_out
from ..symbolic.tree import (
    UNIT,
    Implicit,
    Indexed,
    Integral,
    Sum,
    Times,
    leaves,
    rewrite,
    substitute,
    walk,
)
from .implicit import solution


@dataclass(frozen=True)
class Lowering:
    whole: tuple[tuple[str, int | None], ...]  # the fixed names, which may end a sum

    def __call__(self, expr: Expr) -> Expr:
        return rewrite(expr, self._lowered)

    def _lowered(self, node: Expr) -> Expr:
        if not isinstance(node, Integral | Implicit):
            return node
        body, variable, *limits = node.args
        _refuse_misuse(node)
        parts = (part for part in walk([body], _is_sum) if _is_sum(part))
        sums = {p: sums_written_out(p, self.whole) for p in parts if variable in leaves(p)}
        real, imaginary = parts_of(body := substitute(body, sums))
        if isinstance(node, Implicit):
            refuse_complex(body, "A line that is solved for its name", body)
            return solution(node.func(real, variable))
        from ..predictors.integrals import integral

        for limit in limits:
            refuse_complex(limit, "The limit of an integral", limit)
        real, imaginary = (integral(part, variable, *limits) for part in (real, imaginary))
        return add(real, Times(UNIT, imaginary)) if is_complex(body) else real


def whole_values(fixed: Iterable[tuple[str, int | None]]) -> dict[Expr, Expr]:
    """Of the fixed names that may end a sum or a product."""
    return {sp.Symbol(name): sp.Integer(n) for name, n in fixed if n is not None}


def sums_written_out(expr: Expr, fixed: Iterable[tuple[str, int | None]]) -> Expr:
    """Term by term, also where a fixed name ends one."""
    values = whole_values(fixed)

    def counted(node: Expr) -> Expr:
        if not isinstance(node, Sum):
            return node
        return Sum(*node.args[:2], *(substitute(end, values) for end in node.args[2:]))

    return written_out(rewrite(expr, counted))


def _is_sum(node: Expr) -> bool:
    return isinstance(node, Sum)


def _refuse_misuse(node: Expr) -> None:
    body, variable, *limits = node.args
    for entry in (part for part in walk([body]) if isinstance(part, Indexed)):
        if variable in walk(entry.args):
            role = "the variable of an integral" if limits else "solved for"
            raise InputError(
                f"{brief(variable)} is {role}, so it cannot stand in {brief(entry)}. Rename one."
            )
