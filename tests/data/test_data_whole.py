"""Whole numbers beyond 2^53 are counted from an origin exactly, or refused."""

import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from symgd.data import Wanted, as_numbers, load
from symgd.errors import InputError

ORIGIN = 1_700_000_000_000_000_001
STEPS = [0, 1, 70, 1001]
TIMES = [ORIGIN + step for step in STEPS]
PLAIN = Wanted(("y", "m", "t"), ("y",))
COUNTED = replace(PLAIN, origins=(("t", ORIGIN), ("m", 2**60)))
Y = [1.0, 2, 3, 4]
GAP = {"t": [*TIMES, None], "y": [*Y, 5]}

SOURCES = {
    "list": GAP,
    "list with NaN": {"t": [*TIMES, np.nan], "y": GAP["y"]},
    "strings": {"t": list(map(str, TIMES)), "y": Y},
    "int64": {"t": np.array(TIMES), "y": Y},
    "uint64": {"t": np.array(TIMES, np.uint64), "y": Y},
    "masked": {"t": np.ma.masked_equal([*TIMES, 0], 0), "y": GAP["y"]},
    "pandas": pd.DataFrame({"t": pd.array(GAP["t"], "Int64"), "y": GAP["y"]}),
    "polars": pl.DataFrame(GAP),
    "arrow": pa.table(GAP),
    "dask": {"t": da.from_array(np.array(TIMES), 1), "y": np.array(Y)},
}


def check(loader):
    data = loader(COUNTED)
    assert data.sample(9)["t"].tolist() == STEPS
    assert (data.epochs, data.notes[-1]) == ({"t": ORIGIN}, f"t is counted from {ORIGIN}.")
    with pytest.raises(InputError, match=rf"write \(t - {ORIGIN}\)"):
        loader(PLAIN)


@pytest.mark.parametrize("source", SOURCES)
def test_long_numbers_in_memory_are_exact_or_refused(source):
    check(lambda wanted: load(SOURCES[source], wanted))


def test_long_numbers_in_files_are_exact_or_refused(read):
    frame = SOURCES["pandas"]
    for content in (frame.to_csv(index=False), frame.to_parquet(), json.dumps(GAP)):
        check(lambda wanted, content=content: read(content, wanted))


def test_fractions_and_floats_are_counted_exactly_too(read):
    assert read(f"t,y\n{ORIGIN}.25,1\n1.7e18,2\n", COUNTED).arrays["t"].tolist() == [0.25, -1]
    assert load({"t": np.array([1.7e18]), "y": [1]}, COUNTED).arrays["t"].tolist() == [-1]


@pytest.mark.parametrize(
    "t",
    [
        [ORIGIN, ORIGIN + 10**12],
        [ORIGIN, ORIGIN + 1, 0],
        [ORIGIN, ORIGIN],
        [2**60, 2**60 + 256],
        [6.02214076e23, 6.02214077e23],
    ],
)
def test_rounding_that_does_no_harm_is_accepted(read, t):
    content = "t,y\n" + "".join(f"{value},1\n" for value in t)
    assert read(content, PLAIN).arrays["t"].tolist() == list(map(float, t))


def test_a_row_that_is_left_out_does_not_widen_the_range(read):
    with pytest.raises(InputError, match="Subtract an origin"):
        read(f"t,y\n0,NA\n{TIMES[0]},1\n{TIMES[1]},2\n", PLAIN)


def test_dates_take_no_origin():
    with pytest.raises(InputError, match="is a date"):
        load({"t": np.array(TIMES, "M8[ns]"), "y": Y}, COUNTED)


def test_new_values_are_counted_from_the_origin_and_labelled_so():
    data = load(GAP, COUNTED)
    assert as_numbers("t", [ORIGIN + 3], data.epochs["t"]).tolist() == [3]
    assert (data.label("t"), data.label("y")) == (f"t - {ORIGIN}", "y")
    with pytest.raises(InputError, match="cannot be given as dates"):
        as_numbers("t", ["2024-01-01"], data.epochs["t"])
