"""The report in the Markdown that GitHub renders.

Formulas stand in code fences and spans, the forms in which Markdown leaves backslashes alone.
"""

import re
from typing import Any

from ...language.letters import printable
from ..document import Block, Equations, Facts, Inline, Paragraph, Text
from ..notation.layout import Layout, Row
from ..notation.tex import WebTeX
from ..sections import compose
from . import Style

_EMS = 44  # on a line
# Signs that are markup anywhere, those that make a link, and those that begin a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|$~#@]|:(?=\S)|(?<=www)\.|^[-+=](?![0-9])|(?<=^[0-9])[.)](?= )")


def render(result: Any, style: Style) -> str:
    document = compose(result, style.trace, style.explain)
    layout = Layout(WebTeX(document.names).spelt(document.spelling), _EMS, document.names)
    parts = []
    for section in document.sections:
        parts.append(f"### {_inline(section.title, layout)}")
        parts += [_block(block, layout) for block in section.blocks]
    return "\n\n".join(parts)


def _block(block: Block, layout: Layout) -> str:
    match block:
        case Paragraph(text):
            return _text(text, layout)
        case Facts(rows):
            return "\n".join(f"- **{label}:** {_text(text, layout)}" for label, text in rows)
        case Equations(lines):
            body = " \\\\\n".join(_row(row, layout) for row in layout.rows(lines))
            return f"```math\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n```"
    header, *cells = ([_inline(c, layout) for c in row] for row in (block.header, *block.rows))
    rule = ["---:" if block.is_numeric(k) else ":---" for k in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *cells))


def _row(row: Row, layout: Layout) -> str:
    note = rf" \qquad {{\small {layout.notation.text(row.note)}}}" if row.note else ""
    indent = r"\quad {}" if row.continues else ""
    return f"{row.left} &{indent}{row.right}{note}"


def _text(text: Text, layout: Layout) -> str:
    return "".join(_inline(part, layout) for part in text)


def _inline(part: Inline, layout: Layout) -> str:
    if isinstance(part, str):
        return _MARKUP.sub(r"\\\g<0>", printable(part))
    return f"$`{layout.notation(part).strip()}`$"
