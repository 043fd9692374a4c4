"""Compressed files, JSON, folders of Parquet files, and what only a workbook has."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from compression import zstd
from datetime import time, timedelta

import openpyxl
import pandas as pd
import pytest

from symgd.data import Reading, Wanted, archives, load
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
GROUPED = Wanted(("y", "m", "x"), ("y", "g"), label="g")
FRAME = pd.DataFrame({"x": [1, 2, 3], "y": [0.5, None, 1.234]})
ROWS = {"y": [0.5, 1.234], "x": [1, 3]}


def lists(data):
    return {name: values.tolist() for name, values in data.arrays.items()}


def zipped(content, *others):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("runs/a.csv", "__MACOSX/runs/._a.csv", *others):
            archive.writestr(name, content)
        archive.mkdir("runs")
    return file.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compressed_file_is_read_as_what_it_holds(read_file, pack):
    for content in (FRAME.to_csv().encode("utf-16"), FRAME.to_json().encode(), FRAME.to_parquet()):
        assert lists(read_file(pack(content))) == ROWS
    with pytest.raises(InputError, match="cannot be read"):
        read_file(pack(FRAME.to_csv().encode())[:-12])


@pytest.mark.parametrize("pack", PACKERS)
def test_a_file_that_unpacks_to_far_too_much_is_refused(read_file, pack, monkeypatch):
    monkeypatch.setattr(archives, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        read_file(pack(b"x,y\n" + b"1,2\n" * 500_000))


def test_a_zip_of_several_files_is_refused_with_their_names(read_file):
    with pytest.raises(InputError, match=r"2 files: runs/a\.csv, b\.csv"):
        read_file(zipped(b"x,y\n1,2\n", "b.csv"))


RECORDS = [{"x": 1, "y": 0.5}, {"x": 2}, {"y": "1.234", "x": 3, "tags": [1]}]
DOCUMENTS = {
    **{way: FRAME.to_json(orient=way) for way in ("records", "columns", "index", "split", "table")},
    "lines": FRAME.to_json(orient="records", lines=True),
    "lists": json.dumps(FRAME.to_dict("list") | {"title": "run 7"}, indent=2),
    "rows": json.dumps([["x", "y"], *FRAME.to_numpy().tolist()]),
    "wrapped": json.dumps({"meta": {"y": "volts"}, "result": {"rows": RECORDS}}),
    "byte-order mark": "\ufeff\n" + json.dumps(RECORDS),
}


@pytest.mark.parametrize("shape", DOCUMENTS)
def test_json_of_any_usual_shape_is_a_table(read_file, shape):
    data = read_file(DOCUMENTS[shape])
    assert lists(data) == ROWS
    assert data.notes == ("1 row is left out for a missing value in y (row 2).",)


def test_json_rows_take_names_and_nested_fields_have_dotted_ones(read_file):
    assert lists(read_file(FRAME.to_json(orient="values"), names=("x", "y"))) == ROWS
    data = read_file('[{"y": 1, "at": {"x": 2}}]', Wanted(("y", "at.x"), ("y",)))
    assert lists(data) == {"y": [1], "at.x": [2]}


def test_a_second_json_table_that_would_do_is_pointed_out(read_file):
    notes = read_file(json.dumps({"train": RECORDS, "test": RECORDS})).notes
    assert notes[0].startswith("Only train is read")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"x": 1, "y": 2},]', "not valid JSON.* line 1"),
        ('{"x": 1, "y": 2}\n{"x": 2, "y"\n', "not valid JSON"),
        ("[" * 1_000_000, "nested too deeply"),
        ('[{"x": 1, "z": 2}]', "no column y .* are: x, z"),
        ('[{"x": 1, "y": "oops"}]', 'row 1, column y: "oops"'),
        ('{"x": [1, 2], "y": [1]}', "x has 2, y has 1"),
        ('[["x", "y"], [1]]', "rows of one length"),
        ('[["y", "y"], [1, 2]]', "Rename one"),
        ("[[1, 2]]", "--names"),
        ("[]", "No table"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_refused_with_its_cause(read_file, content, message):
    with pytest.raises(InputError, match=message):
        read_file(content)


@pytest.mark.parametrize("index", [pd.RangeIndex(9, 0, -3), pd.Index([9.0, 6, 3])])
def test_the_saved_index_of_a_frame_is_a_column(tmp_path, index):
    frame = pd.DataFrame({"y": [1, 2, 3]}, index.rename("x"))
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=2)
    assert lists(load(path, LINE)) == {"y": [1, 2, 3], "x": [9, 6, 3]}


def test_a_folder_of_parquet_files_is_one_table_with_its_partitions_as_columns(tmp_path):
    columns = {"g": ["a/b", "c", "c", "c"], "x": [2, 10, 2, None], "y": [1.0, 2, 3, 4]}
    pd.DataFrame(columns).convert_dtypes().to_parquet(tmp_path, partition_cols=["g", "x"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").touch()
    data = load(tmp_path, GROUPED)
    assert (lists(data), data.groups.labels) == ({"y": [1, 3, 2], "x": [2, 2, 10]}, ["a/b", "c"])
    assert data.notes[0].startswith("1 row is left out")


def test_the_files_of_a_folder_may_differ_in_order_but_not_in_columns(tmp_path):
    FRAME[:1].to_parquet(tmp_path / "1.parquet")
    FRAME[1:][["y", "x"]].to_parquet(tmp_path / "2.parquet")
    assert lists(load(tmp_path, LINE)) == ROWS
    FRAME[["y"]].to_parquet(tmp_path / "0.parquet")
    with pytest.raises(InputError, match=r"differ: 0\.parquet has the columns y, but 1\.parquet"):
        load(tmp_path, LINE)


def sheet_of(book, name, *rows, state="visible"):
    sheet = book.create_sheet(name)
    sheet.sheet_state = state
    for row in rows:
        sheet.append(row)
    return sheet


def test_a_hidden_sheet_is_read_only_if_no_other_will_do_or_if_it_is_named(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    sheet_of(book, "old", ["x", "y", "c"], [1, 100, 0], state="hidden")
    book.save(path)
    assert "old is hidden" in load(path, LINE).notes[0]
    sheet_of(book, "new", ["x", "y"], [1, 2])
    book.save(path)
    assert (load(path, LINE).arrays["y"], load(path, LINE).notes) == (2, ())
    assert load(path, LINE, Reading(sheet="old")).arrays["y"] == 100


def test_a_merged_label_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Run 7"], ["g", "x", "y"], ["a", 1, 2], [None, None, 3], ["b, c", 2, 5], [None, 3, 6]]
    sheet = sheet_of(book, "data", *rows, [], ["Summe", 7, 16], ['A "remark'])
    for cells in ("A1:C1", "A3:A4", "B3:B4", "A5:A6", "F8:G20"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    data = load(tmp_path / "a.xlsx", GROUPED)
    assert lists(data) == {"y": [2, 3, 5, 6], "x": [1, 1, 2, 3]}
    assert (data.groups.labels, data.groups.sizes.tolist()) == (["a", "b, c"], [2, 2])


def test_a_column_of_a_sheet_needs_no_header_unless_it_is_used(tmp_path):
    book = openpyxl.Workbook()
    sheet_of(book, "data", ["x", "y"], [1, 5, 0.1], [2, 7, 0.2])
    book.save(tmp_path / "a.xlsx")
    assert lists(load(tmp_path / "a.xlsx", LINE)) == {"y": [5, 7], "x": [1, 2]}


def test_times_and_durations_in_a_sheet_become_seconds(tmp_path):
    book = openpyxl.Workbook()
    rows = [[time(0, 30), timedelta(hours=30)], [time(1, 0, 0, 500_000), timedelta(seconds=1.5)]]
    sheet_of(book, "data", ["x", "y"], *rows)
    book.save(tmp_path / "a.xlsx")
    assert lists(load(tmp_path / "a.xlsx", LINE)) == {"y": [108_000, 1.5], "x": [1800, 3600.5]}
