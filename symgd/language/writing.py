"""Formulas as text that reads back as the same formula."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from sympy import Expr

from ..errors import InputError
from ..symbolic.printing import Printer
from ..symbolic.tree import walk
from .parsing import run_together
from .spellings import is_elementary, is_letter


def misread_names(
    lines: Sequence[Expr], notation: Callable[[Collection[str]], Printer] = Printer
) -> set[str]:
    """The names that need backticks there, as `xy` does in `xy + x + y`."""
    used = {node.name for node in walk(lines) if node.is_Symbol}
    found = {name for name in used if name in ("Pi", "PI") or is_elementary(name)}
    if "E" in used or not all(map(is_letter, used)):
        text = "; ".join(map(notation(found), lines))
        found |= {"E"} if re.search(r"\bE\^(?![0-9])", text) else set()
        with suppress(InputError):  # it is too long to be read at all
            found |= run_together(text)
    return found


def readable(*lines: Expr) -> str:
    return "; ".join(map(Printer(misread_names(lines)), lines))
