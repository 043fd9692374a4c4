"""The same rows read alike in a small file, in a large one, and split over several."""

import random
from itertools import pairwise
from types import SimpleNamespace

import dask
import numpy as np

from symgd.data import Reading, Wanted, cluster, load, text
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
# A column is mostly of one family, so that many tables can be read, and others only just not.
FAMILIES = [
    ["1", "20", "0", "-3", "+4", " 5 "],
    ["1.234", "12.500", "7"],
    ["1,234", "12,500", "7"],
    ["0.5", "1.234", "1e3", ".5", "2.", "1,200.5"],
    ["0,5", "1,234", "1.234", "1.200,5"],
    ["2.5%", "1.234%", "0"],
    ["$5", "$1,234", "6"],
    ["01/02/2024", "03/03/2024", "04/05/24"],
    ["13/02/2024", "01/02/2024", "15-Jan-74", "15/01/74", "2024-02-01"],
    ["02/13/2024", "01/02/2024"],
    ["24-01-15", "74-01-15", "15-01-24"],
    ["10:00:01", "11:30", "1 days 00:00:00"],
    ["1700000000000000001", "1700000000000000300"],
]
ODD = ["", "NA", "-nan(ind)", "nan(1)", "NAN", "#N/A", "inf", "µ", "3 # redo", "true", "0x10"]
ONE_PROCESS = SimpleNamespace(
    persist=lambda parts: dask.persist(*parts, scheduler="sync"),
    compute=lambda results, sync: dask.compute(*results, scheduler="sync"),
    close=lambda: None,
)


def random_table(seed):
    draw = random.Random(seed)
    separator = draw.choice(",;\t")

    def column():
        usual = draw.choice(FAMILIES)
        cells = draw.choices(draw.sample(usual, draw.randint(1, len(usual))), k=40)
        for _ in range(draw.randrange(3)):
            cells[draw.randrange(40)] = draw.choice(draw.choice([usual, ODD, *FAMILIES[:5]]))
        return [f'"{cell}"' if separator in cell else cell for cell in cells]

    notes = ["a"] * 39 + [draw.choice("aµ")]
    rows = zip(["x", *column()], ["y", *column()], ["n", *notes], strict=True)
    cuts = [1, *sorted(draw.sample(range(2, 40), 2)), 41]
    return [separator.join(row) + "\n" for row in rows], cuts


def outcome(source, **options):
    try:
        data = load(source, LINE, Reading(**options))
    except InputError as error:
        assert error.__cause__ is None
        return "refused"
    return {name: values.tolist() for name, values in data.sample(99).items()}, data.epochs


def test_size_and_splitting_make_no_difference(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_connect", lambda address: ONE_PROCESS)
    read = 0
    for seed in range(120):
        lines, cuts = random_table(seed)
        (whole := tmp_path / "whole.csv").write_text("".join(lines), "cp1252")
        for number, (start, end) in enumerate(pairwise(cuts)):
            (tmp_path / f"{number}.txt").write_text(lines[0] + "".join(lines[start:end]), "cp1252")

        small = outcome(whole)
        assert outcome(tmp_path / "*.txt", scheduler="never contacted") == small, seed
        with monkeypatch.context() as large:
            large.setattr(text, "ARROW_CHARACTERS", 0)
            large.setattr(text, "BLOCK_CHARACTERS", 80)
            large.setattr(text, "TAIL_LINES", 3)
            assert outcome(whole) == small, seed
        read += small != "refused"
    assert 30 < read < 90


def test_the_last_row_of_a_large_file_can_settle_how_the_first_is_read(read_file):
    data = read_file("x;y\n" + "01/02/2024;1,234\n" * 30_000 + "02/13/2024;0.5\n")
    assert data.epochs == {"x": np.datetime64("2024-01-02")}
    assert data.arrays["y"][[0, -1]].tolist() == [1234, 0.5]


def test_one_cell_deep_in_a_large_file_shows_the_decimal_mark(read_file):
    rows = "1;2,345\n" * 40_000
    data = read_file(f"x;y\n{rows}1;2,5\n{rows}1.234;1\n")
    assert data.arrays["x"][-1] == 1234
