"""What `derive` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..errors import InputError
from ..exact.simplify.derivatives import Simplified
from ..language.writing import readable
from ..run.options import Options
from ..solve.objective import Evaluation, Order
from ..symbolic.convert import to_sympy
from ..symbolic.printing import to_text
from ..symbolic.problem import Problem
from .reportable import Reportable
from .single import Formulas, plain, quietly

if TYPE_CHECKING:
    from .point import AtPoint


class Derivation(Formulas, Reportable):
    """A cost and its derivatives: as formulas, as steps, as source and as callables.

    `fun`, `jac` and `hess` take one vector in the order of `variables`, which is how
    `scipy.optimize.minimize` calls the arguments of those names.
    """

    kind = "derivation"

    def __init__(self, problem: Problem, options: Options, compiled: Compiled | None) -> None:
        self.problem, self.options, self.compiled = problem, options, compiled

    @cached_property
    def hessian(self) -> dict[tuple[str, str], Expr]:
        """The second derivative for each pair of variables."""
        upper = {pair: to_sympy(expr) for pair, expr in self.problem.hessian.items()}
        return upper | {(b, a): expr for (a, b), expr in upper.items()}

    @cached_property
    def simplified(self) -> dict[str, Expr]:
        """Each partial derivative as a textbook would leave it."""
        return {name: to_sympy(expr, short=True) for name, expr in self._short_gradient.items()}

    @cached_property
    def simplified_hessian(self) -> dict[tuple[str, str], Expr]:
        upper = {pair: to_sympy(expr, short=True) for pair, expr in self._short_hessian.items()}
        return upper | {(b, a): expr for (a, b), expr in upper.items()}

    @cached_property
    def _short_gradient(self) -> dict[str, Expr]:
        short = Simplified(self.problem)
        return {name: self._of_cost(short.first(name)) for name in self.problem.parameters}

    @cached_property
    def _short_hessian(self) -> dict[tuple[str, str], Expr]:
        short = Simplified(self.problem)
        return {pair: self._of_cost(short.second(*pair)) for pair in self.problem.second_partials}

    def _of_cost(self, expr: Expr) -> Expr:
        return self.problem.mean_over_rows(expr) if self.problem.model else expr

    @cached_property
    @quietly
    def at(self) -> AtPoint | None:
        """The value, gradient and Hessian at the point that `derive` was given."""
        if not self.options.at:
            return None
        from .point import at_point

        return at_point(self.problem, self.options, self.compiled)

    @property
    def variables(self) -> list[str]:
        return (
            list(self.problem.parameters) if self.compiled is None else self.compiled.layout.labels
        )

    def fun(self, point: Any) -> float:
        return float(self._at(point, Order.COST).cost[0])

    def jac(self, point: Any) -> Floats:
        here = self._at(point, Order.GRADIENT)
        return np.where(np.isnan(here.cost[0]), np.nan, here.gradient[0])

    def hess(self, point: Any) -> Floats:
        here = self._at(point, Order.HESSIAN)
        return np.where(np.isnan(here.cost[0]), np.nan, here.curvature.dense()[0])

    @quietly
    def _at(self, point: Any, order: Order) -> Evaluation:
        if self.compiled is None:
            lacking = [name for name in self.problem.fixed if name not in self.options.fixed]
            need = (
                f"a value for {lacking[0]}, in fixed"
                if lacking
                else "data"
                if self.problem.model
                else "the limits of its sums, in fixed"
            )
            raise InputError(f"To be evaluated, this formula needs {need}. Give that to derive.")
        vector = np.array(point, float).reshape(1, -1)
        if vector.size != self.compiled.layout.size:
            raise InputError(
                f"The point has {vector.size} values. Give {self.compiled.layout.size}, "
                f"for {', '.join(self.variables[:8])}."
            )
        return self.compiled.objective()(vector, order)

    def to_python(self) -> str:
        """Source that needs only NumPy."""
        return self.render("python")

    def to_c(self) -> str:
        return self.render("c")

    def to_dict(self) -> dict[str, Any]:
        fields = self._formula_fields() | {
            "simplified": {name: readable(expr) for name, expr in self._short_gradient.items()},
            "variables": self.problem.parameters,
            "notes": self.problem.notes,
        }
        if self.options.hessian:
            fields["hessian"] = self._in_rows(self.problem.hessian)
            fields["simplified_hessian"] = self._in_rows(self._short_hessian)
        return plain(fields | ({"at": self.at.to_dict()} if self.at else {}))

    def _in_rows(self, upper: dict[tuple[str, str], Expr]) -> dict[str, dict[str, str]]:
        names = self.problem.parameters
        return {
            a: {b: readable(upper.get((a, b), upper.get((b, a)))) for b in names} for a in names
        }

    def __repr__(self) -> str:
        return f"<Derivation of {to_text(self.problem.written.goal):.80}>"
