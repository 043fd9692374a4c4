"""Text files as people save them."""

import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from symgd.data import Reading, Wanted, load, text
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
ROWS = {"y": [1200.5, -3, 0.25], "x": [1, 2.5, 3]}
BODY = "1,1200.5\n2.5,-3\n3,0.25\n"


@pytest.fixture(params=["python", "arrow", "small blocks"])
def read(request, tmp_path, monkeypatch):
    """Reads text in each of the ways that a file may be read, depending on its size."""
    if request.param != "python":
        monkeypatch.setattr(text, "ARROW_CHARACTERS", 0)
    if request.param == "small blocks":
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 40)

    def read(content, wanted=LINE, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, wanted, Reading(**options))

    return read


def lists(data):
    return {name: values.tolist() for name, values in data.arrays.items()}


SPELLINGS = {
    "clean": "x,y\n" + BODY,
    "no last line end": "x,y\n" + BODY.strip(),
    "windows": "\ufeff" + ("x,y\n" + BODY).replace("\n", "\r\n"),
    "old mac": ("x,y\n" + BODY).replace("\n", "\r"),
    "utf-16": ("x,y\n" + BODY).replace(",", "\t").encode("utf-16"),
    "cp1252": ("Température\nx,y\n" + BODY).encode("cp1252"),
    "decimal commas": "x;y\n1;1200,5\n2,5;-3\n3;0,25\n",
    "dots for thousands": "sep=;\nx;y\n1;1.200,5\n2,5;-3\n3;0,25\n",
    "commas for thousands": 'x,y\n1,"1,200.5"\n2.5,-3\n3,0.25\n',
    "typeset": "x\ty\n1\t1\u202f200.5\n2.5\t−3\n3\t2.5D-1\n",
    "aligned": "   x       y\n   1  1200.5\n 2.5      -3\n   3    0.25\n",
    "aligned names": "run no  x    y\n1       1    1200.5\n2       2.5  -3\n3       3    0.25\n",
    "savetxt": "# y = m * x + c\n# x y\n" + BODY.replace(",", " "),
    "markdown": "| x | y |\n|---|---|\n| 1 | 1200.5 |\n| 2.5 | -3 |\n| 3 | 0.25 |\n",
    "title with the names": "y against x\nx y z\n1 1200.5 0\n2.5 -3 0\n3 0.25 0\n",
    "settings above": 'Run 7, "cold\ny,volts\ngain,5\n\nx,y\n' + BODY,
    "units": "x,y\nm,kg\n" + BODY,
    "empty rows": "\n,\nx,y\n\n1,1200.5\n,\n \n2.5,-3\n3,0.25\n,\n\n",
    "spaces and case": ' X , "Y"\n1 , 1200.5\n2.5, "-3"\n3,0.25 \n',
    "trailing separators": "x,y\n" + BODY.replace("\n", ",\n"),
    "comments": "n,x,y\n1,1,1200.5\n#2,9,9\n3,2.5,-3\n# done, or, not\n4,3,0.25\n",
    "hash labels": "n,x,y\n#1,1,1200.5\n#2,2.5,-3\n#3,3,0.25\n",
    "wrapped cells": 'x,y,"a\nb"\n1,1200.5,"c\n\nd"\n2.5,-3,5" disk\n3,0.25\n',
    "totals": "n,x,y\na,1,1200.5\nb,2.5,-3\nc,3,0.25\nTotal,6.5,1197.75\n",
    "categories": "n,x,y\naverage,1,1200.5\ngood,2.5,-3\naverage,3,0.25\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_untidy_file_gives_the_same_rows_as_a_clean_one(read, spelling):
    data = read(SPELLINGS[spelling])
    assert lists(data) == ROWS
    assert not any("missing" in note for note in data.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_are_found_in_every_usual_encoding(read, encoding):
    data = read("y,T (°C),µ\n1,2,3\n".encode(encoding), Wanted(("y", "T (°C)", "μ"), ("y",)))
    assert lists(data) == {"y": [1], "T (°C)": [2], "μ": [3]}


def test_another_encoding_can_be_named(read):
    data = read("y,θ\n1,2\n".encode("cp1253"), Wanted(("y", "θ"), ("y",)), encoding="cp1253")
    assert data.arrays["θ"] == 2
    for encoding in ("ascii", "klingon"):
        with pytest.raises(InputError, match=encoding):
            read("y,θ\n1,2\n", encoding=encoding)


def test_decimal_text_is_rounded_correctly(read):
    values = np.random.default_rng(0).integers(0, 0x7FE << 52, 200).view(float)
    texts = [*map(repr, values.tolist()), "9007199254740993", "1.00000000000000011102230246251566"]
    for mark in ".,":
        data = read("x;y\n" + "".join(f"1;{t.replace('.', mark)}\n" for t in texts))
        assert data.arrays["y"].tolist() == list(map(float, texts))


def test_missing_cells_cost_a_row_only_in_a_used_column(read):
    data = read("x,y,z\n1,1,\n#N/A,2,0\n3,,0\n4,#DIV/0!,0\nNA,NA,0\n6,6,oops\n")
    assert lists(data) == {"y": [1, 6], "x": [1, 6]}
    assert data.notes[0].startswith("4 rows are left out")
    assert "line 3" in data.notes[0]


def test_a_row_of_units_is_reported(read):
    assert read(SPELLINGS["units"]).notes == ("Line 2 is taken for units, not data: m, kg.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\nx,y\n1,2\n\n3,4 kg\n", 'line 5, column y: "4 kg" is not a number'),
        ("x,y\n" + "1,2\n" * 30 + "3,1e999\n", 'line 32, column y: "1e999" is infinite'),
        ("x,y\n" + "1,2\n" * 30 + "\n3,-inf\n", 'line 33, column y: "-inf"'),
        ("x,y\n1,oops\n3,4\n", 'line 2, column y: "oops"'),
        ("x,y\n1,1_0\n", '"1_0" is not a number'),
        ("x,y\n1,2\n3,4,5\n", "line 3 has 3 cells for 2 columns"),
        ("x y z\n1 2 3\n4 5\n", "line 3 has 2 cells for 3 columns"),
        ('x,y,z\n1,2,"a\n3,4,b\n', "line 2: .* quotation mark"),
        ('x,y,z\n1,2,"\n3,4,"\n', "line 2: .* quotation mark"),
        ("x;y\n1;0,5\n2;0.5\n", 'line 3, column y: "0.5" does not use'),
        ("x;y\n1;1.234\n", "could be 1.234 or 1234.*--decimal"),
        ("x\ty\n1\t1,234\n", "could be 1.234 or 1234.*--decimal"),
        ("x,y\n01/02/2024,1\n", "line 2, column x: .*--dates dmy"),
        ("x,y\n24-01-15,1\n", "may begin with the year"),
        ("x,y\n13/02/2024,1\n02/13/2024,1\n", "line 3, .* not a date in the order dmy"),
        ("x,y\n2024-02-30,1\n", "is not a date"),
        ("x,y,y\n1,2,3\n", "Rename one"),
        ("Run 7\nx,height\nm,m\n1,2\n", "no column y .* are: x, height"),
        ("x;height\n1,5;2,5\n", "no column y .* are: x, height"),
        ("1,2\n3,4\n", "Name the 2 columns"),
        ("x,y\n", "no rows"),
        ("", "nothing in"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_sigma_of_zero_is_refused_as_it_was_typed(read):
    with pytest.raises(InputError, match=r'line 3, column s: "0\.00" must be positive'):
        read("y,s\n1,1\n2,0.00\n", Wanted(("y",), ("y", "s"), positive=("s",)))


@pytest.mark.parametrize(
    ("content", "decimal", "y"),
    [
        ("x,y\n1,1.234\n", None, 1.234),
        ("x;y\n1;1,234\n", None, 1.234),
        ("x;y\n0,5;1.234\n", None, 1234),
        ("x;y\n0.5;1.234\n", None, 1.234),
        ("x;y\n1;1.234\n", ",", 1234),
        ("x;y\n1;1.234\n", ".", 1.234),
        ("x;y\n1;1.5\n", ",", 1.5),
        ("y\n1,5\n", None, 1.5),
    ],
)
def test_the_decimal_mark_comes_from_the_table_or_the_option(read, content, decimal, y):
    assert read(content, decimal=decimal).arrays["y"] == y


@pytest.mark.parametrize(
    ("first", "second", "dates"),
    [
        ("2024-02-01", "2024-03-02 12:00", None),
        ("2024/2/1", "2024-03-02T13:00:00+01:00", None),
        ("01/02/2024", "02/03/2024 12:00", "dmy"),
        ("2/1/24", "3/2/24 12:00 PM", "mdy"),
        ("1 Feb 2024", "March 2, 2024 12:00", None),
        ("01-Feb-24", "02-Mar-24 12:00:00", None),
    ],
)
def test_dates_in_any_spelling_become_days(read, first, second, dates):
    data = read(f"x;y\n{first};1\n{second};2\n", dates=dates)
    assert data.arrays["x"].tolist() == [0, 30.5]
    assert data.epochs == {"x": np.datetime64("2024-02-01")}


def test_one_day_past_the_twelfth_settles_the_order(read):
    assert read("x,y\n01.02.2024,1\n13.02.2024,2\n").arrays["x"].tolist() == [0, 12]


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "\ufeff" + BODY,
        "Run 7\n" + BODY.replace(",", " "),
        "a,b\n" + BODY,
        "1;1200,5\n2,5;-3\n3;0,25\n",
    ],
)
def test_headerless_columns_can_be_named(read, content):
    assert lists(read(content, names=("x", "y"))) == ROWS


def test_a_bad_first_row_without_a_header_is_not_taken_for_a_title_in_silence(read):
    assert 'below "1,oops"' in read("1,oops\n" + BODY, names=("x", "y")).notes[0]
    with pytest.raises(InputError, match=r"2 columns .* but 3 names"):
        read(BODY, names=("x", "y", "z"))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [("2 10", [2, 10]), ("0.5 2", [0.5, 2]), ("007 7", ["007", "7"]), ("Na None", ["Na", "None"])],
)
def test_labels_are_numbers_only_where_nothing_is_lost(read, cells, labels):
    content = "g,y\n" + "".join(f"{cell},1\n" for cell in cells.split() * 2)
    assert read(content, Wanted(("y",), ("y",), label="g")).groups.labels == labels


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["utf-16"])))
    data = load("-", LINE)
    assert (lists(data), data.origin) == (ROWS, "standard input")


PIECES = [*'xyg,;\t |\n\r"#-.e0123\0\ufeff', "x,y\n", "1,2\n", "NA", "1.234", "1/2/2024", "Total"]
SOUP = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
DAMAGED = st.builds(
    lambda whole, at, soup: whole[:at] + soup[:4] + whole[at + 1 :],
    st.sampled_from([s for s in SPELLINGS.values() if isinstance(s, str)]),
    st.integers(0, 60),
    SOUP,
)


@settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.one_of(SOUP, DAMAGED, st.binary(max_size=40)),
    st.sampled_from([None, None, ("x", "y")]),
    st.sampled_from([None, None, "x"]),
)
def test_any_file_gives_finite_rows_or_a_message_of_our_own(read, content, names, label):
    try:
        data = read(content, Wanted(LINE.names, ("y",), label=label), names=names)
    except InputError as error:
        assert error.__cause__ is None
    else:
        assert all(np.isfinite(v).all() and len(v) == data.rows for v in data.arrays.values())
