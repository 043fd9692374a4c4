"""What the text of one cell can mean."""

import re
from contextlib import suppress
from datetime import timedelta
from math import nan

from symgd.data import complex_cells, times

ABSENT = ("", "NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NaT", "NULL", "#N/A")
# As labels these may be meant: no treatment, or sodium. The last are how C libraries print NaN.
NO_NUMBER = re.compile(
    r"n/?a|n\.a\.|null|none|[-+]?(?:nan(?:\(\w*\))?|1\.#(?:ind|[qs]nan)0*)", re.I | re.ASCII
)
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[A-Z][A-Z/0_]+[!?]|#N/?[ADV]|Err:5\d\d")
INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.I | re.ASCII)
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
PLAIN_NUMBERS = re.compile(r"[-+0-9.eE]*")
BOUND = re.compile(r"[<>≤≥~≈]=? ?[-+−]?[.,]?\d")  # a reading beyond the instrument's range

EXPONENT = {"%": "e-2", "‰": "e-3"}
SIGN = re.compile(r"(?:\b[A-Z]{1,2})?\$|[%‰£¥\u20a0-\u20c0]")
SIGNED = re.compile(
    rf"""(?P<bracket>\()? (?P<minus>[-+−–]?) (?:(?P<before>{SIGN.pattern})\s?)?
         (?P<digits>[-+−–]?[.,]?\d(?:[\d.,'’\s]*\d)?) (?(before)|\s?(?P<after>{SIGN.pattern}))
         (?(bracket)\))""",
    re.VERBOSE,
)


def as_text(value: object) -> str:
    """Any value as the text of a cell that reads back as the same value."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}".rstrip("0").rstrip(".") + " s"
    text = "" if value is None else str(value)
    # A number that is already a number must never be taken for thousands.
    return text + "0" if EITHER_MARK.fullmatch(text) else text


def is_absent(text: str) -> bool:
    return text in ABSENT or SPREADSHEET_ERROR.fullmatch(text) is not None


def is_missing(text: str) -> bool:
    return is_absent(text) or NO_NUMBER.fullmatch(text) is not None


def unsigned(text: str) -> tuple[str, str]:
    """The number without its per cent or currency sign, and that sign."""
    if not (match := SIGNED.fullmatch(text)):
        return text, ""
    minus = "-" * bool(match["bracket"]) + match["minus"]  # accountants write a loss in brackets
    return minus + match["digits"], match["before"] or match["after"]


def is_number(text: str) -> bool:
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def kind(text: str) -> str | None:
    """What the cell is meant as, whether or not it can be used; None for words and gaps."""
    if is_number(text):
        return "number"
    if times.DATE.fullmatch(text):
        return "date"
    if times.to_seconds(text) is not None:
        return "time"
    if text.lower() in TRUTH or BOUND.match(text) or INFINITY.fullmatch(text):
        return "number"
    return "number" if SIGNED.fullmatch(text) or complex_cells.split(text) else None


def is_value(text: str) -> bool:
    return kind(text) is not None


def is_word(text: str) -> bool:
    return not is_value(text) and not is_missing(text)


def marks(text: str) -> str:
    """The decimal marks with which a number that holds a point or a comma can be read."""
    if "." not in text and "," not in text:
        return ""
    digits, sign = unsigned(text)
    found = "." * bool(NUMBER["."].fullmatch(digits)) + "," * bool(NUMBER[","].fullmatch(digits))
    # Those who write $1,234 mean thousands.
    leads = sign in ("$", "£", "¥", "₹") and text.index(sign) < 3
    return "." if leads and "," in digits and found == ".," else found


def to_python(text: str, mark: str) -> str | None:
    """A number as Python spells it, with every digit that is shown."""
    if NUMBER[mark].fullmatch(text):
        return text.translate(TO_PYTHON[mark])
    digits, sign = unsigned(text)
    if sign and NUMBER[mark].fullmatch(digits):
        return digits.translate(TO_PYTHON[mark]) + EXPONENT.get(sign, "")
    return text if INFINITY.fullmatch(text) else None


def to_plain_numbers(texts: list[str], mark: str) -> list[float] | None:
    """A quick way for cells that are all empty or as Python writes numbers, or else None."""
    joined = "".join(texts)
    if PLAIN_NUMBERS.fullmatch(joined) and (mark == "." or "." not in joined):
        with suppress(ValueError):
            return [float(text or "nan") for text in texts]
    return None


def to_number(text: str, mark: str) -> float | None:
    """The number, NaN for a missing one, or None for anything else."""
    if spelled := to_python(text, mark):
        return float(spelled)
    if is_missing(text):
        return nan
    return TRUTH.get(text.lower(), times.to_seconds(text))
