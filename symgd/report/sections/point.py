"""The value, gradient and Hessian at one point."""

import math
from collections.abc import Iterator
from contextlib import suppress

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ...results.point import AtPoint, decimal, is_exact
from ...symbolic.tree import Call
from ..closed_forms import closed_form
from ..digits import numeral
from ..document import Block, Equations, Line, Section, excerpt, joined, paragraph
from .curvature import MOST_COLUMNS, symmetric
from .derivatives import left_out
from .subject import Subject

_IN_MATRIX = 6  # figures


def at_point(subject: Subject, found: AtPoint) -> Section:
    names = list(found.gradient)
    variables = dict(zip(names, subject.places or map(sp.Symbol, names), strict=True))
    given = list(found.point.items())
    place = joined([Call("=", variables.get(n, sp.Symbol(n)), _exact(v))] for n, v in given[:12])
    shown = [names[k] for k in excerpt(len(names), most=12, tail=1) if k is not None]
    lines = [_line(subject.cost, found.value)]
    lines += [_line(subject.partial(variables[name]), found.gradient[name]) for name in shown]
    if len(names) == 1:
        (name,) = names
        lines.append(_line(subject.partial(*[variables[name]] * 2), found.hessian[name, name]))
    blocks: list[Block] = [
        paragraph("With ", *place, ", …" * bool(given[12:]), ":"),
        Equations(lines),
    ]
    if 1 < len(names) <= MOST_COLUMNS:
        blocks.append(Equations(list(_matrices(subject, found, names))))
    elif names[1:] and found.hessian:
        blocks.append(paragraph("The JSON format has the Hessian."))
    blocks += left_out(len(shown), len(names), "partial derivatives")
    return Section("At the point", blocks + [paragraph(note) for note in found.notes])


def _exact(value: Expr) -> Expr:
    if is_exact(value):
        with suppress(InputError):  # it holds a function that formulas do not have
            return closed_form(value)
    return _rounded(value)


def _rounded(value: Expr, figures: int = 10) -> Expr:
    number = decimal(value)
    return _exact(value) if number is None else numeral(number, figures)


def _relation(value: Expr, figures: int = 10) -> str:
    """Of an exact value to its decimals."""
    number = decimal(value)
    is_whole = number is None or math.isnan(number) or value.is_Float
    return "=" if is_whole or value == sp.Rational(f"{number:.{figures}g}") else "≈"


def _line(left: Expr, value: Expr) -> Line:
    exact, rounded = _exact(value), _rounded(value)
    return Line(left, [("=", exact), *[(_relation(value), rounded)] * (rounded != exact)])


def _matrices(subject: Subject, found: AtPoint, names: list[str]) -> Iterator[Line]:
    entries = found.hessian
    rounded = symmetric(names, lambda a, b: _rounded(entries[a, b], _IN_MATRIX))
    exact = symmetric(names, lambda a, b: _exact(entries[a, b]))
    is_rounded = not any(map(is_exact, entries.values()))
    yield Line(subject.letter("H", "Q"), [("=", rounded if is_rounded else exact)])
    if rounded != exact and not is_rounded:
        is_whole = all(_relation(entry, _IN_MATRIX) == "=" for entry in entries.values())
        yield Line(None, [("=" if is_whole else "≈", rounded)])
