"""Text files as people save them."""

import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from symgd.data import Wanted, load
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
ROWS = {"y": [1200.5, -3, 0.25], "x": [1, 2.5, 3]}
BODY = "1,1200.5\n2.5,-3\n3,0.25\n"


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
    "comments after rows": "x,y # in volts\n1,1200.5 # redo, twice\n2.5,-3 // ok\n3,0.25,# 5\n",
    "comments after aligned rows": 'x y # 2 runs\n1 1200.5\n2.5 -3 # 7 8\n3 0.25 # "ok"?\n',
    "notes beside": "x,y,,gain,5\n1,1200.5,,7\n2.5,-3,redo\n3,0.25\n",
    "a column that the header leaves empty": "y,x,\n1200.5,1,7\n-3,2.5,8\n0.25,3,9\n",
    "a note on every row": "x y\n1.0 1200.5 ok\n2.5 -3 ok\n3 0.25 too low\n",
    "label before the header": "Data columns:  x  y\n" + BODY.replace(",", " "),
    "label in a comment": "# Fields: x,y\n" + BODY,
    "tecplot": 'TITLE = "y of x"\nVARIABLES = "x", "y"\n' + BODY.replace(",", " "),
    "header spaced, rows not": "# x y\n" + BODY,
    "rows spaced, header not": "# x, y\n" + BODY.replace(",", " "),
    "sign in a cell of its own": "#\tx\ty\n" + BODY.replace(",", "\t"),
    "preamble with the names": (
        "Data:  1 Response (y = load)\n       1 Predictor (x = time)\n       3 Observations\n"
        "Model: 2 Parameters (m and c)\n  y = m * x  +  e\n  y = c + e\n"
        "  m =  1  2  2.5E-01  1.0E-02\n  c = 5 7.0\nDegrees of Freedom:  1\n\n"
        "Data:   y      x\n  1200.5E0  1E0\n  -3E0  2.5E0\n  .25E0  3E0\n"
    ),
    "formula above as many columns": "y = m * x + c\nx y d e f g h\n"
    + BODY.replace("\n", ",0,0,0,0,0\n").replace(",", " "),
    "padded by a spreadsheet": ("x,y\n" + BODY).replace("\n", ",,,\n"),
    "r": '"x" "y" "g"\n"7" 1 1200.5 "a"\n"2" 2.5 -3 "b"\n"3" 3 0.25 "a"\n',
    "r with commas": '"x","y"\n"1",1,1200.5\n"2",2.5,-3\n"3",3,0.25\n',
    "r without quotes": "x\ty\n1\t1\t1200.5\n2\t2.5\t-3\n4\t3\t0.25\n",
    "r with words": "x,y,g\nMazda RX4,1,1200.5,a\nFiat,2.5,-3,b\nVolvo,3,0.25,\n",
    "r with an empty column": '"x"\t"y"\t"n"\n"1"\t1\t1200.5\t\n"2"\t2.5\t-3\t\n"3"\t3\t0.25\t\n',
    "printed frame": "     x       y  g\n4  1.0  1200.5  a\n0  2.5    -3.0  b\n2  3.0    0.25  c\n",
    "trailing tabs": "n\tx\ty\tz\na\t1\t1200.5\t0\t\nb\t2.5\t-3\t0\t\nc\t3\t0.25\t0\t\n",
    "json above": '{"gain": 5}\nx,y\n' + BODY,
    "section above": "[Data]\nx,y\n" + BODY,
    "money": 'x,y\n£1,"$1,200.50"\n£2.50,($3.00)\n3,$ 0.25\n',
    "euros": "x;y\n1;1.200,50 €\n2,5;-3\xa0€\n3;0,25€\n",
    "per cent": "x;y\n100%;120050 %\n250%;-300 %\n300,0%;25 %\n",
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
        ("x,y\n24/01/15,1\n24/01/16,2\n", "may begin with the year.*--dates ymd"),
        ("x,y\n<0.1,<0.1\n1,2\n", 'line 2, column y: "<0.1" is not a number'),
        ("x,y\n1,2\n>9,>9\n", 'line 3, column y: ">9" is not a number'),
        ("x,y\n1,2\nnew probe,here\n3,4\n", 'line 3, column y: "here" is not a number'),
        ("x,y\n1,2\n\nx,y\n3,4\n", 'line 4, column y: "y" repeats the header'),
        ("x,y\n1,2,5\n2,4,5\n", "line 2 has 3 cells for 2 columns"),
        ("x,y\n1,1,200.5\n2,1,300.5\n", "line 2 has 3 cells for 2 columns"),
        ("x,y,n\n1,2,a\n3,4,5,b\n", "line 3 has 4 cells for 3 columns"),
        ("x y\n2024-01-01 10:00:00 2\n2024-01-02 10:00:00 3\n", "has 3 cells for 2 columns"),
        ("x\ty\tn\n1\t5\t6\t\n2\t7\t8\t\n", "first column or the last has no name"),
        ("x y z\n1 5 6 a\n2 7 8 b\n", "first column or the last has no name"),
        ("x,y\n1,5%\n2,6\n", 'line 3, column y: "6" is in other units than "5%"'),
        ("x,y\n1,$5\n2,€6\n", "other units"),
        ("x,y\n45,1\n0:01:30,2\n", "other units"),
        ("x,y\n0:30,1\n1:00,2\n", "hours and minutes, or minutes and seconds.* 0:01:00"),
        ("x,y\n23:59:59,1\n00:00:01,2\n", "line 3, .* next day"),
        ("x y\n1 2.5 %\n", "3 cells for 2 columns"),
        ("x,y\n5 m,1\n", '"5 m" is not a number'),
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
        ("24-02-01", "24-03-02 12:00", "ymd"),
        ("24-Feb-01", "2024-Mar-02 12:00", "ymd"),
    ],
)
def test_dates_in_any_spelling_become_days(read, first, second, dates):
    data = read(f"x;y\n{first};1\n{second};2\n", dates=dates)
    assert data.arrays["x"].tolist() == [0, 30.5]
    assert data.epochs == {"x": np.datetime64("2024-02-01")}


@pytest.mark.parametrize(
    "day", ["15-Jan-74", "15/01/74", "15-01-74", "74-01-15", "Jan 15, 74", "15JAN74"]
)
def test_a_two_digit_year_has_one_century_in_every_spelling(read, day):
    assert read(f"x;y\n{day};1\n").epochs == {"x": np.datetime64("1974-01-15")}


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("10:00:01", 36001),
        ("9:30", 34200),
        ("12:15 AM", 900),
        ("1:00:00 pm", 46800),
        ("01:30.5", 90.5),
        ("00:00:01,25", 1.25),
        ("100:00:00", 360000),
        ("-0:00:05", -5),
        ("1 days 00:00:02", 86402),
        ("-1 days +23:59:59", -1),
        ("2 days, 0:00:00", 172800),
        ("PT1H30M", 5400),
        ("1h 30m", 5400),
        ("2.5 min", 150),
        ("250 ms", 0.25),
    ],
)
def test_times_and_durations_become_seconds(read, cell, seconds):
    data = read(f"x;y\n{cell};1\n")
    assert data.arrays["x"].tolist() == [seconds]
    assert data.notes == (f"In the column x, {cell} is read as {seconds} seconds.",)


def test_a_percentage_is_the_nearest_float_and_is_reported(read):
    data = read("x,y\n1,0.7%\n2,0\n")
    assert data.arrays["y"].tolist() == [0.007, 0]
    assert data.notes == ("In the column y, 0.7% is read as 0.007.",)


def test_a_comma_in_dollars_separates_thousands(read):
    assert read("x\ty\n1\t$1,234\n").arrays["y"] == 1234


@pytest.mark.parametrize("cell", ["-nan(ind)", "nan(1)", "+NaN", "NAN", "1.#QNAN", "-1.#IND00"])
def test_every_spelling_of_nan_is_missing(read, cell):
    assert lists(read(f"x,y\n1,2\n2,{cell}\n3,4\n")) == {"y": [2, 4], "x": [1, 3]}


def test_the_encoding_is_that_of_the_whole_file(read, monkeypatch):
    monkeypatch.setattr("symgd.data.files.CHUNK_BYTES", 8)
    for encoding in ("utf-8", "cp1252", "utf-16"):
        content = ("g,y\n" + "mm,1\n" * 9 + "µm,2\n").encode(encoding)
        assert read(content, Wanted(("y",), ("y",), label="g")).groups.labels == ["mm", "µm"]


def test_lines_that_are_passed_over_are_counted(read):
    assert read("x,y\n?,?\n1,2\n# 2,9\n3,4,redo\n# 4,9\n").notes == (
        "Line 2 is taken for units, not data: ?, ?.",
        "2 lines are left out for beginning with # (the first is line 4).",
        "Notes beside the table are passed over, from line 5 on.",
    )


def test_a_long_gap_in_dates_that_are_settled_late_is_only_missing(read):
    data = read("x,y\n01/02/2024,1\n" + "NA,1\n" * 30 + "01/13/2024,2\n")
    assert data.arrays["x"].tolist() == [0, 11]


def test_one_day_past_the_twelfth_settles_the_order(read):
    assert read("x,y\n01.02.2024,1\n13.02.2024,2\n").arrays["x"].tolist() == [0, 12]


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "\ufeff" + BODY,
        "Run 7\n" + BODY.replace(",", " "),
        "a,b\n" + BODY,
        BODY.replace("-3", "-3,,redo").replace("0.25", "0.25,,too"),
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


def test_labels_that_spell_one_word_are_one_group(read):
    content = "g,y\nCAFÉ,0\ncafé,1\ncafe\u0301,2\nCafé.,3\n"
    data = read(content, Wanted(("y",), ("y",), label="g"))
    assert (data.groups.labels, data.groups.sizes.tolist()) == (["café"], [4])
    assert data.notes == ("These are fitted as one group: CAFÉ = café = Café..",)


@pytest.mark.parametrize("pair", [("Co", "CO"), ("aabb", "AABB"), ("AaBb", "AABb")])
def test_labels_whose_letter_case_may_matter_stay_apart_and_are_pointed_out(read, pair):
    data = read("g,y\n{},1\n{},2\n".format(*pair), Wanted(("y",), ("y",), label="g"))
    assert data.groups.labels == list(pair)
    assert data.notes[0].startswith("These are fitted as two groups")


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
