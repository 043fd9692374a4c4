"""A formula as a textbook would leave it: the shortest of a few candidates, checked to be equal.

`sympy.simplify` takes tenths of a second at best, cannot be stopped, and does not know that an odd
root is real. So the algebra is done here within a budget, and SymPy factors what is small.
"""

from functools import lru_cache
from typing import NamedTuple

from sympy import Expr

from ...symbolic.complex import holds_complex
from ...symbolic.specification import Specification
from ...symbolic.structure import is_linear
from ...symbolic.tree import TWO, ZERO, Call, Plus, Power, Times, is_call, leaves, walk

_LEAST_WORK = 300


class Effort(NamedTuple):
    """Units of work, of some five microseconds each: for one formula, and for all of a kind."""

    most: int
    total: int
    screens: bool = False  # whether a formula that looks finished is left at once

    def shared(self, count: int) -> Effort:
        return self._replace(most=min(self.most, self.total // count))


THOROUGH = Effort(30_000, 180_000)
QUICK = Effort(4_000, 6_000, screens=True)  # for a report that only states the gradient


@lru_cache(maxsize=1024)
def simplified(expr: Expr, written: Specification | None = None, effort: Effort = THOROUGH) -> Expr:
    """An equal formula that is shorter, or else the same one.

    It is defined wherever `expr` is. `written` is the problem that `expr` comes from, whose
    names, brackets and spelling it keeps.
    """
    if not expr.args or effort.most < _LEAST_WORK or holds_complex(expr):
        return expr
    written = written or Specification(ZERO)
    own = _parts_of(written)
    if effort.screens and not written.definitions and _looks_finished(expr, own):
        return expr
    from .candidates import shortened  # which most runs never need

    return shortened(expr, written, own, effort.most)


@lru_cache(maxsize=16)
def _parts_of(written: Specification) -> dict[Expr, int]:
    return {node: place for place, node in enumerate(walk([*written.lines, *written.constraints]))}


def _looks_finished(expr: Expr, own: dict[Expr, int]) -> bool:
    """Whether it is built from what the user wrote, and no two parts could combine."""
    terms = expr.args if isinstance(expr, Plus) else [expr]
    marks: list[Expr] = []  # the arguments of its functions, and its divisors
    brackets = []
    for term in terms:
        for factor in filter(leaves, term.args if isinstance(term, Times) else [term]):
            is_raised = isinstance(factor, Power) and factor.args[1].is_Integer
            base, exponent = factor.args if is_raised else (factor, 1)
            if is_call(base, "sigmoid") and base not in own:  # σ(-u), of a likelihood
                return False
            if isinstance(base, Call) and (base.name != "sqrt" or abs(exponent) == 1):
                marks += filter(leaves, base.args)
                parts = base.args
            elif isinstance(base, Plus) and terms[1:]:
                brackets.append(base)
                parts = (base,)
            else:
                marks += [base] * bool(exponent < 0 and terms[1:])
                parts = (factor if is_raised and isinstance(base, Call) else base,)
            if not all(part in own or part in leaves(part) for part in parts):
                return False
    return len({*marks, *brackets}) == len([*marks, *brackets]) and _stay_apart(brackets, own)


def _stay_apart(brackets: list[Expr], own: dict[Expr, int]) -> bool:
    """Those of a sum of squares do, unless they are linear or in one variable, and so collapse."""
    is_curved = any(len(leaves(b)) > 1 and not is_linear(b, leaves(b)) for b in brackets)
    return not brackets or (is_curved and all(Power(b, TWO) in own for b in brackets))
