"""Formulas as text that reads back as the same formula."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from sympy import Expr

from ..symbolic import limits
from ..symbolic.printing import Printer
from ..symbolic.tree import walk
from .spellings import is_elementary, is_letter
from .tokens import Misread, lines_of
from .words import Reader


def misread_names(
    lines: Sequence[Expr], notation: Callable[[Collection[str]], Printer] = Printer
) -> set[str]:
    """The names that need backticks there, as `xy` does in `xy + x + y`."""
    used = {node.name for node in walk(lines) if node.is_Symbol}
    found = used & {"Pi", "PI"}
    if "E" in used or not all(map(is_letter, used)):
        text = "; ".join(map(notation(found), lines))
        found |= {"E"} if re.search(r"\bE\^(?![0-9])", text) else set()
        with suppress(Misread):
            tokens = lines_of(text) if len(text) <= limits.LENGTH else []
            products = Reader(tokens, frozenset(), frozenset(used), frozenset()).products()
            found |= {*products.pieces, *products.doubts}
            found |= {name for name in used if is_elementary(name)}
    return found


def readable(*lines: Expr) -> str:
    return "; ".join(map(Printer(misread_names(lines)), lines))
