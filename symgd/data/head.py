"""The first lines of a text or a sheet, in which the table must begin."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from symgd.data.rows import Row, Separator

HEAD_LINES = 1000  # the header must be among these
LINES_READ = HEAD_LINES + 50  # with some rows below it


class Head:
    def __init__(
        self,
        origin: str,
        lines: list[str],
        separators: Sequence[Separator],
        row: Callable[[int, Separator], Row],
    ) -> None:
        """`row` gives the row that begins on one of the lines, as a separator would split it."""
        self.origin, self.lines, self.separators, self.row = origin, lines, separators, cache(row)
        self.filled = [bool(line.strip(' \t\n,;|"')) for line in lines]

    def below(self, start: int, separator: Separator) -> Iterator[Row]:
        """The rows from this line on that are not empty or plainly comments."""
        while start < len(self.lines):
            if self.filled[start]:
                row = self.row(start, separator)
                if row.cells and not self.lines[start].lstrip().startswith("# "):
                    yield row
                start = row.end
            else:
                start += 1
