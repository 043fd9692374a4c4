"""How a column is written: its decimal mark, the order in its dates, its signs and its clock.

Each is judged from the few cells that bear on it. Those of all blocks and files are put together
first, so the judgement cannot depend on where the rows were cut.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import NamedTuple

from symgd.data import cells, times
from symgd.data.request import Reading
from symgd.data.table import shorten
from symgd.errors import InputError

EITHER = ".,"
PLAIN, SECONDS = "", "s"  # units, beside the per cent and currency signs


class Cell(NamedTuple):
    text: str
    place: str  # the start of a message about it

    def refusal(self, complaint: str) -> InputError:
        return InputError(f'{self.place}: "{shorten(self.text)}" {complaint}')


class Choice(NamedTuple):
    """A decimal mark or an order of dates. If it is a mere guess, the rest says why."""

    convention: str
    doubtful: Cell | None = None
    complaint: str = ""


class Conventions(NamedTuple):
    mark: str
    order: str


class Context(NamedTuple):
    """What a column falls back on when its own cells show nothing."""

    reading: Reading
    shown: frozenset[str] = frozenset()  # the decimal marks of the rest of the table
    usual: str = "."  # the one that goes with this kind of source

    @property
    def mark(self) -> str | None:
        return self.reading.decimal or (min(self.shown) if len(self.shown) == 1 else None)


@dataclass
class Evidence:
    """The first cell of each telling kind in one column, in the order in which they came."""

    marks: dict[str, Cell] = field(default_factory=dict)  # the mark that it proves
    either: dict[str, Cell] = field(default_factory=dict)  # the mark in a cell such as 1,234
    units: dict[str, Cell] = field(default_factory=dict)
    hours: dict[int, Cell] = field(default_factory=dict)  # of a cell that may be a time of day
    pairs: dict[int, Cell] = field(default_factory=dict)  # the first field of one such as 12:30
    days: dict[str, Cell] = field(default_factory=dict)  # every date such as 01/02/24

    def add(self, other: Evidence) -> None:
        for each in fields(self):
            own = getattr(self, each.name)
            own |= getattr(other, each.name) | own

    def see_numbers(self, texts: Iterable[str], cell: Callable[[str], Cell]) -> None:
        """`cell` finds where a text first stands."""
        for text in texts:
            for found, key in self._bearings(text):
                if key not in found:
                    found[key] = cell(text)._replace(text=text)

    def _bearings(self, text: str) -> Iterator[tuple[dict, str | int]]:
        digits, sign = cells.unsigned(text)
        if cells.is_number(digits):
            if (marks := cells.marks(text)) == EITHER:
                yield self.either, "." if "." in digits else ","
            elif marks:
                yield self.marks, marks
            if digits.strip("+-0.,"):  # zero is the same in any unit
                yield self.units, sign
        elif (seconds := times.to_seconds(text)) is not None:
            yield self.units, SECONDS
            if clock := times.CLOCK.fullmatch(text):
                if clock["third"] or not clock["fraction"]:
                    yield self.hours, int(seconds // 3600)
                if not any(clock.group("third", "fraction", "half", "days")):
                    yield self.pairs, int(clock["first"])

    def see_dates(self, texts: list[str], cell: Callable[[int], Cell]) -> None:
        for row, text in enumerate(texts):
            if (match := times.NUMERIC.match(text)) and match[0] not in self.days:
                self.days[match[0]] = cell(row)

    def settle(self, context: Context) -> Conventions:
        """The conventions of a whole column, unless they are in doubt."""
        choices = self.mark(context), self.order(context)
        for _, doubtful, complaint in choices:
            if doubtful:
                raise doubtful.refusal(complaint)
        self._refuse_clashes()
        return Conventions(*(choice.convention for choice in choices))

    def mark(self, context: Context) -> Choice:
        if known := next(iter(self.marks), context.mark):
            return Choice(known)
        mark, cell = next(iter(self.either.items()), (context.usual, None))
        if cell is None or mark == context.usual:
            return Choice(mark)
        other = EITHER.replace(mark, "")
        whole, fraction = cell.text.replace(mark, ""), cell.text.replace(",", ".")
        doubt = (
            f"could be {fraction} or {whole}. Name the decimal mark: "
            f"--decimal '{mark}' for {fraction}, --decimal '{other}' for {whole}."
        )
        return Choice(mark, cell, doubt)

    def order(self, context: Context) -> Choice:
        if context.reading.dates:
            return Choice(context.reading.dates)
        orders = list(times.ORDERS)
        for day in self.days:  # a date that fits none of those left is refused when it is read
            orders = [order for order in orders if times.to_day(day, order)] or orders
        if orders[1:] and orders[-1] == "ymd" and not self._may_begin_with_year(orders):
            orders.pop()
        for day, cell in self.days.items():
            if len({times.to_day(day, order) for order in orders}) > 1:
                doubt = "could have the day or the month first"
                doubt = "may begin with the year" if "ymd" in orders else doubt
                options = " or ".join(f"--dates {order}" for order in orders)
                return Choice(orders[0], cell, f"{doubt}. Say which with {options}.")
        return Choice(orders[0])

    def _may_begin_with_year(self, orders: list[str]) -> bool:
        """That is rare without hyphens, but days in a row would otherwise lie years apart."""
        spans = []
        for order in orders:
            days = [day.toordinal() for text in self.days if (day := times.to_day(text, order))]
            spans.append(max(days, default=0) - min(days, default=0))
        return any("-" in day for day in self.days) or 10 * spans[-1] < min(spans[:-1])

    def _refuse_clashes(self) -> None:
        """Stop at a cell that can be read, but not beside the others."""
        # A column of money may show its sign in the first row alone.
        is_money = not self.units.keys() & {SECONDS, *cells.EXPONENT}
        units = [cell for unit, cell in self.units.items() if unit != PLAIN or not is_money]
        for first, other in pairwise(units):
            raise other.refusal(f'is in other units than "{first.text}". Write them alike.')
        if self.pairs and not _are_times_of_day(self.pairs):
            cell = self.pairs[max(self.pairs)]
            raise cell.refusal(
                "could be hours and minutes, or minutes and seconds. "
                f"Write all three fields: {cell.text}:00 or 0:{cell.text:0>5}."
            )
        drops = [(late, early) for late, early in pairwise(self.hours) if early < late]
        if len(drops) == 1 and max(self.hours) < 24 and drops[0][0] - drops[0][1] > 16:
            raise self.hours[drops[0][1]].refusal(
                "seems to be on the next day. Write the date before each time, or go on past 24:00."
            )

    def remarks(self, mark: str) -> Iterator[str]:
        """What a reader of the report could not take for granted."""
        for held, cell in self.either.items():
            if held != mark or (held == "," and not self.marks):
                yield f"{cell.text} is read as {cells.to_number(cell.text, mark):g}"
        for unit, cell in self.units.items():
            if unit == SECONDS or unit in cells.EXPONENT:
                number = cells.to_number(cell.text, mark)
                yield f"{cell.text} is read as {number:.12g}{' seconds' * (unit == SECONDS)}"


def _are_times_of_day(hours: dict[int, Cell]) -> bool:
    """A stopwatch starts near zero, and has no reason to stop at 23."""
    return max(hours) == 23 or (min(hours) >= 6 and max(hours) < 24)
