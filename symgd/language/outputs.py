"""From the observed lines of a model to what is fitted: a residual for each output."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from ..predictors.states import RUN
from ..symbolic.algebra import add, multiply
from ..symbolic.calculus import differentiate
from ..symbolic.complex import is_complex, lowered, parts_of, refuse_complex
from ..symbolic.predictor import observations_in
from ..symbolic.printing import brief
from ..symbolic.problem import ComplexPart, Model, by_output, line_name
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    Call,
    Power,
    Times,
    difference,
    drawn_from,
    leaves,
    names,
)
from .drawn import drawn_model, refuse_misplaced_options
from .losses import read_loss
from .weighing import Weighing


class Output(NamedTuple):
    """One real quantity that is measured, and what the model gives for it."""

    line: Expr  # as written; the outputs of one line have one noise level
    name: str
    left: Expr
    right: Expr
    complex: ComplexPart | None = None


def outputs_of(
    line: Expr, left: Expr, right: Expr, complex_columns: Collection[str]
) -> list[Output]:
    """Those of an observed line, whose sides are given with the definitions written out."""
    side, name = line.args[0], line_name(line)
    kinds = [is_complex(part, complex_columns) for part in (left, right)]
    if not any(kinds):
        return [Output(line, name, left, right)]
    if not kinds[0]:
        raise InputError(
            f"{brief(side)} is real, and the right side of its line is complex. Put abs(...), "
            "re(...), im(...) or arg(...) around that, or both parts of the measurement on the "
            "left, as in Zre + 1j*Zim = ..."
        )
    if not kinds[1]:
        raise InputError(
            f"{brief(side)} is complex, and the right side of its line is real. Write the "
            f"imaginary unit as 1j, or fit a part, as in re({brief(side)}) = ..."
        )
    found = []
    pairs = parts_of(left, complex_columns), parts_of(right, complex_columns)
    for part, measured, modelled in zip(("re", "im"), *pairs, strict=True):
        own = measured.name if measured.is_Symbol else f"{part}({name})"
        found.append(Output(line, own, measured, modelled, ComplexPart(part, left, right)))
    return found


@dataclass(frozen=True)
class Modeller:
    outputs: Sequence[Output]
    parameters: Sequence[str]
    columns: Collection[str]
    defined: Collection[str]
    weighing: Weighing
    complex_columns: Collection[str] = ()

    def model(self) -> Model:
        refuse_misplaced_options(self._lines, self.weighing)
        parts = list(map(self._single, self.outputs))
        return _stacked(parts) if parts[1:] else parts[0]

    @cached_property
    def _lines(self) -> list[Expr]:
        return list(dict.fromkeys(output.line for output in self.outputs))

    @cached_property
    def _sigmas(self) -> dict[Expr, Expr]:
        """The stated uncertainty of each line."""
        stated = self.weighing.sigmas(self.columns, self.parameters)
        for key, sigma in stated.items():
            refuse_complex(sigma, "sigma", sigma, self.complex_columns)
            stated[key] = lowered(sigma, self.complex_columns)
        if not stated or None in stated:
            return dict.fromkeys(self._lines, stated[None]) if stated else {}
        found: dict[Expr, Expr] = {}
        known = [output.name for output in self.outputs]
        for key, sigma in stated.items():
            lines = {o.line for o in self.outputs if key in (o.name, *names(o.line.args[0]))}
            if len(lines) != 1 or lines & found.keys():
                raise InputError(
                    f"sigma names {key}, and must name each of the outputs once: "
                    f"{', '.join(known)}.{did_you_mean(str(key), known) * (not lines)}"
                )
            found[lines.pop()] = sigma
        for line in (line for line in self._lines if line not in found):
            raise InputError(
                f"sigma lacks {brief(line.args[0])}. Give one for each output, or none to have "
                "their noise levels estimated."
            )
        return found

    @cached_property
    def _uncertain(self) -> tuple[tuple[str, str], ...]:
        inputs = self._inputs(*(output.right for output in self.outputs))
        for name, errors in self.weighing.x_sigma:
            if name not in inputs and (name is not None or len(inputs) != 1):
                raise InputError(
                    f"x_sigma must say which of the model's columns ({', '.join(inputs)}) has the "
                    f"errors {errors}, as in x={errors}."
                )
        return tuple((name or inputs[0], errors) for name, errors in self.weighing.x_sigma)

    def _columns(self, *exprs: Expr) -> tuple[str, ...]:
        return tuple(name for name in names(*exprs) if name not in (*self.parameters, RUN.name))

    def _inputs(self, *rights: Expr) -> tuple[str, ...]:
        """An observation that only chooses among the roots of an implicit line is none."""
        guides = observations_in(rights)
        return tuple(name for name in self._columns(*rights) if sp.Symbol(name) not in guides)

    def _unused(self, wish: str) -> str:
        taken = {*self.parameters, *self.columns, *self.defined}
        return next(n for n in (wish + "_" * k for k in range(len(taken) + 1)) if n not in taken)

    def _level(self, line: Expr) -> sp.Symbol:
        side = line.args[0]
        is_plain = side.is_Symbol and side.name.isalnum()
        return sp.Symbol(self._unused(f"σ_{side if is_plain else self._lines.index(line) + 1}"))

    def _single(self, output: Output) -> Model:
        line, name, left, right, whole = output
        if (drawn := drawn_from(right)) is not None:
            return drawn_model(line, name, left, drawn, self.parameters, self.weighing)
        moving = {leaf for leaf in leaves(right) if names(leaf)[0] in self.parameters}
        loss, signal, prediction = read_loss(self.weighing.loss, right, moving)
        if whole and not loss.of_residual:
            raise InputError(
                f"The {loss.name} loss takes real values, and {name} is part of a complex one."
            )
        sigma, uncertain = self._sigmas.get(line), self._uncertain
        is_weighted = sigma is not None or bool(uncertain)
        if is_weighted and not loss.of_residual:
            raise InputError(
                f"sigma and x_sigma weigh residuals, so they cannot go with {loss.name}."
            )
        has_level = len(self._lines) > 1 and loss.of_residual and not is_weighted
        level = self._level(line) if has_level else None
        spreads = [given for given in (sigma, level) if given is not None]
        spreads += [
            multiply(differentiate(right, sp.Symbol(x)), sp.Symbol(dx)) for x, dx in uncertain
        ]
        residual, spread = difference(left, right), spreads[0] if spreads else ONE
        if uncertain:
            # The effective variance: an error in x counts as much as the slope makes of it.
            spread = Call("sqrt", add(*(Power(part, TWO) for part in spreads)))
        if spread is not ONE:
            residual = Times(residual, Power(spread, MINUS_ONE))
        return Model(
            left,
            right,
            tuple(column for column in self._columns(residual) if sp.Symbol(column) != level),
            loss,
            residual,
            spread,
            residual if loss.of_residual else signal,
            prediction,
            self._inputs(right),
            sigma,
            uncertain,
            scale_name=self._unused("δ"),
            line=line,
            name=name,
            level=level,
            complex=whole,
        )


def _stacked(parts: Sequence[Model]) -> Model:
    first = parts[0]
    if any(part.loss != first.loss for part in parts):
        raise InputError(
            f"Under the {first.loss.name} loss, all outputs need the same form. "
            "Write each line with its distribution, as in y ~ poisson(a*x)."
        )
    formulas = ("left", "right", "residual", "spread", "signal", "prediction")
    return replace(
        first,
        **{name: by_output([getattr(part, name) for part in parts]) for name in formulas},
        columns=tuple(dict.fromkeys(name for part in parts for name in part.columns)),
        inputs=tuple(dict.fromkeys(name for part in parts for name in part.inputs)),
        name="",
        level=None,
        complex=None,
        distribution=None,
        outputs=tuple(parts),
    )
