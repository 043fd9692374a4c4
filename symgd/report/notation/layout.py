"""Fit formulas and tables to a line: break sums, name long parts, and summarise what is huge."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ...symbolic.functions import is_comparison
from ...symbolic.printing import Binding, as_divisor, chain, sign_of, without_sign
from ...symbolic.tree import (
    Applied,
    Call,
    For,
    Indexed,
    Plus,
    Power,
    Slope,
    Times,
    family_of,
    fold,
    is_call,
    leaves,
    rewrite,
    size,
    substitute,
    walk,
)
from ..document import Line, Text, equation
from ..marks import DOTS, Mark
from .base import Notation
from .matrices import Labelled, Matrix

_MOST_TERMS = 30  # of one sum or product; a longer one shows only its ends
_MOST_PARTS = 30  # defined below one set of equations
_SMALL = 6  # nodes of a part that is hardly worth a name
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
        self._shown: set[Expr] = set()  # the symbols in the equations at hand
        self._indent = notation.width(notation.relation(":=") + " + ")

    def rows(self, lines: list[Line]) -> list[Row]:
        lefts = [line.left for line in lines if self._is_short(line.left)]
        margin = max(self._width(left) for left in [sp.Symbol("u100"), *lefts])
        room = self.room - margin - self._indent
        self._shown = set()
        rows = [row for line in lines for row in self._rows(line, room)]
        if used := {part: name for part, name in self._names.items() if name in self._shown}:
            # A name that one line needs stands on all, so that they can be compared.
            self._shown = set()
            rows = [row for line in lines for row in self._rows(_renamed(line, used), room)]
            rows += [Row("", self.notation.words("where")), *self._definitions(room)]
        return [part for row in rows for part in _unstacked(row)]

    def _definitions(self, room: float) -> Iterator[Row]:
        defined: set[Expr] = set()
        while parts := [p for p, name in self._names.items() if name in self._shown - defined]:
            if len(defined) == _MOST_PARTS:
                yield Row("", self.notation.words("and so on; the JSON format has it in full"))
                return
            defined.add(self._names[parts[0]])
            yield from self._rows(equation(self._names[parts[0]], parts[0]), room)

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
        self._shown.update(*(leaves(part) for part in line.note if not isinstance(part, str)))
        note = self.notation.note_scale * self.notation.width(self.notation.text(line.note))
        if line.note and self.notation.width(rows[-1].right) + note > room:
            rows.append(Row("", ""))
        return [*rows[:-1], rows[-1]._replace(note=line.note)]

    def _chunks(self, sign: str, expr: Expr, room: float) -> Iterator[str]:
        """The pieces between which a line may break, each with the sign before it."""
        expr = rewrite(expr, _abridged)
        if isinstance(expr, Matrix):
            yield f"{sign} {self.notation(self._narrowed(expr, room))}"
            return
        member, ranges = family_of(expr)
        if ranges and not self._fits(expr, room):
            yield from self._chunks(sign, member, room)
            clause = self.notation.clause(ranges)
            is_short = self.notation.width(" ".join(clause)) <= room
            yield from [" ".join(clause)] if is_short else clause
            return
        if is_comparison(expr) and not self._fits(expr, room):
            links = chain(expr)
            yield from self._chunks(sign, links[0].args[0], room)
            for link in links:
                yield from self._chunks(self.notation.relation(sign_of(link)), link.args[1], room)
            return
        whole = self._fits(expr, room) or not isinstance(expr, Plus)
        first, *others = [expr] if whole else expr.args
        yield f"{sign} {self.notation(self._shortened(first, room))}"
        for term in others:
            term = self._shortened(term, room)
            rest = without_sign(term)
            text = self.notation.at_least(term if rest is None else rest, Binding.PRODUCT)
            yield f"{'+' if rest is None else '-'} {text}"

    def _narrowed(self, matrix: Expr, room: float) -> Expr:
        """With labels for its entries, or names for the widest, as far as it takes to fit."""

        def extent(entry: Expr) -> float:
            return self._width(entry) if size(entry) < _NEVER_FITS else math.inf

        def fits() -> bool:
            return max(map(extent, matrix.args)) <= room and self._width(matrix) <= room

        if not fits():
            matrix = matrix.func(
                *(e.args[1] if isinstance(e, Labelled) else e for e in matrix.args)
            )
        while not fits() and (widest := max(matrix.args, key=extent)).args:
            name = self._name(widest)
            matrix = matrix.func(*(name if entry == widest else entry for entry in matrix.args))
        self._shown |= leaves(matrix)
        return matrix

    def _shortened(self, expr: Expr, room: float) -> Expr:
        while not self._fits(expr, room):
            part = self._part_to_name(expr)
            run = max(filter(_regroups, walk([expr])), key=lambda c: len(c.args), default=None)
            # Many small factors are better named together than one by one.
            if run is not None and (part is None or size(part) <= _SMALL < len(run.args)):
                half = len(run.args) // 2
                rest = self._name(run.func(*run.args[half:]))
                expr = substitute(expr, {run: run.func(*run.args[:half], rest)})
            elif part is not None:
                expr = substitute(expr, {part: self._name(part)})
            else:
                break
        self._shown |= leaves(expr)
        return expr

    def _part_to_name(self, expr: Expr) -> Expr | None:
        """A part that has a name already, or else is repeated, or else fills brackets."""
        nodes = list(walk([expr], lambda node: isinstance(node, Indexed | Applied)))
        uses = Counter([expr])
        for node in reversed(nodes):
            for arg in node.args:
                uses[arg] += uses[node]
        enclosed = {arg for node in nodes if isinstance(node, Call | Power) for arg in node.args}

        # What a derivation has still to do should stay in view.
        pending = fold([expr], lambda node, args: isinstance(node, Slope) or any(args))

        def merit(part: Expr) -> tuple[int, ...]:
            saving = (uses[part] - 1) * size(part)
            bracketed = isinstance(part, Plus) or part in enclosed
            return (
                size(part) > _SMALL,
                not pending[part],
                part in self._names,
                saving,
                bracketed,
                size(part),
            )

        parts = [node for node in nodes[:-1] if _can_be_named(node)]
        return max(parts, key=merit, default=None)

    def _name(self, part: Expr) -> Expr:
        if part not in self._names:
            self._names[part] = next(self._unused)
        return self._names[part]


def _unstacked(row: Row) -> Iterator[Row]:
    """In plain text a matrix takes several rows, and the middle one has the left side."""
    if "\n" not in row.right:
        yield row
        return
    sign, _, matrix = row.right.partition(" ")
    for k, line in enumerate(lines := matrix.split("\n")):
        is_middle = k == (len(lines) - 1) // 2
        yield (
            row._replace(right=f"{sign} {line}")
            if is_middle
            else Row("", f"{' ' * len(sign)} {line}")
        )


def _renamed(line: Line, names: dict[Expr, Expr]) -> Line:
    links = [(relation, substitute(expr, names)) for relation, expr in line.links]
    note = [part if isinstance(part, str) else substitute(part, names) for part in line.note]
    return Line(line.left, links, note)


def _abridged(node: Expr) -> Expr:
    if len(node.args) <= _MOST_TERMS or isinstance(node, Matrix):
        return node
    return node.func(*node.args[:3], DOTS, *node.args[-2:])


def _can_be_named(node: Expr) -> bool:
    is_notation = isinstance(node, Indexed | Applied | For | Mark) or is_comparison(node)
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
