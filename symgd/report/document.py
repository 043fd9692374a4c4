"""The document that a result becomes. Every format of the report is a rendering of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sympy import Expr

from ..symbolic.tree import DRAWN, drawn_from


class Digits(str):
    """Numbers as Python prints them, for a format to typeset with true minus signs and powers."""


class Proviso(str):
    """The first word of a note that is part of its equation, and so stands close to it."""


IF, FOR = Proviso("if "), Proviso("for ")

type Inline = str | Expr
type Text = Sequence[Inline]  # words and short formulas, run together


class Paragraph(NamedTuple):
    text: Text


class Facts(NamedTuple):
    """Short statements, each after its label."""

    rows: list[tuple[str, Text]]


class Line(NamedTuple):
    """`left = a = b`. Without a left side it continues the line above."""

    left: Expr | None
    links: Sequence[tuple[str, Expr]]  # each relation and what follows it
    note: Text = ()


class Equations(NamedTuple):
    lines: list[Line]


class Table(NamedTuple):
    header: list[Inline]
    rows: list[list[Inline]]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Digits) for row in self.rows)


Block = Paragraph | Facts | Equations | Table


class Section(NamedTuple):
    title: str
    blocks: list[Block]


class Spelling(NamedTuple):
    """How the user wrote what a formula's tree does not tell."""

    logarithm: str = ""  # the natural one: "ln" or "log"
    arrays: frozenset[str] = frozenset()  # the defined functions of indices, as in p[i] = ...


@dataclass(frozen=True)
class Document:
    title: str
    sections: list[Section]
    names: frozenset[str]  # all that stand in its formulas
    spelling: Spelling = Spelling()  # noqa: RUF009  (it is immutable)


def _linked(right: Expr) -> tuple[str, Expr]:
    drawn = drawn_from(right)
    return ("=", right) if drawn is None else (DRAWN, drawn)


def equation(left: Expr | None, *rights: Expr, note: Text = ()) -> Line:
    return Line(left, [_linked(right) for right in rights], note)


def is_proviso(note: Text) -> bool:
    return bool(note) and isinstance(note[0], Proviso)


def paragraph(*text: Inline) -> Paragraph:
    return Paragraph(text)


def joined(items: Iterable[Text], most: int = 12, separator: str = ", ") -> list[Inline]:
    """A list in running text, cut short if it is long."""
    items = list(items)
    text = [part for item in items[:most] for part in (separator, *item)][1:]
    return [*text, f" and {len(items) - most:,} more"] if items[most:] else text


def excerpt(count: int, most: int = 20, head: int = 6, tail: int = 2) -> list[int | None]:
    """The places to show of a list: all of a short one, else its ends with None for the gap."""
    if count <= most:
        return list(range(count))
    return [*range(head), None, *range(count - tail, count)]


def table(header: list[Inline], rows: Iterable[list[Inline] | None]) -> Table:
    """A row of None is a gap. Columns with nothing to say are left out."""
    listed = list(rows)
    kept = [k for k in range(len(header)) if any(row and row[k] != "" for row in listed)]
    gap: list[Inline] = ["…", *[""] * (len(kept) - 1)]
    return Table([header[k] for k in kept], [[r[k] for k in kept] if r else gap for r in listed])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
