"""Mappings, frames and arrays."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from symgd.data import Reading, Wanted, as_numbers, load
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
WIDE = Wanted(("y", "w", "x"), ("y",), matrices=("w", "x"))
GROUPED = Wanted(("y", "m", "x"), ("y", "g"), label="g")


def lists(data):
    return {name: values.tolist() for name, values in data.arrays.items()}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).set_index("x"),
        lambda columns: pd.DataFrame(columns).to_records(),
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
    ],
)
def test_every_kind_of_frame_gives_the_same_rows(make):
    data = load(make({"x": [1, 2, None, 4], "y": [0.5, 1.234, 2.5, 3.5], "n": list("abcd")}), LINE)
    assert lists(data) == {"y": [0.5, 1.234, 3.5], "x": [1, 2, 4]}
    assert data.notes == ("1 row is left out for a missing value in x (row 3).",)


def test_float_arrays_are_used_in_place():
    x = np.arange(5.0)
    assert load({"x": x, "y": x}, LINE).arrays["x"] is x


def test_loading_arrays_imports_no_reader():
    code = (
        "import sys, symgd.data as d; d.load({'y': [1.0]}, d.Wanted(('y',), ('y',)));"
        "assert not {'pyarrow', 'pandas', 'dask', 'bs4'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_numbers_of_any_type_are_read_and_masked_ones_left_out():
    y = np.ma.array([1, 2, 3, 4, 5], mask=[0, 0, 0, 0, 1])
    data = load({"x": [Decimal("0.1"), "2.5", 1.234, True, 9], "y": y}, LINE)
    assert lists(data) == {"y": [1, 2, 3, 4], "x": [0.1, 2.5, 1.234, 1]}


def test_huge_values_are_not_taken_for_infinite():
    assert load({"y": np.full(3, 1.7e308)}, LINE).rows == 3


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, np.inf], 'row 2, column x: "inf" is infinite'),
        ([1, "two"], 'row 2, column x: "two" is not a number'),
        ([1, [2, 3]], "row 2, column x"),
        ([1, 10**400], "row 2, column x"),
        ([1, 2, 3], "x has 3, y has 2"),
        (5, "must be a list or an array"),
        (np.ones((2, 2)), r"dot\(w, x\)"),
        (np.array([1, 2], "m8[M]"), "is a duration of no fixed length"),
        ([None, np.nan], "no rows to fit"),
    ],
)
def test_a_bad_column_is_refused_by_name(x, message):
    with pytest.raises(InputError, match=message):
        load({"x": x, "y": [1, 2]}, LINE)


@pytest.mark.parametrize("source", [None, 3, object(), [], {}, np.ones((2, 2, 2)), ["a", "b"]])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(InputError):
        load(source, LINE)


def test_sigma_must_be_positive_and_counts_may_be_zero():
    columns = {"y": [1, 0], "s": [1, 0]}
    assert load(columns, Wanted(("y",), ("y",), non_negative=("y",))).rows == 2
    with pytest.raises(InputError, match='row 2, column s: "0" must be positive'):
        load(columns, Wanted(("y",), ("y", "s"), positive=("s",)))


def test_an_exact_name_wins_over_another_letter_case():
    wanted = Wanted(("y", "t", "T"), ("y",))
    assert load({"Y": [1], "T": [2]}, wanted).columns == {"y": "Y", "T": "T"}
    assert lists(load({"y": [1], "T": [2], "t": [3]}, wanted)) == {"y": [1], "t": [3], "T": [2]}


def test_a_name_with_a_start_is_not_matched_by_another_letter_case():
    columns = {"y": [1], "C": [2]}
    assert "c is read from the column C" in load(columns, LINE).notes[0]
    data = load(columns, Wanted(LINE.names, ("y",), frozenset("c")))
    assert (list(data.columns), data.notes) == (["y"], ())


@pytest.mark.parametrize(
    ("names", "headers", "columns", "note"),
    [
        ("y a x c", "x y A", "y x", "a is fitted as a parameter. Did you mean the column A?"),
        ("y a x b z", "x y Z", "y x", "z is fitted as a parameter. Did you mean the column Z?"),
        ("y m x c", "X Y", "Y X", "x is read from the column X."),
        ("y a x b z", "X Y Z", "Y X Z", "z is read from the column Z."),
        ("y a temp b flow", "y Temp Flow", "y Temp Flow", "flow is read from the column Flow."),
    ],
)
def test_another_letter_case_matches_only_if_the_model_lacks_its_data(
    names, headers, columns, note
):
    data = load({header: [1] for header in headers.split()}, Wanted(tuple(names.split()), ("y",)))
    assert list(data.columns.values()) == columns.split()
    assert data.notes[-1].startswith(note)


def test_a_response_or_a_sigma_is_not_the_data_that_a_model_needs():
    wanted = Wanted(("y", "b", "x", "s"), ("s",), positive=("s",))
    assert load({"y": [1], "X": [1], "s": [1]}, wanted).columns["x"] == "X"


def test_two_names_in_another_letter_case_are_refused_if_one_may_be_a_parameter():
    with pytest.raises(InputError, match=r"a, x could each be a parameter .* A, X"):
        load({"X": [1], "Y": [1], "A": [1]}, Wanted(("y", "a", "x", "c"), ("y",)))


def test_series_are_paired_by_index():
    x = pd.Series([1.0, 2, 3], list("abc"))
    data = load({"x": x, "y": (2 * x)[::-1]}, LINE)
    assert lists(data) == {"y": [2, 4, 6], "x": [1, 2, 3]}
    assert data.notes == ("y is paired with x by index, as their orders differ.",)
    assert load({"x": x, "y": pd.Series([5, 6, 7])}, LINE).arrays["y"].tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("index", "others"), [([1, 2, 3], {}), ([2, 1, 1], {}), ([2, 1, 0], {"c": [1, 2, 3]})]
)
def test_series_that_cannot_be_paired_for_certain_are_refused(index, others):
    with pytest.raises(InputError, match="Series x and y have different indexes"):
        load({"x": pd.Series([1, 2, 3]), "y": pd.Series([1, 2, 3], index), **others}, LINE)


@pytest.mark.parametrize(
    "x",
    [
        np.array([1500, 90_000, "NaT"], "m8[ms]"),
        pd.to_timedelta(["1.5s", "90s", None]),
        [timedelta(seconds=1.5), timedelta(seconds=90), None],
        pl.Series([time(0, 0, 1, 500_000), time(0, 1, 30), None]),
    ],
)
def test_durations_and_times_become_seconds(x):
    data = load({"x": x, "y": [1, 2, 3]}, LINE)
    assert data.arrays["x"].tolist() == [1.5, 90]
    assert "seconds" in data.notes[0]


def test_a_name_that_fits_two_columns_is_refused():
    with pytest.raises(InputError, match=r"Time \(column 1\), TIME \(column 2\)"):
        load({"Time": [1], "TIME": [2], "y": [3]}, Wanted(("y", "time"), ("y",)))


@pytest.mark.parametrize(("name", "shown"), [("tmie", "time"), ("mass", "`Mass (kg)`")])
def test_a_parameter_that_looks_like_a_column_is_pointed_out(name, shown):
    data = load({"y": [1], "time": [1], "Mass (kg)": [1]}, Wanted(("y", name), ("y",)))
    assert data.notes == (f"{name} is fitted as a parameter. Did you mean the column {shown}?",)


def test_a_missing_column_is_refused_with_the_columns_and_a_suggestion():
    with pytest.raises(InputError, match=r"columns are: x, height\. Did you mean height"):
        load({"x": [1], "height": [1]}, Wanted(("hieght",), ("hieght",)))


def test_a_formula_that_names_no_column_is_refused_with_the_columns():
    with pytest.raises(InputError, match=r"No name in the formula .* columns are: a, b"):
        load({"a": [1], "b": [2]}, Wanted(("y", "x")))


def test_single_letters_are_tried_only_if_the_model_uses_no_column():
    wanted = Wanted(("y", "mx", "c"), ("y",), fallback=("m", "x"))
    assert list(load({"x": [1], "y": [1]}, wanted).columns) == ["y", "x"]
    assert list(load({"x": [1], "y": [1], "mx": [1]}, wanted).columns) == ["y", "mx"]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_never_copied(dtype, order):
    x = np.ones((4, 3), dtype, order)
    data = load({"x": x, "y": np.ones(4)}, WIDE)
    assert data.arrays["x"] is x
    assert data.widths == {"x": 3}


def test_numbered_columns_make_a_matrix_in_the_order_of_their_numbers():
    data = load({"x10": [10], "x_2": [2], "x0": [0], "y": [1]}, WIDE)
    assert data.arrays["x"].tolist() == [[0, 2, 10]]
    assert data.columns["x"] == "x0, x_2, x10"


def test_a_column_of_lists_is_a_matrix():
    data = load(pl.DataFrame({"x": [[1, 2], None, [3, 4]], "y": [1, 2, 3]}), WIDE)
    assert lists(data) == {"y": [1, 3], "x": [[1, 2], [3, 4]]}


def test_an_infinite_cell_of_a_matrix_is_refused():
    with pytest.raises(InputError, match='row 2, column x: "-inf"'):
        load({"x": np.array([[1, np.nan], [2, -np.inf]]), "y": [1, 2]}, WIDE)


def test_a_plain_array_takes_names_and_a_matrix_the_columns_left_over():
    array = np.arange(8.0).reshape(2, 4)
    data = load(array, WIDE, Reading(names=("x", "y")))
    assert lists(data) == {"y": [3, 7], "x": [[0, 1, 2], [4, 5, 6]]}
    assert np.shares_memory(data.arrays["x"], array)
    with pytest.raises(InputError, match="--names"):
        load(array, LINE)
    with pytest.raises(InputError, match=r"4 columns .* but 2 names"):
        load(array, LINE, Reading(names=("x", "y")))


@pytest.mark.parametrize(
    ("one", "two"), [("b", "a"), (7, 3), (2.5, 1.0), (date(2024, 2, 1), date(2024, 1, 1))]
)
@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_groups_come_in_order_of_first_appearance(one, two, make):
    columns = {"g": [one, two, None, one, two, one], "x": [1, 2, 3, 4, 5, 6], "y": [0] * 6}
    data = load(make(columns), GROUPED)
    assert (data.groups.labels, data.groups.sizes.tolist()) == ([one, two], [3, 2])
    assert lists(data) == {"y": [0] * 5, "x": [1, 4, 6, 2, 5]}


def test_rows_already_in_groups_are_not_copied_and_a_label_may_be_a_number_too():
    y = np.arange(4.0)
    data = load({"g": np.array([5, 5, 2, 2]), "y": y}, Wanted(("y", "g"), ("y",), label="g"))
    assert data.arrays["y"] is y
    assert (data.groups.labels, data.arrays["g"].tolist()) == ([5, 2], [5, 5, 2, 2])


@pytest.mark.parametrize(
    "x",
    [
        [datetime(2024, 3, 1, 12), date(2024, 2, 28), None],
        np.array(["2024-03-01T12", "2024-02-28", "NaT"], "M8[ns]"),
        pd.to_datetime(["2024-03-01 13:00+01:00", "2024-02-28 01:00+01:00", None]),
    ],
)
def test_dates_become_days_since_the_earliest(x):
    data = load({"x": x, "y": [1, 2, 3]}, LINE)
    assert data.arrays["x"].tolist() == [2.5, 0]
    assert "x is counted in days since 2024-02-28." in data.notes
    assert as_numbers("x", ["2024-03-09"], data.epochs["x"]).tolist() == [10]


def test_two_date_columns_share_day_zero():
    columns = {"y": [1], "start": ["2024-01-01"], "end": ["2024-01-11"]}
    arrays = load(columns, Wanted(("y", "end", "start"), ("y",))).arrays
    assert arrays["end"] - arrays["start"] == 10


def test_new_values_keep_their_shape_and_are_checked():
    assert as_numbers("x", 2).shape == ()
    assert as_numbers("x", [[1, 2]]).tolist() == [[1, 2]]
    for values in (["a"], date(2024, 1, 1)):
        with pytest.raises(InputError, match="x "):
            as_numbers("x", values)


@pytest.mark.parametrize(
    "option",
    [{"names": ("a",)}, {"dates": "dmy"}, {"decimal": ","}, {"sheet": "a"}, {"encoding": "utf8"}],
)
def test_an_option_that_cannot_apply_is_an_error(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} does not apply"):
        load({"x": [1], "y": [2]}, LINE, Reading(**option))


def test_a_null_in_an_arrow_dictionary_is_missing():
    import pyarrow as pa

    table = pa.table({"x": pa.array([1.0, None, 3, 4]).dictionary_encode(), "y": [3, 5, 7, 9]})
    assert load(table, Wanted(("x", "y"))).arrays["x"].tolist() == [1, 3, 4]


def test_the_named_index_of_a_dask_frame_is_a_column():
    import dask.dataframe as dd
    import pandas as pd

    frame = dd.from_pandas(pd.DataFrame({"x": [1.0, 2, 3], "y": [3.0, 5, 7]}).set_index("x"), 2)
    assert load(frame, Wanted(("x", "y"))).sample(3)["x"].tolist() == [1, 2, 3]
