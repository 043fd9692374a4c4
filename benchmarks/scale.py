"""Time and memory as the data grow. The wide fit writes an 8 GB file to a temporary folder.

python benchmarks/scale.py [long] [wide] [cluster] [chain]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import designs
import numpy as np
from fits import fresh_fit, peak, simulated

import symgd


def measured(work):
    """The result, the best of three times, and the most memory allocated at once in MB."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    assert result.verdict == "optimum"
    return result, min(times), most


def long():
    for rows in (10**6, 10**7):
        formula, start, x, y = simulated(peak, rows)
        _, seconds, most = measured(lambda: fresh_fit(formula, {"x": x, "y": y}, start))  # noqa: B023
        print(f"{rows:,} rows: {seconds:.3f} s, {most:.0f} MB beyond the data")


def wide():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=1000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.npy")
        table = np.lib.format.open_memmap(path, "w+", float, (10**6, 1001))
        for first in range(0, 10**6, 20_000):
            x = rng.standard_normal((20_000, 1000)) + rng.standard_normal((20_000, 1))
            table[first : first + 20_000] = np.c_[x @ truth + rng.normal(size=20_000), x]
        table.flush()
        result, seconds, most = measured(
            lambda: symgd.fit("y = dot(w, x) + b", path, names=["y", "x"])
        )
    error = abs(result.params["w"] - truth).max()
    print(
        f"1e6 × 1,000 from a file: {seconds:.1f} s, {most:.0f} MB beside the map, "
        f"within {error:.1g} of the truth"
    )


def chain():
    for intervals in (15_000, 150_000):
        problem = designs.chain(intervals)
        result, seconds, most = measured(lambda: symgd.minimize(**problem))  # noqa: B023
        print(f"a chain in {result.point.size:,} variables: {seconds:.2f} s, {most:.0f} MB")


def cluster():
    import dask.array
    from distributed import Client, LocalCluster

    formula, start, x, y = simulated(peak, 2 * 10**7)
    for workers in (1, 2):
        with (
            LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as local,
            Client(local) as client,
        ):
            parts = {"x": np.array_split(x, 10), "y": np.array_split(y, 10)}
            data = {
                name: dask.array.concatenate(
                    [
                        dask.array.from_delayed(part, (len(x) // 10,), float)
                        for part in client.scatter(arrays)
                    ]
                )
                for name, arrays in parts.items()
            }
            seconds = measured(lambda: fresh_fit(formula, data, start))[1]  # noqa: B023
        print(f"2e7 rows on {workers} worker(s): {seconds:.2f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["long", "wide", "cluster", "chain"]:
        {"long": long, "wide": wide, "cluster": cluster, "chain": chain}[name]()
