"""The report as one page that needs no network: formulas in MathML, and figures inside it."""

import re
from base64 import b64encode
from html import escape
from importlib.resources import files
from typing import Any

from latex2mathml.converter import convert
from sympy import Expr

from ...language.letters import printable
from ...symbolic.printing import Piece
from ..document import (
    Block,
    Digits,
    Document,
    Equations,
    Facts,
    Inline,
    Paragraph,
    Text,
    is_proviso,
)
from ..notation.layout import Layout, Row
from ..notation.tex import WebTeX
from ..sections import compose
from . import Style

_EMS = 44  # on a line
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
</head>
<body style="max-width: 54rem; margin: 2.5rem auto; padding: 0 1.25rem; font-size: 17px">
{body}
</body>
</html>"""


class _MathML(WebTeX):
    """The TeX that latex2mathml converts well. It passes text through, so signs go by number."""

    relations = WebTeX.relations | {":=": r"\;≔\;"}
    before_operator = r"\,"
    stroke = r"\text{/}"

    def upright(self, letter: str) -> str:
        return rf"\text{{{letter}}}"

    def dispatch(self, expr: Expr) -> Piece:
        piece = super().dispatch(expr)  # a minus sign is set tight only at the start of a group
        return piece._replace(text=f"{{{piece.text}}}") if piece.text[0] == "-" else piece

    def character(self, c: str) -> str:
        return c if c.isalnum() else r"\ " if c == " " else rf"\unicode{{x{ord(c):X}}}"


def render(result: Any, style: Style) -> str:
    from ..plots import figures

    document = compose(result, style.trace, style.explain)
    drawn = [] if result.kind == "derivation" else figures(result)
    pictures = [_figure(caption, svg) for caption, svg in drawn]
    return _PAGE.format(title=_words(document.title), body=_article(document, pictures))


def fragment(result: Any) -> str:
    """The report without figures, for a notebook's cell."""
    return _article(compose(result, trace=False, explain=False), [])


def _article(document: Document, pictures: list[str]) -> str:
    layout = Layout(_MathML(document.names).spelt(document.spelling), _EMS, document.names)
    sheet = files(__package__).joinpath("report.css").read_text("utf-8")
    parts = ['<div class="symgd">', f"<style>\n{sheet}</style>"]
    for section in document.sections:
        parts.append(f"<h2>{_words(section.title)}</h2>")
        parts += [_block(block, layout) for block in section.blocks]
    return "\n".join([*parts, *pictures, "</div>"])


def _figure(caption: str, svg: str) -> str:
    # As an image, a drawing keeps its ids and styles to itself.
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    image = f'<img alt="{_words(caption)}" src="{source}">'
    return f"<figure>{image}<figcaption>{_words(caption)}</figcaption></figure>"


def _block(block: Block, layout: Layout) -> str:
    match block:
        case Paragraph(text):
            return f"<p>{_text(text, layout)}</p>"
        case Facts(facts):
            items = (f"<dt>{label}</dt><dd>{_text(text, layout)}</dd>" for label, text in facts)
            return f"<dl>{''.join(items)}</dl>"
        case Equations(lines):
            rows = "\n".join(_row(row, layout) for row in layout.rows(lines))
            return f'<div class="equations">\n{rows}\n</div>'
    sides = [' class="number"' * block.is_numeric(k) for k in range(len(block.header))]

    def cells(row: list[Inline], tag: str) -> str:
        pairs = zip(sides, row, strict=True)
        return "".join(f"<{tag}{side}>{_inline(cell, layout)}</{tag}>" for side, cell in pairs)

    body = "\n".join(f"<tr>{cells(row, 'td')}</tr>" for row in block.rows)
    head = f"<thead><tr>{cells(block.header, 'th')}</tr></thead>"
    return f'<div class="table"><table>{head}<tbody>\n{body}\n</tbody></table></div>'


def _row(row: Row, layout: Layout) -> str:
    # The empty group makes a leading sign a binary one, with its space.
    right = _math((r"\quad {}" if row.continues else "{}") + row.right, display=True)
    kind = ' class="proviso"' * is_proviso(row.note)
    note = f"<small{kind}>{_text(row.note, layout)}</small>" if row.note else ""
    return f"<div>{_math(row.left, display=True)}</div><div>{right}{note}</div>"


def _math(tex: str, display: bool = False) -> str:
    """A display stays inline, to share a baseline with its neighbours."""
    markup = convert(tex.replace(r"\sum_", r"\sum\limits_") if display else tex) if tex else ""
    markup = markup.replace("<mi>&#x0007E;</mi>", "<mo>&#x0223C;</mo>")  # \sim is a relation
    return markup.replace("<math ", '<math displaystyle="true" ', 1) if display else markup


def _text(text: Text, layout: Layout) -> str:
    return "".join(_inline(part, layout) for part in text)


def _inline(part: Inline, layout: Layout) -> str:
    if isinstance(part, Digits):
        return re.sub(r"e(-?[0-9]+)", r"&nbsp;×&nbsp;10<sup>\1</sup>", part).replace("-", "−")
    return _words(part) if isinstance(part, str) else _math(layout.notation(part))


def _words(text: str) -> str:
    return escape(printable(text))
