"""The first steps of a run in numbers, as they would be worked by hand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from ...analysis.replay import Taken, replayed
from ...arrays import Floats
from ...compile.minibatches import MiniBatches
from ...results import Result
from ...run.schedules import COUNT, Schedule
from ...solve.loop import Method
from ...solve.methods.exact_search import ExactSearch
from ...solve.methods.fixed_rate import FixedRate
from ...solve.methods.line_search import Conjugate, LineSearch, Steepest
from ...solve.methods.newton import PureNewton
from ...solve.tolerances import DUST
from ...symbolic.algebra import add, multiply, power
from ...symbolic.tree import Applied, Plus, size, substitute
from ..digits import numeral
from ..document import Block, Equations, Line, Text, equation, paragraph
from ..marks import DOTS, Mark
from ..notation.matrices import Matrix
from .rules import Letters, RuleOnSymbols, downhill
from .subject import Subject
from .written import Written

_STEPS = ("first", "second", "third")
_EACH = 4  # variables, up to which each gets its own lines
_ACROSS, _IN_MATRIX = (
    2,
    3,
)  # variables, up to which a vector stands in a line, and a matrix is shown
_SHORT = 40  # nodes of a formula that is written again with numbers in it
_FIGURES = 7


def worked_steps(subject: Subject, run: Result, method: Method, label: Text) -> Iterator[Block]:
    worked = _Worked(subject, run, method)
    for count, name in enumerate(_STEPS[: len(worked.path.steps) - 1], 1):
        yield paragraph(f"The {name} step", *label, ":")
        yield Equations(list(worked.lines(count)))


class _Worked:
    def __init__(self, subject: Subject, run: Result, method: Method) -> None:
        self.subject, self.compiled, self.sign = subject, run.compiled, run.compiled.sign
        self.letters, self.places = Letters(subject), subject.places
        path = run.history.path.rows(slice(len(_STEPS) + 1))
        self.path = path.rows(np.flatnonzero(path.steps == np.arange(len(path.steps))))
        fit, rows = subject.fit, subject.options.batch_size or 0
        if fit and isinstance(method, FixedRate) and 0 < rows < fit.source.rows:
            method = replace(method, batches=MiniBatches(fit, rows, subject.options.seed))
        self.method, self.taken = method, replayed(run.compiled.nlp, method, self.path)

    def lines(self, count: int) -> Iterator[Line]:
        step = self.taken[count - 1] if count <= len(self.taken) else None
        if step and isinstance(self.method, FixedRate):
            yield from self._scheduled(self.method, step, count)
        match self.method:
            case _ if step is None:
                yield from self._moves(count)
            case PureNewton():
                yield from self._by_newton(step)
            case FixedRate():
                yield from self._by_rule(self.method, step, count)
            case LineSearch():
                yield from self._along_line(self.method, step)
            case _:
                yield from self._in_region(step, count)
        cost = self.path.costs[count]
        yield equation(self.subject.cost, _number(cost))

    @cached_property
    def _dust(self) -> tuple[Floats, float]:
        """What rounding leaves of a zero, in each variable and in a slope."""
        return DUST * abs(self.path.points).max(axis=0), DUST * abs(self.path.gradients[0]).max()

    def _point(self, values: Floats) -> Floats:
        return np.where(abs(values) > self._dust[0], values, 0.0)

    def _slopes(self, values: Floats) -> Floats:
        """The solver's, with the sign of the formula as it was typed."""
        return self.sign * np.where(abs(values) > self._dust[1], values, 0.0)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the formulas need only the values of a few variables."""
        problem = self.subject.problem
        is_numbers = not (problem.model or problem.ranks or problem.has_sums)
        return is_numbers and len(self.places) <= 2 * _EACH

    def _filled(self, formula: Expr, values: list[Expr]) -> list[Expr]:
        """The formula with these values written in, if it is short and needs nothing else."""
        if not self._is_plain or size(formula) > _SHORT or not formula.args:
            return []
        fixed = {sp.Symbol(name): numeral(value) for name, value in self.compiled.variables.numbers}
        known = fixed | dict(zip(self.places, values, strict=True))
        return [substitute(formula, known)] if set() < formula.leaves <= known.keys() else []

    def _slope_line(self, k: int, point: Floats, slope: float) -> Line:
        variable, filled = self.places[k], []
        if self._is_plain:
            values = [*map(_number, self._point(point))]
            filled = self._filled(self.subject.slope(variable.name), values)
        return equation(self.subject.partial(variable), *dict.fromkeys([*filled, _number(slope)]))

    def _gradient(self, step: Taken) -> Iterator[Line]:
        slopes = self._slopes(step.before.gradient[0])[:_EACH]
        return (self._slope_line(k, step.before.point[0], g) for k, g in enumerate(slopes))

    def _direction(
        self, rule: Written, way: Floats, step: Taken, sign: str = "="
    ) -> Iterator[Line]:
        is_held = self.compiled.nlp.box.blocks(step.before.point, -step.before.gradient).any()
        note = ["where no bound holds"] if is_held else []
        if len(way) <= _ACROSS:
            yield Line(self.letters.direction, [(sign, rule.expr), ("=", _vector(way))], note)
            return
        yield Line(self.letters.direction, [(sign, rule.expr)], note)
        column = [*map(_number, way[:_EACH]), *[DOTS] * (len(way) > _EACH)]
        yield equation(None, Matrix.of([[entry] for entry in column]))

    def _move(
        self, step: Taken, way: Floats, change: Callable[[Written], Written]
    ) -> Iterator[Line]:
        """A few variables move as one vector, and more one by one."""
        before, after = (self._point(at.point[0]) for at in (step.before, step.after))
        held = self.compiled.nlp.box.touches(step.after.point[0]) & (way != 0)
        parts = [(self.letters.point, slice(None))]
        if len(way) > _ACROSS:
            parts = [(place, slice(k, k + 1)) for k, place in enumerate(self.places[:_EACH])]
        for name, part in parts:
            moved = Plus(_vector(before[part]), change(Written(_vector(way[part]))).expr)
            if held[part].any():
                yield Line(name, [(":=", moved)], ["stopped at ", _vector(after[part])])
            else:
                yield Line(name, [(":=", moved), ("=", _vector(after[part]))])

    def _moves(self, count: int) -> Iterator[Line]:
        """Where the method's own numbers are not to be had."""
        before, after = map(self._point, self.path.points[count - 1 : count + 1])
        for place, start, end in zip(self.places[:_EACH], before, after, strict=False):
            moved = Plus(_number(start), _number(end - start))
            yield Line(place, [(":=", moved), ("=", _number(end))])

    def _scheduled(self, method: FixedRate, step: Taken, count: int) -> Iterator[Line]:
        if isinstance(rate := method.rates[0], Schedule):
            filled = substitute(rate.formula, {COUNT: sp.Integer(count)})
            letter = RuleOnSymbols(self.subject, method.rule, self.sign).letters["rate"]
            yield equation(letter, *dict.fromkeys([filled, _number(step.after.step_length[0])]))

    def _by_rule(self, method: FixedRate, step: Taken, count: int) -> Iterator[Line]:
        rule, box = RuleOnSymbols(self.subject, method.rule, self.sign), self.compiled.nlp.box
        before, after, rate = step.before.point[0], step.after.point[0], step.after.step_length[0]
        slopes, names = self._slopes(step.state["slope"][0]), method.rule.memory
        numeric = replace(method.rule, rate=self.sign * rate)
        settings = {rule.letters[k]: numeral(v) for k, v in rule.settings.items() if k != "rate"}
        settings |= {rule.letters["rate"]: _number(rate), rule.count: sp.Integer(count)}
        # The memories are worked out anew, since some change sign with the slope.
        memory = np.zeros((len(names), len(before)))
        for earlier, taken in enumerate(self.taken[: count - 1], 1):
            then = replace(numeric, rate=self.sign * taken.after.step_length[0])
            memory[:] = np.reshape(
                then.step(self.sign * taken.state["slope"][0], earlier, *memory)[1:], memory.shape
            )
        point, room = before.copy(), _EACH if names else 2 * _EACH
        for turn in method.turns[:room]:
            ahead, shown = numeric.ahead(*memory), range(len(before))[turn][:room]
            where = point if ahead is None else box.clip(point + ahead)
            yield from [self._slope_line(k, where, slopes[k]) for k in shown]
            for k in shown:
                variable = self.places[k]
                known = settings | dict(zip(rule.memory, map(_number, memory[:, k]), strict=True))
                known[variable] = _number(self._point(before)[k])
                known[self.subject.partial(variable)] = _number(slopes[k])
                change, *memory[:, k] = numeric.step(slopes[k], count, *memory[:, k])
                is_stopped = box.touches(after)[k] and before[k] + change != after[k]
                end = before[k] + change if is_stopped else self._point(after)[k]
                for line, value in zip(rule.lines(variable), [*memory[:, k], end], strict=True):
                    links = [(":=", substitute(line.links[0][1], known)), ("=", _number(value))]
                    note: Text = ["for ", variable] if len(before) > 1 else []
                    if line.left == variable:
                        note = ["stopped at ", _number(after[k])] if is_stopped else []
                    yield Line(line.left, links, note)
                    known[line.left] = _number(value)
            point[turn] = after[turn]

    def _hessian(self, step: Taken) -> Iterator[Line]:
        if len(self.places) <= _IN_MATRIX:
            hessian = self.sign * step.before.curvature.dense()[0]
            yield equation(self.letters.hessian, _matrix(hessian))

    def _by_newton(self, step: Taken) -> Iterator[Line]:
        letters, rate = self.letters, step.after.step_length[0]

        def at_rate(change: Written) -> Written:
            return change if rate == 1 else Written(_number(rate)) * change

        if not letters.is_single:
            way = self._point(-step.state["slope"][0])
            yield from (*self._gradient(step), *self._hessian(step))
            yield from self._direction(-letters.solved(letters.hessian), way, step)
            yield from self._move(step, way, at_rate)
            return
        curvature = _number(self.sign * step.before.curvature.diagonal()[0, 0])
        filled = []
        if self._is_plain:
            second = self.subject.second_partial(letters.point.name, letters.point.name)
            filled = self._filled(second, [_number(self._point(step.before.point[0])[0])])
        yield next(self._gradient(step))._replace(left=letters.primed[0])
        yield equation(letters.primed[1], *dict.fromkeys([*filled, curvature]))
        slopes = self._slopes(step.before.gradient[0])
        yield from self._move(step, slopes, lambda slope: -(at_rate(slope) / Written(curvature)))

    def _in_region(self, step: Taken, count: int) -> Iterator[Line]:
        letters, before = self.letters, step.before
        move, weights = (step.after.point - before.point)[0], step.state["scale"][0] ** 2
        left = -(before.gradient[0] + before.curvature.times(move[None])[0])
        damping = 0.0 if step.state["full"][0] else (move @ left) / (move**2 @ weights)
        # A step that a bound has cut, or that was stretched, solves no such equation.
        if abs(left - damping * weights * move).max() > 1e-6 * abs(before.gradient).max():
            yield from self._moves(count)
            return
        yield from (*self._gradient(step), *self._hessian(step))
        if not damping:
            yield equation(letters.damping.expr, sp.S.Zero)
        elif len(move) <= _IN_MATRIX:
            yield equation(letters.damping.expr, _matrix(np.diag(damping * weights)))
        yield from self._direction(
            -letters.solved(letters.damped(self.sign)), self._point(move), step
        )
        yield from self._move(step, self._point(move), lambda change: change)

    def _along_line(self, method: LineSearch, step: Taken) -> Iterator[Line]:
        letters, state, length = self.letters, step.state, _number(step.after.step_length[0])
        scale = method.direction.scale(state)[0]
        way = shown = _without_dust(-state["direction"][0] / scale)
        factor = Written(length)
        yield from self._gradient(step)
        if isinstance(method.direction, Steepest):
            factor, shown = downhill(factor, self.sign), self._slopes(step.before.gradient[0])
        elif isinstance(method.direction, Conjugate):
            yield from self._conjugate(step, way)
        else:
            if len(way) <= _IN_MATRIX:
                inverse = method.direction.apply(np.eye(len(way)), state) / scale
                yield equation(letters.inverse, _matrix(inverse))
            against = downhill(Written(letters.inverse), self.sign) * Written(letters.gradient)
            yield from self._direction(against, way, step)
        if isinstance(method, ExactSearch):
            yield from self._exactly(step, way)
        else:
            yield equation(letters.length, length, note=["by backtracking"])
        yield from self._move(step, shown, lambda vector: factor * vector)

    def _conjugate(self, step: Taken, way: Floats) -> Iterator[Line]:
        letters, state = self.letters, step.state
        last, share = state["last_gradient"][0], state["share"][0]
        slopes, earlier = letters.gradient, letters.direction
        if len(way) <= _ACROSS and share:
            slopes = _vector(self._slopes(step.before.gradient[0]))
            earlier = _vector(_without_dust(-state["last_heading"][0]))
        rule = downhill(Written(slopes), self.sign)
        if share:
            ratio = Written(_number(share * (last @ last))) / Written(_number(last @ last))
            rule += Written(_number(share)) * Written(earlier)
            yield equation(letters.share, ratio.expr, _number(share))
        else:
            yield equation(letters.share, sp.S.Zero, note=["to begin afresh"] * int(last.any()))
        yield from self._direction(rule, way, step, ":=")

    def _exactly(self, step: Taken, way: Floats) -> Iterator[Line]:
        letters, before, length = self.letters, step.before, step.after.step_length[0]
        alpha, along = letters.length, Applied(letters.along.name, letters.length)
        box = self.compiled.nlp.box
        if (box.touches(step.after.point[0]) & (way != 0)).any():
            yield equation(alpha, _number(length), note=["the best within the bounds"])
            return
        level = ["where ", Mark("prime", letters.along), " is 0"]
        if self.compiled.nlp.quadratic:
            slope = self.sign * (before.gradient[0] @ way)
            bend = -slope / (2 * length)
            terms = enumerate([self.sign * before.cost[0], slope, bend])
            yield equation(along, add(*(multiply(_number(c), power(alpha, n)) for n, c in terms)))
            ratio = Written(_number(abs(slope))) / Written(_number(abs(2 * bend)))
            yield equation(alpha, ratio.expr, _number(length), note=level)
            return
        if len(way) <= _EACH:
            pairs = zip(self._point(before.point[0]), way, strict=True)
            line = [add(_number(start), multiply(_number(slope), alpha)) for start, slope in pairs]
            if filled := self._filled(self.subject.problem.formula, line):
                yield equation(along, *filled)
        is_level = abs(step.after.gradient[0] @ way) <= 1e-6 * abs(before.gradient[0] @ way)
        yield equation(alpha, _number(length), note=level if is_level else [])


def _number(value: float) -> Expr:
    return numeral(value, _FIGURES)


def _vector(values: Floats) -> Expr:
    return Mark("tuple", *map(_number, values)) if len(values) > 1 else _number(values[0])


def _without_dust(values: Floats) -> Floats:
    return np.where(abs(values) > DUST * abs(values).max(), values, 0.0)


def _matrix(values: Floats) -> Expr:
    if len(values) == 1:
        return _number(values[0, 0])
    sizes = np.sqrt(abs(values.diagonal()))
    values = np.where(abs(values) > DUST * np.outer(sizes, sizes), values, 0.0)
    return Matrix.of([[numeral(value, _FIGURES - 1) for value in row] for row in values])
