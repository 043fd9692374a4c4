"""A derivation as a program: its value, gradient and Hessian, in loops that any language has.

A long sum is a loop. Each derivative is a list of shares, "inside these loops,
add this to that place", which the chain rule gives for sums at any depth.
"""

import keyword
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from math import prod
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..compile.fit import Fit
from ..compile.kernel import NumPyPrinter, common_parts
from ..compile.layout import Span, layout_of
from ..compile.numbering import spanned
from ..compile.stand_ins import name_of
from ..compile.variables import numbering_of
from ..errors import InputError
from ..predictors.states import system_in
from ..results import Derivation
from ..symbolic import limits
from ..symbolic.algebra import add, multiply, number
from ..symbolic.derived import differentiated
from ..symbolic.functions import FUNCTIONS, INTERNAL
from ..symbolic.overflow import at_risk, checked, extended
from ..symbolic.predictor import predicted_in
from ..symbolic.printing import brief, to_text
from ..symbolic.products import matrix_products
from ..symbolic.rewrites import guarded, may_be_undefined
from ..symbolic.series import with_limits
from ..symbolic.structure import Range, tidied
from ..symbolic.tree import (
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Sum,
    Times,
    is_call,
    substitute,
    variables,
    walk,
)

_TAKEN = """
    p g h row rows cost value gradient hessian range round zeros asarray float64 errstate
    auto case char const default do double enum extern float goto inline int long register restrict
    short signed sizeof static struct switch typedef union unsigned void volatile asm bool true
    false typeof alignas alignof constexpr nullptr linux unix pow lround I isnan
"""
_TEMPLATES = " ".join(f"{f.numpy} {f.c}" for f in (FUNCTIONS | INTERNAL).values())
# Names that a user's name must not hide, in either language.
_RESERVED = {*keyword.kwlist, *re.findall(r"\w+", _TAKEN + _TEMPLATES)}


class Share(NamedTuple):
    loops: tuple[Range, ...]
    by: tuple[Expr, ...]  # the variables of the derivative, which say where it is added
    amount: Expr


class Argument(NamedTuple):
    name: str
    kind: str  # "column", "matrix", "array", "vector" or "number"


class Language(NumPyPrinter):
    """How one language spells what a program needs. Templates are filled with `str.format`."""

    assignment: str  # name, value
    loop: str  # index, first, the one after the last
    loop_end: tuple[str, ...]
    addition: str  # target, amount
    row_addition: str  # the same, for a row's share of the mean over all rows
    cell: str  # column
    matrix_cell: str  # matrix, place in its row, length of its row
    hessian_cell: str  # row, column, length of a row
    as_real: str
    as_whole: str


class Program:
    def __init__(self, derivation: Derivation, language: Language) -> None:
        self.problem, self.language = derivation.problem, language
        if system_in(self.problem.formula):
            raise InputError(
                "Differential equations have no closed form to write as source code. Save the "
                "report as text or LaTeX, which has the equations of the sensitivities."
            )
        for node in predicted_in([self.problem.formula])[:1]:
            raise InputError(
                f"{brief(node)} has no closed form to write as source code. "
                "Save the report as text or LaTeX, which has its derivatives."
            )
        model, compiled, options = self.problem.model, derivation.compiled, derivation.options
        known = {name: v for name, v in options.fixed.items() if name not in self.problem.vectors}
        if model and model.loss.tuning and (isinstance(compiled, Fit) or options.loss_scale):
            known[model.scale_name] = getattr(compiled, "scales", [options.loss_scale])[0]
        levels = [level.name for level in model.levels] if model else []
        if isinstance(compiled, Fit):
            known |= zip(levels, compiled.levels[0], strict=True)
        numbers = {sp.Symbol(name): number(value) for name, value in known.items()}
        term = substitute(self.problem.real_term, numbers)
        if predicted_in([term]):
            raise InputError(
                "The formula holds an integral, a root or the tail of a distribution that has no "
                "closed form, so it cannot be written as source code. Save the report as text or "
                "LaTeX."
            )
        if model and model.outputs:
            term = Times(sp.Rational(1, len(model.outputs)), term)
        self._widths = compiled.dataset.widths if isinstance(compiled, Fit) else {}
        if model and not self._widths and matrix_products(term, model.columns):
            raise InputError("Source for dot(w, x) needs the width of x. Give derive the data.")
        self._columns = model.columns if model else ()
        scale = [model.scale_name] if model and model.loss.tuning else []
        held = [
            name
            for name in (*self.problem.data, *self.problem.fixed, *scale, *levels)
            if name not in known
        ]
        numbering = numbering_of(self.problem, options.fixed, options.data)
        self.layout = layout_of(self.problem.parameters, numbering)
        self._held = layout_of([*held, *self._widths], numbering)
        self.cost = with_limits(term)
        branches = (arg for node in walk([term]) if is_call(node, "where") for arg in node.args)
        self._in_branches = {name_of(n) for n in walk(branches) if isinstance(n, Indexed)}
        # Whether the derivatives have to look at the value, to be undefined where it is.
        self.has_domain = may_be_undefined(term)
        given = [*self._columns, *held]
        self._names = {
            name: _identifier(name) or f"v{k}"
            for k, name in enumerate([*self.problem.parameters, *given])
        }
        self.arguments = [Argument(self._names[name], self._kind(name)) for name in given]
        self._wants_hessian = options.hessian

    def _kind(self, name: str) -> str:
        if name in self._columns:
            return "matrix" if name in self._widths else "column"
        return ("number", "vector", "array")[min(len(self._held.by_name[name].axes), 2)]

    def comments(self) -> list[str]:
        """What the program is of. They are ASCII on one line each, and can close no comment."""
        written = self.problem.written
        formula = written.inlined(written.goal) if written.holds_complex else self.problem.formula
        lines = [
            "The value and derivatives, by symgd, of",
            "",
            f"    {brief(formula, 400)}",
            "",
        ]
        if model := self.problem.model:
            lines.append(f"The value is the mean of the loss ({model.loss.name}) over the rows.")
            lines += ["Each row needs a value for every output."] * bool(model.outputs)
        parts = [(span, self.layout.slices[span.name]) for span in self.layout.spans]
        places = [
            f"p[{part.start}] is {span.name}"
            if not span.axes
            else f"p[{part.start}] to p[{part.stop - 1}] are {_described(span)}"
            for span, part in parts
        ]
        lines += [f"{place}." for place in places[:20]] + ["And so on."] * bool(places[20:])
        for name, spelt in self._names.items():
            if name not in self.problem.parameters:
                span = Span(name) if name in self._columns else self._held.by_name[name]
                lines.append(f"{spelt} is the {self._kind(name)} {_described(span)}.")
        safe = (line.encode("unicode_escape").decode() for line in lines)
        return [re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line) for line in safe]

    def bodies(self) -> dict[str, tuple[list[str], list[str]]]:
        """For each function, the lines that name its parameters and those that do the work."""
        shares = {"value": [Share((), (), self.cost)]}
        shares["gradient"] = list(self._differentiated(shares["value"]))
        if len(self.problem.parameters) <= limits.PRINTED_HESSIAN:
            with suppress(*() if self._wants_hessian else (InputError,)):  # it may swell too far
                shares["hessian"] = list(self._differentiated(shares["gradient"]))
        return {
            name: (self._unpacked(found), list(self._block(found, 0, {}, count())))
            for name, found in shares.items()
        }

    def _differentiated(self, shares: list[Share]) -> Iterator[Share]:
        for loops, by, amount in shares:
            totals = {t: sp.Symbol(f"`sum{k}") for k, t in enumerate(_outer_sums([amount]))}
            flat, back = substitute(amount, totals), {blank: t for t, blank in totals.items()}
            moving = (v for v in variables(flat) if v in back or name_of(v) in self.layout.slices)
            for variable, slope in differentiated(flat, tuple(moving)).first.items():
                slope = substitute(slope, back) if back else slope
                if slope is not ZERO and variable not in back:
                    yield Share(loops, (*by, variable), slope)
                elif slope is not ZERO:
                    loop, term = _opened(back[variable], len(loops))
                    for inner in self._differentiated([Share((*loops, loop), by, term)]):
                        yield inner._replace(amount=multiply(slope, inner.amount))

    def _unpacked(self, shares: list[Share]) -> list[str]:
        used = set(walk(share.amount for share in shares))
        return [
            self.language.assignment.format(self._names[name], f"p[{part.start}]")
            for name, part in self.layout.slices.items()
            if name not in self.problem.vectors and sp.Symbol(name) in used
        ]

    def _block(
        self,
        shares: list[Share],
        depth: int,
        sums: dict[Expr, Expr],
        ids: Iterator[int],
        into: str = "",
    ) -> Iterator[str]:
        """The statements inside `depth` loops. A sum is worked out as early as it can be."""
        sums, language = dict(sums), self.language
        for total in _outer_sums([share.amount for share in shares]):
            if total not in sums and all(_depth(node) < depth for node in walk([total])):
                name = f"s{next(ids)}"
                loop, term = _opened(total, depth)
                yield language.assignment.format(name, "0.0")
                yield from self._loop(
                    loop, self._block([Share((), (), term)], depth + 1, sums, ids, name)
                )
                sums[total] = sp.Symbol(f"`={name}")
        own = [share for share in shares if not share.loops[depth:]]
        amounts = [self._in_source(share.amount, sums) for share in own]
        amounts = _careful(
            amounts, self._in_source(self.cost, sums) if any(s.by for s in own) else None
        )
        parts, amounts = common_parts(amounts)
        yield from (language.assignment.format(name, language(part)) for name, part in parts)
        addition = language.row_addition if self.problem.model and not into else language.addition
        for share, amount in zip(own, amounts, strict=True):
            yield addition.format(into or self._target(share.by), language(amount))
        for loop in dict.fromkeys(share.loops[depth] for share in shares if share.loops[depth:]):
            inside = [share for share in shares if share.loops[depth : depth + 1] == (loop,)]
            yield from self._loop(loop, self._block(inside, depth + 1, sums, ids))

    def _loop(self, loop: Range, body: Iterator[str]) -> Iterator[str]:
        index, first, last = loop
        yield self.language.loop.format(*map(self._whole, (index, first, add(last, ONE))))
        yield from (f"    {line}" for line in body)
        yield from self.language.loop_end

    def _target(self, by: tuple[Expr, ...]) -> str:
        places = [self._place(variable) for variable in by]
        if len(places) == 2:
            row = f"({places[0]})" if " " in places[0] else places[0]
            return self.language.hessian_cell.format(row, places[1], self.layout.size)
        return f"g[{places[0]}]" if places else "cost"

    def _place(self, variable: Expr) -> str:
        """In p for a parameter, and otherwise in its own array."""
        name = name_of(variable)
        start = self.layout.slices[name].start if name in self.layout.slices else 0
        if not isinstance(variable, Indexed):
            return str(start)
        span, terms = self.layout.by_name.get(name) or self._held.by_name[name], []
        for k, (index, axis) in enumerate(zip(variable.args[1:], span.axes, strict=True)):
            stride = prod(span.shape[k + 1 :])
            if name in self._in_branches:  # one that is not taken may index beyond the array
                index = Call("min", index, sp.Integer(axis[-1]))
                index = Call("max", index, sp.Integer(axis[0]))
            terms.append(multiply(sp.Integer(stride), index))
            start -= stride * axis.start
        return self._whole(add(*terms, sp.Integer(start)))

    def _whole(self, index: Expr) -> str:
        index = tidied(index)
        text = to_text(index).replace("`i", "i").replace("`", "")
        is_whole = re.fullmatch(r"[i0-9 +*()-]+", text)
        return (
            text
            if is_whole
            else self.language.as_whole.format(self.language(self._in_source(index, {})))
        )

    def _in_source(self, expr: Expr, sums: dict[Expr, Expr]) -> Expr:
        """The same formula, each of its variables a symbol that is named by its source text."""
        expr = substitute(expr, {t: sums.get(t, sp.Symbol("`=")) for t in _outer_sums([expr])})
        return substitute(expr, {v: sp.Symbol(self._reference(v)) for v in variables(expr)})

    def _reference(self, variable: Expr) -> str:
        name, language = name_of(variable), self.language
        if name.startswith("`="):
            return name[2:]
        if _depth(variable) >= 0:
            return language.as_real.format(name[1:])
        spelt = self._names[name]
        if not isinstance(variable, Indexed):
            return language.cell.format(spelt) if name in self._columns else spelt
        if name in self._widths:
            return language.matrix_cell.format(spelt, self._place(variable), self._widths[name])
        return f"{'p' if name in self.layout.slices else spelt}[{self._place(variable)}]"


def _described(span: Span) -> str:
    if span.axes[1:]:
        return f"{spanned(span.name, span.axes)}, row by row"
    return f"{span.name} from index {span.axes[0].start}" if span.axes else span.name


def _careful(amounts: list[Expr], value: Expr | None) -> list[Expr]:
    """As in a careful kernel. The amounts are values, or else the derivatives of `value`."""
    front = [] if value is None else [value]
    exprs, values = [*front, *amounts], len(front or amounts)
    plain = guarded(exprs, values)[len(front) :]
    if not (risky := at_risk(Plus(ONE, *amounts))):
        return plain
    wide = guarded(extended(exprs), values)[len(front) :]
    lost = [Call("!=", check, check) for check in (checked(Times(ZERO, a), risky) for a in plain)]
    return [Call("where", *choice) for choice in zip(lost, wide, plain, strict=True)]


def _identifier(name: str) -> str | None:
    """The name itself where it is safe. Those in capitals could be macros of C."""
    if not re.fullmatch(r"[a-zA-Z][a-z0-9]*(_[a-z0-9]{1,4})?", name):
        return None
    return f"{name}_" if name in _RESERVED or re.fullmatch("[istv][0-9]+", name) else name


def _outer_sums(exprs: list[Expr]) -> list[Expr]:
    return [n for n in walk(exprs, lambda node: isinstance(node, Sum)) if isinstance(n, Sum)]


def _opened(total: Expr, depth: int) -> tuple[Range, Expr]:
    """The loop of a sum and its term. The index is named for its depth, so that none is hidden."""
    term, index, first, last = total.args
    own = sp.Symbol(f"`i{depth}")  # no typed name holds a backtick
    return (own, first, last), substitute(term, {index: own})


def _depth(node: Expr) -> int:
    """Of the loop that this is the index of, or -1."""
    return int(node.name[2:]) if node.is_Symbol and node.name.startswith("`i") else -1
