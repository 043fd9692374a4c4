"""Binary files, and data too large to hold or to copy."""

import operator
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

from symgd.data import Reading, Wanted, dataset, load, storage, text
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
WIDE = Wanted(("y", "w", "x"), ("y",), matrices=("w", "x"))
FRAME = pd.DataFrame({"x": [1, 2, 3], "y": [0.1, np.nan, 1.234]})
WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=100),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "npy": lambda frame, path: np.save(path, frame.to_records(index=False)),
    "npz": lambda frame, path: np.savez_compressed(path, **frame),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, suffix):
    WRITERS[suffix](FRAME, path := tmp_path / f"table.{suffix}")
    arrays = load(path, LINE).arrays
    assert (arrays["x"].tolist(), arrays["y"].tolist()) == ([1, 3], [0.1, 1.234])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "npz"])
def test_a_damaged_file_is_bad_input(tmp_path, suffix):
    WRITERS[suffix](FRAME, path := tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read"):
        load(path, LINE)


def test_a_wrong_path_is_refused_with_a_suggestion(tmp_path):
    (tmp_path / "decay.csv").touch()
    with pytest.raises(InputError, match=r"no file .* Did you mean decay\.csv"):
        load(tmp_path / "decai.csv", LINE)
    with pytest.raises(InputError, match="cannot be read"):
        load(tmp_path, LINE)


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([1, None]))
    np.savez(tmp_path / "a.npz", y=np.array([1, None]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="cannot be read"):
            load(tmp_path / name, LINE)


def test_an_npy_file_is_mapped_and_not_read(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((5, 4), "f4"))
    x = load(tmp_path / "a.npy", WIDE, Reading(names=("y", "x"))).arrays["x"]
    assert (x.shape, x.dtype, x.flags.writeable) == ((5, 3), "f4", False)


def test_the_sheet_that_holds_the_names_is_found(tmp_path):
    rows = [["Run 7"], [], [None, "x", "y"], [None, date(2024, 1, 1), 1.234]]
    rows += [[None, date(2024, 1, 2), "#DIV/0!"], [None, date(2024, 1, 3), "2,5"]]
    path = workbook(tmp_path / "a.xlsx", notes=[["y"], [1]], first=rows, other=[["x", "y"], [0, 9]])
    with pytest.raises(InputError, match=r"sheet first.*line 6, column y"):
        load(path, LINE)
    assert load(path, LINE, Reading(sheet="other")).arrays["y"] == 9
    with pytest.raises(InputError, match="Did you mean other"):
        load(path, LINE, Reading(sheet="otehr"))


def test_a_second_sheet_that_would_do_is_pointed_out(tmp_path):
    path = workbook(tmp_path / "a.xlsx", a=[["x", "y"], [1, 2]], b=[["x", "y"], [3, 4]])
    assert load(path, LINE).notes == ("Only the sheet a is read. Choose another (b) with --sheet.",)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npy"])
def test_a_streamed_file_gives_the_rows_and_the_sample_of_one_in_memory(
    tmp_path, monkeypatch, suffix
):
    y = np.where(np.arange(1000) % 7, np.arange(1000.0), np.nan)
    frame = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=1000)[::-1], "y": y})
    WRITERS[suffix](frame, path := tmp_path / f"table.{suffix}")
    whole = load(path, LINE)
    monkeypatch.setattr(storage, "STREAM_BYTES", 2000)
    monkeypatch.setattr(storage, "COPY_BYTES", 2000)
    monkeypatch.setattr(dataset, "PART_BYTES", 2000)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 2000)
    data = load(path, LINE)

    assert (data.arrays, data.rows, data.notes) == (None, 857, whole.notes)
    parts = data.reduce(lambda part: [part], operator.add)
    assert len(parts) > 5
    for name in "xy":
        assert np.array_equal(np.concatenate([part[name] for part in parts]), whole.arrays[name])
        assert np.array_equal(data.sample(50, 3)[name], whole.sample(50, 3)[name])
        assert np.array_equal(data.sample(5000)[name], whole.arrays[name])
    assert load(path, Wanted(("y",), ("y",), label="x")).arrays is not None


def test_a_large_matrix_with_missing_rows_is_not_copied(monkeypatch):
    monkeypatch.setattr(storage, "COPY_BYTES", 100)
    monkeypatch.setattr(dataset, "PART_BYTES", 400)
    x = np.ones((100, 4))
    x[:15, 2] = np.nan
    data = load({"x": x, "y": np.ones(100)}, WIDE)
    assert (data.arrays, data.rows) == (None, 85)
    assert data.reduce(lambda part: part["x"].sum(), operator.add) == 340


def test_a_sample_is_in_order_and_spread_over_all_rows():
    y = load({"y": np.arange(1e5)}, LINE).sample(1000)["y"]
    assert len(y) == 1000
    assert (np.diff(y) > 0).all()
    assert y.mean() == pytest.approx(5e4, rel=0.05)


def test_a_matrix_is_put_together_from_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50)
    rows = np.arange(300.0).reshape(100, 3)
    np.savetxt(tmp_path / "a.txt", rows, "%g", header="y x1 x2")
    assert np.array_equal(load(tmp_path / "a.txt", WIDE).arrays["x"], rows[:, 1:])
