"""The report for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from ...language.writing import misread_names
from ..document import Block, Equations, Facts, Paragraph, Table, Text
from ..notation.layout import Layout, Row, in_slices
from ..notation.plain import Ascii, Unicode
from ..sections import compose
from . import Style

_WIDEST = 100
_TIE = "\0"  # stands for the spaces of a formula while the words around it are wrapped


def render(result: Any, style: Style) -> str:
    document = compose(result, style.trace, style.explain)
    width = style.width or min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, 40), _WIDEST)
    notation = Ascii if style.ascii else Unicode
    quoted = misread_names(result.problem.written.lines, notation)
    layout = Layout(notation(quoted).spelt(document.spelling), width - 4, document.names)
    lines = []
    for section in document.sections:
        lines += ["", *_wrapped([section.title], layout, width)]
        for block, before in zip(section.blocks, [None, *section.blocks], strict=False):
            kinds = {type(block), type(before)}
            lines += [""] * (before is not None and (Table in kinds or kinds == {Equations}))
            lines += [f"  {line}".rstrip() for line in _block(block, layout)]
    return "\n".join(lines[1:])


def _block(block: Block, layout: Layout) -> Iterator[str]:
    match block:
        case Paragraph(text):
            yield from _wrapped(text, layout, layout.room + 2)
        case Facts(rows):
            margin = max(len(label) for label, _ in rows) + 2
            for label, text in rows:
                for k, line in enumerate(_wrapped(text, layout, layout.room - margin)):
                    yield ("" if k else label).ljust(margin) + line
        case Equations(lines):
            yield from (f"  {line}" for line in _equations(layout.rows(lines), layout))
        case Table():
            yield from _table(block, layout)


def _wrapped(text: Text, layout: Layout, room: float) -> list[str]:
    inline = layout.notation.inline
    tied = "".join(inline(p) if isinstance(p, str) else inline(p).replace(" ", _TIE) for p in text)
    lines = textwrap.wrap(tied, max(int(room), 1), break_long_words=False, break_on_hyphens=False)
    return [line.replace(_TIE, " ") for line in lines]


def _padded(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _equations(rows: list[Row], layout: Layout) -> Iterator[str]:
    margin = max(cell_len(row.left) for row in rows)
    lines = [
        _padded(row.left, margin, True) + " " * (bool(margin) + 2 * row.continues) + row.right
        for row in rows
    ]
    column = max((cell_len(line) for line, r in zip(lines, rows, strict=True) if r.note), default=0)
    for line, row in zip(lines, rows, strict=True):
        note = layout.notation.text(row.note)
        start = min(column + 3, int(layout.room) - cell_len(note))
        if row.right:
            yield _padded(line + "  ", start) + note
        else:
            yield from (" " * start + part for part in _wrapped(row.note, layout, layout.room))


def _table(table: Table, layout: Layout) -> Iterator[str]:
    cells = [list(map(layout.notation.inline, row)) for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [table.is_numeric(k) for k in range(len(widths))]
    for count, columns in enumerate(in_slices([width + 3 for width in widths], layout.room + 3)):
        yield from [""] * bool(count)
        for row in cells:
            yield "   ".join(_padded(row[k], widths[k], numeric[k]) for k in columns)
