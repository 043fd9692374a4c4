"""Dates, times of day and durations, as they are written."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache

ORDERS = ("dmy", "mdy", "ymd")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},?[ ])?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
NUMERIC = re.compile(r"\d\d?(?P<mark>[-./])\d\d?(?P=mark)(?:\d{4}|\d\d)", re.ASCII)
DATE = re.compile(
    rf"""(?: (?P<numeric>{NUMERIC.pattern})
           | \d{{4}} [-./] (?:\d\d?|{_MONTH}) [-./] \d\d? | \d{{4}}-\d\d
           | {_WEEKDAY} (?: (?P<day>{_DAY}) [- /]? {_MONTH} ,?[- /]? | {_MONTH} [ ] {_DAY} ,?[ ] )
             (?P<year>\d{{4}}|\d\d)
           | {_MONTH} [- ] \d{{4}} )
        (?P<time> (?:T|,?[ ]+) \d\d?:\d\d (?::\d\d (?:[.,]\d+)?)? (?:[ ]?[ap]m)?
                  (?:[ ]?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))? )?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
CLOCK = re.compile(
    r"""(?: (?P<days>-?\d{1,9}) [ ]days?,?[ ]\+? | (?P<minus>-) )?
        (?P<first>\d{1,9}) : (?P<second>[0-5]\d) (?: : (?P<third>[0-5]\d) )?
        (?P<fraction>[.,]\d+)? (?: [ ]? (?P<half>[ap]) \.?m\.? )?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_AMOUNT = r"(\d{1,18}(?:\.\d+)?)[ ]?"
# A lone "5 m" is more likely metres, and "5 S" siemens.
SPELLED = re.compile(
    rf"""(?=-?\d) (?!-?[\d.]+[ ]?m$) -?
         (?:{_AMOUNT}d(?:ays?)?[ ]?)? (?:{_AMOUNT}h(?:rs?|ours?)?[ ]?)?
         (?:{_AMOUNT}m(?:ins?|inutes?)?[ ]?)? (?:{_AMOUNT}s(?:ecs?|econds?)?[ ]?)?
         (?:{_AMOUNT}(?:ms|milliseconds?))?""",
    re.ASCII | re.VERBOSE,
)
ISO_DURATION = re.compile(
    rf"-?P(?=T?\d)(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?", re.ASCII
)
SECONDS = (86400, 3600, 60, 1, 0.001)


def to_seconds(text: str) -> float | None:
    """A duration, or the time since midnight. 12:30 is hours and minutes, and 12:30.5 is not."""
    if clock := CLOCK.fullmatch(text):
        fields = [int(field) for field in clock.group("first", "second", "third") if field]
        if len(fields) == 2:
            fields = [0, *fields] if clock["fraction"] else [*fields, 0]
        hours, minutes, seconds = fields
        if clock["half"]:
            if hours > 12:
                return None
            hours = hours % 12 + 12 * (clock["half"] in "pP")
        whole = 86400 * int(clock["days"] or 0) + 3600 * hours + 60 * minutes + seconds
        total = whole + float((clock["fraction"] or "0").replace(",", "."))
    elif spelled := SPELLED.fullmatch(text) or ISO_DURATION.fullmatch(text):
        amounts = zip(spelled.groups("0"), SECONDS, strict=False)
        return sum(float(amount) * unit for amount, unit in amounts) * (-1 if text[0] == "-" else 1)
    else:
        return None
    return -total if clock["minus"] else total


@lru_cache(maxsize=4096)
def to_day(numeric: str, order: str) -> date | None:
    """The day that a date such as 01/02/24 names when it is read in this order, if any."""
    fields = dict(zip(order, re.split("[-./]", numeric), strict=True))
    try:
        return date(_year(fields["y"]), int(fields["m"]), int(fields["d"]))
    except ValueError:
        return None


def to_date(text: str, order: str) -> datetime:
    """The moment in UTC. Raises ValueError or OverflowError if the text names none."""
    if not (match := DATE.fullmatch(text)):
        raise ValueError
    if match["numeric"]:
        if not (day := to_day(match["numeric"], order)):
            raise ValueError
        text = f"{day}{match['time'] or ''}"
    elif len(match["year"] or "") == 2:  # dateutil's own century depends on today's date
        field = "day" if order == "ymd" and match["day"] else "year"
        start, end = match.span(field)
        text = f"{text[:start]}{_year(match[field])}{text[end:]}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse

        moment = parse(text, default=datetime(2000, 1, 1))
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _year(digits: str) -> int:
    """Two digits are a year from 1969 to 2068, as POSIX has it."""
    if len(digits) == 1:
        raise ValueError
    return int(digits) if len(digits) > 2 else 1969 + (int(digits) - 69) % 100
