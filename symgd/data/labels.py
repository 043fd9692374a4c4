"""The column that names the groups, as a code for each row."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from symgd.data import cells
from symgd.data.names import fold, tidy
from symgd.data.table import BadCell, listed


class Labels:
    """Numbers the values of a column in order of first appearance, across its blocks."""

    def __init__(self) -> None:
        self.codes: dict[Any, int] = {}

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The code of each row, or NaN where the label is missing."""
        if values.dtype.kind == "M":
            whole_days = (values == values.astype("M8[D]")) | np.isnat(values)
            values = values.astype("M8[D]" if whole_days.all() else "M8[us]")
        # Groups mostly come in runs, and only the first row of a run needs Python.
        changes = np.ones(len(values), bool)
        with suppress(TypeError, ValueError):  # pandas' NA refuses to be compared
            changes[1:] = values[1:] != values[:-1]
        starts = np.flatnonzero(changes)
        firsts = values[starts].tolist()
        if values.dtype.kind in "iu":  # whole numbers are never missing, and need no looking at
            codes = [self.codes.setdefault(label, len(self.codes)) for label in firsts]
            return np.repeat(np.array(codes, float), np.diff(starts, append=len(values)))
        try:
            code = {label: self._code(label) for label in dict.fromkeys(firsts)}
        except TypeError:
            raise BadCell(0, "cannot name a group. Use text, numbers or dates.") from None
        runs = np.array([code[label] for label in firsts], float)
        return np.repeat(runs, np.diff(starts, append=len(values)))

    def _code(self, label: Any) -> float:
        if isinstance(label, float) and label != label:
            return np.nan
        if type(label) not in (int, float):
            text = cells.as_text(label)
            if cells.is_absent(text):
                return np.nan
            if isinstance(label, str | bytes):
                label = unicodedata.normalize("NFC", text)  # é has two spellings
            elif isinstance(label, np.generic):
                label = label.item()
        return self.codes.setdefault(label, len(self.codes))


def respelled(labels: list[Any], codes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The codes with North, NORTH and north. as one group, under its commonest spelling."""
    spellings: dict[str, list[int]] = {}
    for code, label in enumerate(labels):
        if isinstance(label, str) and _is_word(word := tidy(label).removesuffix(".")):
            spellings.setdefault(word.casefold(), []).append(code)
    several = [found for found in spellings.values() if found[1:]]
    if not several:
        return codes, []
    counts, kept = np.bincount(codes.astype(int), minlength=len(labels)), np.arange(len(labels))
    for found in several:
        kept[found] = found[counts[found].argmax()]
    shown = listed(" = ".join(labels[code] for code in found) for found in several)
    return kept[codes.astype(int)].astype(float), [f"These are fitted as one group: {shown}."]


def _is_word(text: str) -> bool:
    """Letter case tells Co from CO, mRNA from MRNA and aabb from AABB, but no two words apart."""
    is_genotype = text[::2].lower() == text[1::2].lower()
    is_plain = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    return is_plain and not is_genotype and re.search(r"[^\W\d_]{4}", text) is not None


def lookalikes(labels: list[Any]) -> list[str]:
    """A note if two groups may be one typed in two ways. Both stay, as Co and CO must."""
    seen: dict[str, str] = {}
    for label in labels:
        if (
            isinstance(label, str)
            and seen.setdefault(key := fold(label).rstrip("."), label) != label
        ):
            both = listed([seen[key], label])
            return [f"These are fitted as two groups: {both}. If they are one, spell them alike."]
    return []


def typed_labels(texts: list[str]) -> list[Any]:
    """Labels from a file as numbers, unless that would lose something: 007, or 1.1 and 1.10."""
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})([.,][0-9]+)?", text) for text in texts):
        kind = int if all(text.lstrip("-").isdigit() for text in texts) else float
        numbers = [kind(text.replace(",", ".")) for text in texts]
        doubtful = any("," in text and cells.EITHER_MARK.fullmatch(text) for text in texts)
        if len(set(numbers)) == len(texts) and not doubtful:
            return numbers
    return texts
