"""What the formula asks of a table, and how the user asks for it to be read."""

from dataclasses import dataclass

from symgd.data.times import ORDERS
from symgd.errors import InputError

APPLIES_TO = {
    "names": "text files, workbooks and plain arrays, whose columns may have no names",
    "dates": "dates written as text in a column that the formula uses",
    "decimal": "numbers written as text",
    "sheet": "workbooks",
    "encoding": "text files",
    "scheduler": "files and Dask collections",
}


@dataclass(frozen=True)
class Wanted:
    """The names of a fit. Those that are columns are data, and the rest are parameters."""

    names: tuple[str, ...]
    required: tuple[str, ...] = ()  # must be columns
    parameters: frozenset[str] = frozenset()  # match a column only if spelled exactly like it
    matrices: tuple[str, ...] = ()  # a 2-D column, or the columns x1, x2, ... side by side
    positive: tuple[str, ...] = ()
    non_negative: tuple[str, ...] = ()
    label: str | None = None  # the column that groups the rows
    fallback: tuple[str, ...] = ()  # tried only if no name outside `required` is a column
    origins: tuple[tuple[str, int], ...] = ()  # if such a name is a column, it is counted from this
    by_place: bool = False  # rows are found by their numbers, so one with a gap stays
    whole: str | None = None  # the matrix that all of a file is
    # The names on the left of each line. If several lines have columns there, a gap costs no row.
    responses: tuple[tuple[str, ...], ...] = ()
    measured: tuple[str, ...] = ()  # at least one of them has to be a column

    @property
    def expected(self) -> tuple[str, ...]:
        """Those that match a header in any letter case, unless they are `parameters`."""
        return (*self.needed, *self.positive)

    @property
    def needed(self) -> tuple[str, ...]:
        """Every name that has to be a column."""
        return self.required if self.label is None else (*self.required, self.label)


class Inapplicable(InputError):
    def __init__(self, option: str, origin: str) -> None:
        super().__init__(option, origin)
        self.option, self.origin = option, origin

    def __str__(self) -> str:
        return (
            f"The option {self.option} does not apply to {self.origin}: "
            f"it is for {APPLIES_TO[self.option]}. Leave it out."
        )


@dataclass(frozen=True)
class Reading:
    """The user's options. Each is a keyword and a flag of the same name."""

    names: tuple[str, ...] | None = None
    dates: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.dates not in (None, *ORDERS):
            raise InputError(f"dates must be dmy, mdy or ymd, not {self.dates!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.names is not None and (isinstance(self.names, str) or len(self.names) == 0):
            raise InputError("names must be a list with one name per column, such as x, y.")

    @property
    def given(self) -> list[str]:
        return [option for option in APPLIES_TO if getattr(self, option) is not None]

    def refuse(self, origin: str, *options: str) -> None:
        """Stop if one of these options was given, because it would have no effect."""
        for option in options:
            if getattr(self, option) is not None:
                raise Inapplicable(option, origin)
