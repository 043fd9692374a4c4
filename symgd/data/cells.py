"""What the text of one cell can mean."""

import re
from collections.abc import Iterable
from math import nan

ABSENT = ("", "NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NaT", "NULL", "#N/A")
# As labels these may be meant: no treatment, or sodium.
NO_NUMBER = {"na", "n/a", "n.a.", "nan", "-nan", "null", "none"}
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[A-Z][A-Z/0_]+[!?]|#N/?[ADV]|Err:5\d\d")
TRUTH = {"true": 1.0, "false": 0.0}


def _number(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator} '’\xa0\u2009\u202f]\d{{3}})+"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if separator == "," else ""
    digits = rf"(?:{lakhs}{grouped})(?:[{mark}]\d*)?"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?"
    return re.compile(rf"[-+−–]?(?:{plain}|{digits})", re.ASCII)


# By decimal mark. The other mark, a space or an apostrophe may separate thousands.
NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
TO_PYTHON = {
    ".": str.maketrans("−–dD", "--ee", ", '’\xa0\u2009\u202f"),
    ",": str.maketrans("−–dD,", "--ee.", ". '’\xa0\u2009\u202f"),
}
EITHER_MARK = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
DATE = re.compile(
    rf"""(?: (?P<first>\d\d?) (?P<mark>[-./]) (?P<second>\d\d?) (?P=mark) (?P<year>\d{{4}}|\d\d)
           | \d{{4}} [-./] \d\d? [-./] \d\d? | \d{{4}}-\d\d
           | (?-x:{_WEEKDAY}(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH} {_DAY},? )(?:\d{{4}}|\d\d))
           | {_MONTH} [- ] \d{{4}} )
        (?P<time> (?:T|,?[ ]+) \d\d?:\d\d (?::\d\d (?:[.,]\d+)?)? (?:[ ]?[ap]m)?
                  (?:[ ]?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))? )?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def as_text(value: object) -> str:
    """Any value as the text of a cell that reads back as the same value."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    text = "" if value is None else str(value)
    # A number that is already a number must never be taken for thousands.
    return text + "0" if EITHER_MARK.fullmatch(text) else text


def is_absent(text: str) -> bool:
    return text in ABSENT or SPREADSHEET_ERROR.fullmatch(text) is not None


def is_missing(text: str) -> bool:
    return is_absent(text) or text.lower() in NO_NUMBER


def is_number(text: str) -> bool:
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def is_value(text: str) -> bool:
    return is_number(text) or text.lower() in TRUTH or DATE.fullmatch(text) is not None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
    return None


def to_number(text: str, mark: str) -> float | None:
    """The number, NaN for a missing one, or None for anything else."""
    if NUMBER[mark].fullmatch(text):
        return float(text.translate(TO_PYTHON[mark]))
    return nan if is_missing(text) else TRUTH.get(text.lower())
