"""The report for pdfLaTeX, with only the packages of a basic installation."""

import re
from typing import Any

from ...language.tex_text import escaped
from ..document import Block, Digits, Equations, Facts, Inline, Paragraph, Table, Text, is_proviso
from ..notation.layout import Layout, Row, in_slices
from ..notation.tex import TeX
from ..notation.tex_width import ems
from ..sections import compose
from . import Style

_PAGE_EMS, _COLUMN_EMS = 42, 34  # the line of our own page, and of a plain article
_PACKAGES = r"\usepackage{amsmath,booktabs,longtable}"
_PAGE = r"""\documentclass[11pt,a4paper,fleqn]{article}
\usepackage[margin=22mm]{geometry}
%s
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\mathindent}{1.5em}
\setlength{\LTleft}{1.5em}
\setlength{\jot}{1.2ex}
\sloppy
\begin{document}

%s

\end{document}"""


def render(result: Any, style: Style) -> str:
    document = compose(result, style.trace, style.explain)
    layout = Layout(
        TeX(document.names).spelt(document.spelling),
        _PAGE_EMS if style.standalone else _COLUMN_EMS,
        document.names,
    )
    parts = []
    for section in document.sections:
        parts.append(rf"\subsection*{{{escaped(section.title)}}}")
        for block in section.blocks:
            # After a blank line, a display would leave an empty line of text above it.
            parts += [*[""] * (not isinstance(block, Equations)), _block(block, layout)]
        parts.append("")
    body = "\n".join(parts).strip()
    return _PAGE % (_PACKAGES, body) if style.standalone else f"% Needs {_PACKAGES}\n{body}"


def _block(block: Block, layout: Layout) -> str:
    match block:
        case Paragraph(text):
            return _text(text, layout)
        case Facts(facts):
            rows = [
                rf"\textit{{{label}}} & \raggedright {_text(text, layout)}" for label, text in facts
            ]
            body = "".join(row + " \\tabularnewline\n" for row in rows)
            return (
                "\\noindent\\begin{tabular}{@{}lp{0.78\\linewidth}@{}}\n" + body + r"\end{tabular}"
            )
        case Equations(lines):
            body = " \\\\\n".join(_row(row, layout) for row in layout.rows(lines))
            return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"
    return _table(block, layout)


def _row(row: Row, layout: Layout) -> str:
    place = r"\qquad \text" if is_proviso(row.note) else r"\tag*"
    note = rf" {place}{{\footnotesize {_text(row.note, layout)}}}" if row.note else ""
    indent = r"\quad {}" if row.continues else ""
    return f"{row.left} &{indent}{row.right}{note}"


def _text(text: Text, layout: Layout) -> str:
    return "".join(_inline(part, layout) for part in text)


def _inline(part: Inline, layout: Layout) -> str:
    if not isinstance(part, str):
        return f"${layout.notation(part)}$"
    if isinstance(part, Digits):
        powers = re.sub(r"e(-?[0-9]+)", r" \\times 10^{\1}", part).replace("∞", r"\infty")
        return re.sub(r"-?[0-9\\](?:[0-9.{}^-]|\\?infty| \\times )*", r"$\g<0>$", powers).replace(
            "–", "--"
        )
    return escaped(part)


def _table(table: Table, layout: Layout) -> str:
    cells = [[_inline(cell, layout) for cell in row] for row in (table.header, *table.rows)]
    widths = [
        max(ems(cell.replace("$", "").replace(" ", "l")) for cell in column) + 1.1
        for column in zip(*cells, strict=True)
    ]
    slices = []
    for columns in in_slices(widths, layout.room + 2):
        header, *rows = (" & ".join(row[k] for k in columns) + r" \\" for row in cells)
        sides = "".join("r" if table.is_numeric(k) else "l" for k in columns)
        # A longtable breaks across pages, but takes two runs to align and refuses two columns.
        kind, repeat = ("longtable", [r"\endhead"]) if len(rows) > 40 else ("tabular", [])
        top = [rf"\begin{{{kind}}}{{@{{}}{sides}@{{}}}}", r"\toprule", header, r"\midrule", *repeat]
        rows = [row + r" \addlinespace[0.6ex]" * (r"\frac" in row) for row in rows[:-1]] + rows[-1:]
        body = [*top, *rows, r"\bottomrule", rf"\end{{{kind}}}"]
        slices += body if repeat else [r"\begin{center}", *body, r"\end{center}"]
    return "\n".join(slices)
