"""The result of one run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, wraps
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Array, Expr

from ..analysis.advice import Advice, advise
from ..analysis.entries import Family, families_of, on_bounds
from ..analysis.history import History
from ..analysis.messages import message
from ..analysis.remarks import remarks
from ..arrays import Floats, Indices, Mask
from ..compile.compiled import Compiled
from ..diagnose.verdict import Cause, Diagnosis, Verdict
from ..language.writing import readable
from ..proof.certificate import Certificate
from ..run.options import Options
from ..run.plans import Plan
from ..run.running import minima_met
from ..search.best import Outcome
from ..solve.constraints import Linearization
from ..solve.methods.fixed_rate import FixedRate
from ..solve.objective import Order
from ..solve.path import Path
from ..symbolic.convert import from_sympy, to_sympy
from ..symbolic.problem import Problem
from .reportable import Reportable

if TYPE_CHECKING:
    from ..exact.optimum import ExactOptimum
    from .local import LocalOptimum


def quietly[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    """Overflow and undefined values are expected, and are handled where they arise."""

    @wraps(method)
    def quiet(*args: P.args, **keywords: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return method(*args, **keywords)

    return quiet


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: lists for arrays, and None for what is not finite."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, bool | int) else str(value)


class Formulas:
    """The derived formulas of a problem, as ordinary SymPy expressions."""

    problem: Problem

    @cached_property
    def cost_formula(self) -> Expr:
        return to_sympy(self.problem.cost)

    @cached_property
    def gradient(self) -> dict[str, Expr]:
        return {name: to_sympy(partial) for name, partial in self.problem.gradient.items()}

    def _formula_fields(self) -> dict[str, Any]:
        written = self.problem.written
        return {
            "formula": readable(*written.lines if written.lines[1:] else [written.goal]),
            "cost_formula": readable(self.problem.cost),
            "gradient": {
                name: readable(partial) for name, partial in self.problem.gradient.items()
            },
        }


@dataclass(frozen=True)
class Minimum:
    params: dict[str, Any]
    cost: float


class Result(Formulas, Reportable):
    """The outcome of `minimize` or `maximize`. Print it for the report."""

    kind = "result"

    def __init__(
        self, compiled: Compiled, options: Options, plan: Plan, outcome: Outcome, evaluations: int
    ) -> None:
        self.compiled, self.options, self.plan, self.outcome = compiled, options, plan, outcome
        self.problem, self.evaluations = compiled.problem, evaluations
        local = outcome.solution
        self.point: Floats = local.point  # the free parameters as one vector
        self.diagnosis: Diagnosis = local.diagnosis
        self.cost: float = compiled.sign * local.cost + 0.0
        self.steps: int = local.steps

    @cached_property
    def params(self) -> dict[str, Any]:
        """Every parameter, the fixed ones last."""
        return self.compiled.variables.named(self.point)

    @cached_property
    @quietly
    def exact_optimum(self) -> ExactOptimum | None:
        from ..exact.optimum import exact_optimum  # on first use, to keep start-up short

        return exact_optimum(self.compiled, self.outcome.solution)

    @cached_property
    def exact(self) -> dict[str, Any] | None:
        """The optimum in SymPy numbers, if it has a short closed form that holds exactly."""
        if self.exact_optimum is None:
            return None
        forms, layout = self.exact_optimum.point, self.compiled.layout
        return {
            span.name: Array(forms[part], span.shape) if span.axes else forms[part.start]
            for span, part in zip(layout.spans, layout.slices.values(), strict=True)
        }

    @property
    def exact_cost(self) -> Expr | None:
        """The cost at `exact`, if that is short too."""
        return self.exact_optimum.cost if self.exact_optimum else None

    @property
    def verdict(self) -> Verdict:
        return self.diagnosis.verdict

    @property
    def success(self) -> bool:
        return self.verdict.success

    @property
    def method(self) -> str:
        return self.plan.name

    @cached_property
    @quietly
    def certificate(self) -> Certificate:
        if self.options.prove is False:
            return Certificate()
        from ..search.proving import certify  # on first use, to keep start-up short

        solution, is_asked = self.outcome.solution, bool(self.options.prove)
        return self.outcome.certificate or certify(self.compiled, solution, is_asked)

    @property
    def proven(self) -> bool:
        """Whether no feasible point is better by over a millionth of the cost, or 1e-9 near 0."""
        return self.certificate.is_proof

    @property
    def bound(self) -> float | None:
        """No feasible point is better than this. None if no such value is known."""
        bound = self.certificate.bound
        return self.compiled.sign * bound + 0.0 if math.isfinite(bound) else None

    @cached_property
    def message(self) -> str:
        return self._explained()

    @quietly
    def _explained(self) -> str:
        advice = self.advice if self.verdict is Verdict.DIVERGED else None
        # Whoever names a method wants to see it work, and hears of a proof only on request.
        is_quiet = self.plan.method is not None and not self.options.prove
        certificate = Certificate() if is_quiet else self.certificate
        text = message(self.compiled, self.outcome, certificate, self.plan.rate, advice)
        slow = self.diagnosis.cause is Cause.OUT_OF_STEPS and self.plan.rate
        sentences = [text, *([self.advice.text] if slow and self.advice else [])]
        if self.plan.method is not None:
            sentences[1:1] = remarks(self.compiled, self.outcome.solution, self.plan.method)
        return " ".join(sentences)

    @cached_property
    @quietly
    def history(self) -> History:
        return History.of(self._path(), self.compiled.layout, self.compiled.sign)

    def _path(self) -> Path:
        return self.outcome.solution.path

    @property
    def undetermined_places(self) -> Sequence[int]:
        return self.diagnosis.affected if self.verdict is Verdict.NOT_UNIQUE else ()

    @property
    def undetermined(self) -> list[str]:
        return [self.compiled.layout.labels[k] for k in self.undetermined_places]

    @cached_property
    @quietly
    def _forces(self) -> tuple[Floats, Floats]:
        """The multiplier of each constraint, and the slopes left for the bounds to hold."""
        solution, presolved = self.outcome.solution, self.compiled.presolved
        general, forces = (
            np.zeros(len(presolved.general) if presolved else 0),
            solution.end.gradient,
        )
        if solution.multipliers is not None:
            general = solution.multipliers[0]
            forces = forces + solution.end.constraints.transposed_times(solution.multipliers)
        if presolved is None:
            return general, forces[0]
        found = self._constraint_values
        return presolved.multipliers(general, forces[0], found.active[0], found.sparsity.equal)

    @cached_property
    @quietly
    def _constraint_values(self) -> Linearization:
        assert self.compiled.constraints is not None
        return self.compiled.constraints(self.point[None], Order.GRADIENT)

    @cached_property
    def families(self) -> list[Family]:
        return families_of(self.compiled)

    @cached_property
    def indices(self) -> list[dict[str, Indices]]:
        """For each constraint, the value of each index at every entry of its `multipliers`."""
        return [
            {name: values.reshape(family.shape) for name, values in family.indices.items()}
            for family in self.families
        ]

    @cached_property
    @quietly
    def multipliers(self) -> list[Any]:
        """For each constraint, how fast the best cost changes as its right side rises."""
        if not self.families:
            return []
        # The solver may end just inside a constraint, with a trace of a multiplier left.
        rates = np.where(self._constraint_values.active[0], self.compiled.sign * self._forces[0], 0)
        return self._signed(-rates + (0.0 if self.success else np.nan))

    @cached_property
    def gaps(self) -> list[Any]:
        """For each constraint, its left side less its right side."""
        return self._signed(self._constraint_values.values[0]) if self.families else []

    def _signed(self, rows: Floats) -> list[Any]:
        """By constraint. The solver turns each >= round, which is undone here."""
        signs = (-1 if family.constraint.relation == ">=" else 1 for family in self.families)
        return [sign * f.part(rows) + 0.0 for sign, f in zip(signs, self.families, strict=True)]

    @cached_property
    @quietly
    def violations(self) -> Floats:
        """By how much each member of each constraint is missed, as one vector."""
        return self._constraint_values.violation[0] if self.families else np.zeros(0)

    @cached_property
    @quietly
    def active(self) -> list[Any]:
        """For each constraint, whether the point lies on it."""
        on = self._constraint_values.active[0] if self.families else np.zeros(0)
        return [family.part(on) for family in self.families]

    @cached_property
    def on_bounds(self) -> Mask:
        """Which places of `point` lie on a bound."""
        return on_bounds(self.compiled, self.point)

    @cached_property
    def bound_multipliers(self) -> Floats:
        """Those of `active_bounds` as one vector, like `point`, with 0 where no bound holds."""
        slopes = self.compiled.sign * self._forces[1] + 0.0
        return np.where(self.on_bounds, slopes, 0.0)

    @cached_property
    def active_bounds(self) -> dict[str, float]:
        """For each parameter on a bound, how fast the best cost changes as that bound rises."""
        edge = np.flatnonzero(self.on_bounds)
        return {self.compiled.layout.labels[k]: float(self.bound_multipliers[k]) for k in edge}

    @cached_property
    @quietly
    def minima_met(self) -> list[tuple[Floats, float]]:
        """`minima` as the solver has them: vectors, and costs to be minimised."""
        return minima_met(self.compiled, self.options, self.outcome)

    @cached_property
    def minima(self) -> list[Minimum]:
        """The distinct optima that a search met, the best first."""
        layout, sign = self.compiled.layout, self.compiled.sign
        return [Minimum(layout.named(point), sign * cost + 0.0) for point, cost in self.minima_met]

    @cached_property
    @quietly
    def local_optima(self) -> list[LocalOptimum]:
        """Of a formula that is unbounded, the best first, with bounds that select each."""
        if self.verdict is not Verdict.UNBOUNDED or self.problem.model:
            return []
        from .local import local_optima  # which few runs need

        return local_optima(self.compiled, self.options, self.point, self.minima_met)

    @cached_property
    @quietly
    def advice(self) -> Advice | None:
        """Which fixed rates suit this problem."""
        method = self.plan.method if isinstance(self.plan.method, FixedRate) else None
        return advise(self.compiled, self.outcome.solution, method, self.options.tol)

    @quietly
    def costs(self, points: Floats) -> Floats:
        """The cost at each row of an array of points."""
        return (
            self.compiled.sign
            * self.compiled.nlp.objective(np.asarray(points, float), Order.COST).cost
        )

    @quietly
    def value_of(self, expr: Expr) -> float:
        """A part of the problem, such as one side of a constraint, at the final point."""
        return float(self.compiled.formula_objective(expr)(self.point[None], Order.COST).cost[0])

    def to_dict(self) -> dict[str, Any]:
        return plain(self._fields() | {"history": [vars(step) for step in self.history.thinned()]})

    def _fields(self) -> dict[str, Any]:
        return {
            **self._formula_fields(),
            "notes": self.notes,
            "verdict": self.verdict.value,
            "success": self.success,
            "message": self.message,
            "params": self.params,
            "fixed": self.problem.fixed,
            "cost": self.cost,
            "exact": self.exact and {name: _typed(form) for name, form in self.exact.items()},
            "exact_cost": None if self.exact_cost is None else _typed(self.exact_cost),
            "proven": self.proven,
            "bound": self.bound,
            "method": self.method,
            "steps": self.steps,
            "evaluations": self.evaluations,
            "undetermined": self.undetermined,
            "constraints": [str(constraint) for constraint in self.problem.constraints],
            "active": self.active,
            "multipliers": self.multipliers,
            "gaps": self.gaps,
            "indices": self.indices,
            "active_bounds": self.active_bounds,
            "minima": [vars(minimum) for minimum in self.minima],
            "local_optima": [
                vars(each) | {"exact": each.exact and {k: _typed(v) for k, v in each.exact.items()}}
                for each in self.local_optima
            ],
            "advice": asdict(self.advice) if self.plan.rate and self.advice else None,
        }

    @property
    def notes(self) -> list[str]:
        """Sentences on how the input was read."""
        return list(self.problem.notes)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is large and follows from the rest."""
        return {k: v for k, v in vars(self).items() if k not in ("history", "_constraint_values")}

    def __repr__(self) -> str:
        named = islice(self.params.items(), 8)
        shown = ", ".join(f"{name}={_briefly(np.asarray(value))}" for name, value in named)
        return f"<{type(self).__name__} {self.verdict}: {shown}; cost={self.cost:.8g}>"


def _typed(form: Any) -> Any:
    """An exact number in the formula language, and an array of them as lists."""
    return [*map(_typed, form)] if isinstance(form, Array) else readable(from_sympy(form))


def _briefly(values: Floats) -> str:
    if values.ndim > 1:
        return f"[{' × '.join(map(str, values.shape))} values]"
    return np.array2string(values, threshold=6, precision=8, max_line_width=200)
