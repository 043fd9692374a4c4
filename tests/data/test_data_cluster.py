"""Dask collections, and files read by the workers of a cluster on loopback."""

import operator
import os
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from symgd.data import Reading, Wanted, load
from symgd.errors import InputError

LINE = Wanted(("y", "m", "x", "c"), ("y",))
FRAME = pd.DataFrame({"x": np.arange(400.0), "y": np.where(np.arange(400) % 10, 2.0, np.nan)})
TOTAL = (FRAME.x * FRAME.y).sum()


def total(data):
    return data.reduce(lambda part: part["x"] @ part["y"], operator.add)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.mark.parametrize(
    "source",
    [
        dd.from_pandas(FRAME, npartitions=20),
        dict(dd.from_pandas(FRAME, npartitions=3).items()),
        {"x": da.from_array(FRAME.x.to_numpy(), 70), "y": FRAME.y.to_numpy()},
    ],
)
def test_a_dask_collection_gives_the_totals_and_the_sample_of_one_process(source):
    data = load(source, LINE)
    assert (data.arrays, data.rows, total(data)) == (None, 360, TOTAL)
    assert np.array_equal(data.sample(30)["x"], load(FRAME, LINE).sample(30)["x"])


def test_a_dask_matrix_reaches_the_function_with_whole_rows():
    wanted = Wanted(("y", "w", "x"), ("y",), matrices=("w", "x"))
    data = load(da.ones((10, 5), chunks=(4, 2)), wanted, Reading(names=("y", "x")))
    assert data.reduce(lambda part: [part["x"].shape], operator.add) == [(4, 4), (4, 4), (2, 4)]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npy"])
def test_workers_read_the_files_that_a_pattern_names(cluster, tmp_path, suffix):
    for number, frame in enumerate([FRAME[:150], FRAME[150:]]):
        frame.to_csv(tmp_path / f"{number}.csv")
        frame.to_parquet(tmp_path / f"{number}.parquet", row_group_size=100)
        np.save(tmp_path / f"{number}.npy", frame.to_records())
    data = load(tmp_path / f"*.{suffix}", LINE, Reading(scheduler=cluster.scheduler_address))
    assert (data.rows, total(data)) == (360, TOTAL)
    assert data.notes[0].startswith("40 rows are left out")


def test_workers_read_a_folder_and_count_from_an_origin(cluster, tmp_path):
    frame = FRAME.assign(x=np.arange(400) + 2**60, g=np.arange(400) % 3)
    frame.to_parquet(tmp_path, partition_cols=["g"])
    wanted = Wanted(LINE.names, ("y",), origins=(("x", 2**60),))
    assert total(load(tmp_path, wanted, Reading(scheduler=cluster.scheduler_address))) == TOTAL


def test_one_file_settles_the_dates_of_all_and_each_has_its_notes(cluster, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\nday,V\n01/02/2024,1\n")
    (tmp_path / "b.csv").write_text("x,y\nday,V\n01/13/2024,1\nEnd\n")
    data = load(tmp_path / "*.csv", LINE, Reading(scheduler=cluster.scheduler_address))
    assert data.sample(2)["x"].tolist() == [0, 11]
    assert data.notes[0].startswith("a.csv, b.csv: Line 2 is taken for units")
    assert data.notes[1].startswith("b.csv: 1 row is left out below the table")


def test_a_bad_cell_on_a_worker_is_refused_with_its_file_and_line(cluster, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("x,y\n1,2\n3,oops\n")
    with pytest.raises(InputError, match=r'b\.csv, line 3, column y: "oops"'):
        load(sorted(tmp_path.iterdir()), LINE, Reading(scheduler=cluster.scheduler_address))


def test_a_pass_survives_a_worker_that_is_stopped_midway(cluster, tmp_path):
    marker = tmp_path / "stopped"

    def stop_once(part):
        if part["x"][0] == 201 and not marker.exists():
            marker.touch()
            os._exit(1)
        time.sleep(0.01)
        return part["x"] @ part["y"]

    with Client(cluster) as client:
        data = load(dd.from_pandas(FRAME, npartitions=20), LINE)
        assert data.reduce(stop_once, operator.add) == TOTAL
        client.wait_for_workers(2, timeout=30)  # its replacement, before the cluster is closed
    assert marker.exists()


def test_a_scheduler_is_refused_for_data_in_memory(cluster):
    for source in (FRAME, {"x": [1], "y": [2]}, "-"):
        with pytest.raises(InputError, match="scheduler does not apply"):
            load(source, LINE, Reading(scheduler=cluster.scheduler_address))


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "symgd.data.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        load("a.csv", LINE, Reading(scheduler="never contacted"))
