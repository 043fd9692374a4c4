"""When a subscript is the index of an entry, as in x_{i,j} and xᵢ₊₁, and when part of a name."""

import re
import unicodedata
from collections.abc import Collection, Mapping

from ..symbolic.printing import NAME
from .ranges import indices_in
from .tokens import WORDS, Line, Misread, at

type Ranks = Mapping[str, int]  # how many indices each array has

_LOWERED = "[₀-₉₊₋ᵢⱼₖₗₘₙₚ]+"
_SUBSCRIPTED = re.compile(rf"(`[^`\n]+`|(?<!\w)\w+?)({_LOWERED}(?:,{_LOWERED})*)")


def is_index(below: str, indices: Collection[str]) -> bool:
    return bool(re.search("[-+]", below)) or any(n in indices for n in re.findall(NAME, below))


def parted(below: str, indices: Collection[str], rank: int) -> list[str]:
    """The indices in a subscript with no comma: two in x_{ij}, and in x_{1j} if x is a matrix."""
    letters = [*below.strip()]
    if not below.strip().isalnum() or below.strip() in indices:
        return [below]
    known = letters[0] in indices and all(c in indices or c.isdigit() for c in letters)
    return letters if known or len(letters) == rank else [below]


def with_entries(text: str, ranks: Ranks) -> str:
    """Beside a range, as the text report writes one, xᵢ₊₁ is the entry x[i+1]."""
    if text.isascii():
        return text
    found = _SUBSCRIPTED.findall(text)
    has_range = re.search(r"Σ\[|\.\.|…|∀|\bfor\s", text)
    arrays = {base for base, below in found if re.search("[₊₋,]", below)}
    arrays |= {base for base, below in found if has_range and not below.isdigit()}
    counters = re.findall(r"(\w)\s*(?:=|∈|\bin\b)[^=\n]*?(?:\.\.|…|:)", text) if arrays else []

    def entry(match: re.Match[str]) -> str:
        base, below = match[1], unicodedata.normalize("NFKC", match[2])
        if base not in arrays and base.strip("`") not in ranks:
            return match[0]
        parts = parted(below, counters, ranks.get(base.strip("`"), 1))
        return f"{base}[{re.sub(r'(?<=[a-z])(?=\w)', ' ', ','.join(parts))}]"

    return _SUBSCRIPTED.sub(entry, text)


def ranks_in(lines: list[Line]) -> dict[str, int]:
    """Of the names before square brackets that can only hold indices."""
    indices, ranks = indices_in(lines), dict[str, int]()
    for line in lines:
        for place, token in enumerate(line):
            if token.kind in WORDS and at(line, place + 1).text == "[":
                inside = _plain_indices(line, place + 2)
                if inside and (not inside[1:] or "," in inside or not indices.isdisjoint(inside)):
                    ranks[token.text] = max(inside.count(",") + 1, ranks.get(token.text, 0))
    return ranks


def _plain_indices(line: Line, start: int) -> list[str]:
    end = start
    while (token := at(line, end)).kind in (*WORDS, "+", "-", ",") or token.text.isdigit():
        end += 1
    return [part.text for part in line[start:end]] if token.text == "]" else []


def refuse_joined_indices(line: Line, indices: Collection[str], declared: Collection[str]) -> None:
    """x[ij] is no product, and the x_i of a family is hardly one variable."""
    last = max((k for k, token in enumerate(line) if token.kind == ".."), default=0)
    depth = sum((token.kind == "open") - (token.kind == "close") for token in line[:last])
    is_family = bool(last) and not depth
    for place, token in enumerate(line):
        if token.kind != "name" or token.text in indices or token.text in declared:
            continue
        base, _, below = token.text.partition("_")
        if at(line, place - 1).text == "[" and base.isalpha() and {*token.text} <= {*indices}:
            raise Misread(f"Write [{', '.join(base)}], or [{'*'.join(base)}] for a product.", token)
        if is_family and (parts := below.replace("_", "")) and {*parts} <= {*indices}:
            entry = f"{base}[{', '.join(parts)}]"
            raise Misread(f"Write {entry} for an entry, or `{token.text}` for a name.", token)
