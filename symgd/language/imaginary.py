"""Tell the imaginary unit from the names i, j and I."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.complex import is_complex
from ..symbolic.functions import is_comparison
from ..symbolic.specification import Specification
from ..symbolic.tree import UNIT, Times, is_call, names, walk
from .spellings import part_named
from .tokens import Line, Token, at

_LETTERS = ("j", "i", "I")


def is_unit(token: Token) -> bool:
    return token.kind == "constant" and token.text[0] == "1"


def has_unit(lines: Sequence[Line]) -> bool:
    return any(is_unit(token) for line in lines for token in line)


def called_parts(lines: Sequence[Line]) -> set[str]:
    """The words that stand as re(...) and its like do."""
    return {
        token.text
        for line in lines
        for place, token in enumerate(line)
        if part_named(token.text.rpartition(".")[2]) and at(line, place + 1).kind == "open"
    }


def variable_letters(lines: Sequence[Line], known: Collection[str], is_model: bool) -> set[str]:
    """The letters that 1i and 1j multiply, as they do in 3i + 1j.

    A model may be complex, and a function only if it takes a part of something.
    """
    may_be_complex = is_model or any(
        part_named(word) or word.lower() in ("abs", "absolute", "|")
        for line in lines
        for word in (token.text.rpartition(".")[2] for token in line)
    )
    return {*("iJ" if may_be_complex else "iJj")}.intersection(known)


def with_products(line: Line, letters: Collection[str]) -> Line:
    split: Line = []
    for token in line:
        if is_unit(token) and token.text[-1] in letters:
            middle = token.end - 1
            split.append(Token("number", token.text[:-1], token.start, middle, token.gap))
            split.append(Token("name", token.text[-1], middle, token.end))
        else:
            split.append(token)
    return split


def with_complex_columns(written: Specification, found: frozenset[str] | None) -> Specification:
    """With no data to look at, a name that a complex formula is fitted to is a complex column."""
    if found is None:
        lines = (line.args for line in written.observed if written.holds_complex)
        found = frozenset(
            left.name
            for left, right in lines
            if left.is_Symbol and is_complex(written.inlined(right))
        )
    return replace(written, complex_columns=found)


def doubtful_units(written: Specification, declared: Collection[str]) -> list[str]:
    """Refuse a variable that is surely meant as the unit, and give a note on one that may be."""
    if {*names(*written.lines)}.isdisjoint(_LETTERS):
        return []
    goal, notes = written.inlined(written.goal), []
    nodes, free = walk([goal]), {*names(goal)} - {*declared}
    for name in (name for name in _LETTERS if name in free):
        if name == "I" and UNIT in nodes:  # a current, in a formula that knows the unit
            continue
        if written.holds_complex:
            raise _meant_as_unit(name)
        letter = sp.Symbol(name)
        users = (node for node in nodes if letter in node.args)
        beside = [{*names(user)} - {name} if isinstance(user, Times) else set() for user in users]
        is_measured = is_comparison(goal) and any(
            letter in walk(line.args[:1]) for line in written.observed
        )
        if not all(beside) or (not is_measured and letter in walk([goal], _is_abs)):
            continue
        # No data could tell it from another parameter that always multiplies it.
        if is_measured or (is_comparison(goal) and all(others & free for others in beside)):
            raise _meant_as_unit(name)
        notes.append(f"{name} is read as a variable. The imaginary unit is 1j.")
    return notes


def _is_abs(node: Expr) -> bool:
    return is_call(node, "abs")


def _meant_as_unit(name: str) -> InputError:
    return InputError(
        f"{name} could be the imaginary unit or a variable. Write 1j for the unit, as in "
        f"2*1j*pi*f. For a variable, write `{name}` in backticks, or give it a start."
    )
