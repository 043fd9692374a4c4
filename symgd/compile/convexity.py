"""Whether a problem is convex: by its structure, and for a quadratic by its Hessian."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from sympy import Expr, Symbol

from ..arrays import Floats
from ..interval.quadratics import is_semidefinite
from ..solve.curvature import Curvature, curvature_of
from ..solve.objective import Box, Order
from ..solve.pattern import Pattern
from ..solve.tolerances import SINGULAR
from ..symbolic.convexity import Form, constant, form_of
from ..symbolic.structure import addends
from ..symbolic.tree import Plus, Sum, family_of, for_each, leaves, walk
from .entries import distinct_rows, joined
from .grids import evaluated
from .numbering import name_of
from .terms import Terms
from .variables import Variables

_MOST_EXACT = 12  # variables of a quadratic whose Hessian is tested without rounding


@dataclass(frozen=True)
class Forms:
    variables: Variables
    box: Box

    def __call__(self, expr: Expr) -> Form:
        form = self._by_rules(expr, by_numbers=True)
        if form.convex:
            return form
        member, ranges = family_of(expr)
        quadratic = []
        for term in addends(member) if form.degree > 2 else ():
            part = self._by_rules(term, expr, by_numbers=True)
            if part.degree == 2:
                quadratic.append(term)
            elif not part.convex:
                return form
        if any(
            self._by_rules(term, expr).concave and _is_alone(term, quadratic) for term in quadratic
        ):
            return form  # as for x^4 - x^2, with nothing compiled to see it
        tested = for_each(Plus(*quadratic), ranges) if quadratic else expr
        is_tested = bool(quadratic) or form.degree == 2
        return form._replace(convex=is_tested and self._has_positive_hessian(tested))

    def degree(self, expr: Expr) -> float:
        return self._by_rules(expr).degree

    def _by_rules(self, expr: Expr, whole: Expr | None = None, by_numbers: bool = False) -> Form:
        doubtful = _doubtful_indices(expr if whole is None else whole)

        def known(part: Expr) -> Form:
            if not leaves(part):
                return constant(_sign_of(part))
            return self._by_name.get(name_of(part)) or constant(int(part not in doubtful))

        return form_of(expr, known, self._is_square if by_numbers else lambda _: False)

    @cached_property
    def _by_name(self) -> dict[str, Form]:
        def sign(low: Floats, high: Floats) -> int:
            return 1 if low.min(initial=0) >= 0 else -1 if high.max(initial=0) <= 0 else 0

        box, values = self.box, self.variables.held_values
        return {
            **{
                name: Form(True, True, sign(box.low[at], box.high[at]), 1)
                for name, at in self.variables.free.slices.items()
            },
            **{
                name: constant(sign(values[at], values[at]))
                for name, at in self.variables.held.slices.items()
            },
        }

    def _is_square(self, quadratic: Expr) -> bool:
        """Whether it is least at zero and not negative there, so that its root is a norm."""
        if any(s.name not in self._by_name for s in self.variables.grids.unbound(quadratic)):
            return False
        formulas = self.variables.formulas((quadratic,))
        value, _, slopes, _ = formulas(np.zeros((1, formulas.size)), Order.GRADIENT, True)
        is_flat = not formulas.jacobian[1](slopes).any()
        return value.min() >= 0 and is_flat and self._has_positive_hessian(quadratic)

    def _has_positive_hessian(self, quadratic: Expr) -> bool:
        free = self.variables.free
        point = np.zeros((1, free.size))
        if not family_of(quadratic)[1]:
            if free.all_single and free.size <= _MOST_EXACT and not self.variables.held.size:
                exactly = is_semidefinite(quadratic, [Symbol(span.name) for span in free.spans])
                if exactly is not None:
                    return exactly
            hessian = Terms(self.variables.cost(quadratic))(point, Order.HESSIAN).curvature
            return _is_positive(hessian, point.size)
        # The members of a family are the blocks of one matrix.
        formulas = self.variables.formulas((quadratic,))
        (owners, *pair), constant = formulas.second
        if not len(owners):
            return True
        values = formulas(point, Order.HESSIAN, True)[3][0] if formulas.second.varying else []
        chosen, ranks = distinct_rows(owners := np.tile(owners, 2), joined(pair))
        rows, columns = ranks.reshape(2, -1)
        pattern, places = Pattern.of(rows, columns, len(chosen))
        entries = np.bincount(places, np.append(values, constant), len(pattern.rows))
        return _is_positive(curvature_of(pattern, entries[None]), np.bincount(owners[chosen]).max())


def _is_alone(term: Expr, terms: list[Expr]) -> bool:
    names = {*map(name_of, leaves(term))}
    return sum(not names.isdisjoint(map(name_of, leaves(other))) for other in terms) == 1


def _is_positive(hessian: Curvature, block: int) -> bool:
    """Semidefinite, within the rounding of a block of so many variables."""
    diagonal = hessian.diagonal()[0]
    # Where the diagonal is 0, the whole row must be.
    stray = hessian.times(np.random.default_rng(0).random((1, len(diagonal))))[0, diagonal == 0]
    if not (diagonal >= 0).all() or stray.any() or not np.isfinite(hessian.data).all():
        return False
    factorise = hessian.factoriser(0, np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
    return factorise(SINGULAR * block) is not None


@lru_cache(maxsize=1024)
def _sign_of(number: Expr) -> int:
    return -1 if evaluated(number, {}) < 0 else 1


@lru_cache(maxsize=256)
def _doubtful_indices(expr: Expr) -> frozenset[Expr]:
    """An index counts as positive if every range of it starts at a number, 0 or more."""
    sums = (node for node in walk([expr]) if isinstance(node, Sum))
    return frozenset(s.args[1] for s in sums if not s.args[2].is_Integer or s.args[2] < 0)
