"""Fit formulas and tables to a line: break sums, name long parts, and summarise what is huge."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ...symbolic.grammar import is_comparison
from ...symbolic.printing import Binding, as_divisor, without_sign
from ...symbolic.tree import (
    Call,
    Entry,
    Plus,
    Power,
    Times,
    is_call,
    rewrite,
    size,
    substitute,
    walk,
)
from ..document import Line, Text, equation
from ..marks import DOTS, Mark
from .base import Notation

_MOST_TERMS = 30  # of one sum or product; a longer one shows only its ends
_MOST_PARTS = 30  # defined below one set of equations
_NEVER_FITS = 300  # nodes; sparing the attempt matters, as shared parts can be vast written out


class Row(NamedTuple):
    """One printed line of equations, which align where `right` begins."""

    left: str
    right: str
    note: Text = ()
    continues: bool = False


class Layout:
    """Lays out one document, in which a part keeps the name that it was first given."""

    def __init__(self, notation: Notation, room: float, taken: Collection[str]) -> None:
        self.notation, self.room = notation, room
        letter = next((c for c in "uvwqz" if not any(name[:1] == c for name in taken)), "part")
        self._unused = (sp.Symbol(f"{letter}{k}") for k in count(1) if f"{letter}{k}" not in taken)
        self._names: dict[Expr, Expr] = {}
        self._undefined: list[Expr] = []
        self._indent = notation.width(notation.relation(":=") + " + ")

    def rows(self, lines: list[Line]) -> list[Row]:
        lefts = [line.left for line in lines if self._is_short(line.left)]
        margin = max(self._width(left) for left in [sp.Symbol("u100"), *lefts])
        room = self.room - margin - self._indent
        rows = [row for line in lines for row in self._rows(line, room)]
        if self._undefined:
            rows.append(Row("", self.notation.words("where")))
        for _ in range(_MOST_PARTS):
            if self._undefined:
                part = self._undefined.pop(0)
                rows += self._rows(equation(self._names[part], part), room)
        if self._undefined:
            rows.append(Row("", self.notation.words("and so on; the JSON format has it in full")))
        while self._undefined:
            del self._names[self._undefined.pop()]
        return rows

    def _is_short(self, left: Expr | None) -> bool:
        return left is not None and self._fits(left, 0.42 * self.room)

    def _width(self, expr: Expr) -> float:
        return self.notation.width(self.notation(expr))

    def _fits(self, expr: Expr, room: float) -> bool:
        return size(expr) < _NEVER_FITS and self._width(expr) <= room

    def _rows(self, line: Line, room: float) -> list[Row]:
        short = self._is_short(line.left)
        links = line.links if short or line.left is None else [("", line.left), *line.links]
        rows: list[Row] = []
        for relation, expr in links:
            chunks = list(self._chunks(self.notation.relation(relation), expr, room))
            for place, chunk in enumerate(chunks):
                longer = f"{rows[-1].right} {chunk}" if rows and (place or not chunks[1:]) else ""
                if longer and self.notation.width(longer) <= room:
                    rows[-1] = rows[-1]._replace(right=longer)
                else:
                    rows.append(Row("", chunk.lstrip(), continues=place > 0))
        rows[0] = rows[0]._replace(left=self.notation(line.left) if short else "")
        note = self.notation.note_scale * self.notation.width(self.notation.text(line.note))
        if line.note and self.notation.width(rows[-1].right) + note > room:
            rows.append(Row("", ""))
        return [*rows[:-1], rows[-1]._replace(note=line.note)]

    def _chunks(self, sign: str, expr: Expr, room: float) -> Iterator[str]:
        """The pieces between which a line may break, each with the sign before it."""
        expr = rewrite(expr, _abridged)
        whole = self._fits(expr, room) or not isinstance(expr, Plus)
        first, *others = [expr] if whole else expr.args
        yield f"{sign} {self.notation(self._shortened(first, room))}"
        for term in others:
            term = self._shortened(term, room)
            rest = without_sign(term)
            text = self.notation.at_least(term if rest is None else rest, Binding.PRODUCT)
            yield f"{'+' if rest is None else '-'} {text}"

    def _shortened(self, expr: Expr, room: float) -> Expr:
        while not self._fits(expr, room):
            if (part := self._part_to_name(expr)) is not None:
                expr = substitute(expr, {part: self._name(part)})
            elif chains := [node for node in walk([expr]) if _regroups(node)]:
                chain = max(chains, key=size)
                half = len(chain.args) // 2
                rest = self._name(chain.func(*chain.args[half:]))
                expr = substitute(expr, {chain: chain.func(*chain.args[:half], rest)})
            else:
                break
        return expr

    def _part_to_name(self, expr: Expr) -> Expr | None:
        """A part that has a name already, or else is repeated, or else fills brackets."""
        nodes = list(walk([expr], lambda node: isinstance(node, Entry)))
        uses = Counter(arg for node in nodes for arg in node.args)
        enclosed = {arg for node in nodes if isinstance(node, Call | Power) for arg in node.args}

        def merit(part: Expr) -> tuple[bool, ...]:
            worthwhile = size(part) > 6
            bracketed = isinstance(part, Plus) or part in enclosed
            return part in self._names, worthwhile, uses[part] > 1, bracketed

        parts = [node for node in nodes[:-1] if _can_be_named(node)]
        return max(parts, key=lambda part: (merit(part), size(part)), default=None)

    def _name(self, part: Expr) -> Expr:
        if part not in self._names:
            self._names[part] = next(self._unused)
            self._undefined.append(part)
        return self._names[part]


def _abridged(node: Expr) -> Expr:
    if len(node.args) <= _MOST_TERMS:
        return node
    return node.func(*node.args[:3], DOTS, *node.args[-2:])


def _can_be_named(node: Expr) -> bool:
    is_notation = isinstance(node, Entry | Mark) or is_comparison(node)
    return size(node) > 2 and not is_notation and as_divisor(node) is None


def _regroups(node: Expr) -> bool:
    return len(node.args) > 2 and (isinstance(node, Times) or is_call(node, "min", "max"))


def in_slices(widths: list[float], room: float) -> Iterator[list[int]]:
    """The columns of each slice of a table too wide for the line. All repeat the first."""
    columns = [0]
    for column in range(1, len(widths)):
        if columns[1:] and sum(widths[k] for k in [*columns, column]) > room:
            yield columns
            columns = [0]
        columns.append(column)
    yield columns
