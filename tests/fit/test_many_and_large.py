import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
import statsmodels.api as sm

import symgd
from symgd.data import storage

DECAY = "y = a*exp(-t/tau) + c"


def decays(sizes, rng, tau=None):
    run = np.repeat(np.arange(len(sizes)), sizes)
    t, taus = rng.uniform(0, 6, len(run)), tau or rng.uniform(0.5, 2, len(sizes))[run]
    return {
        "run": run,
        "t": t,
        "y": (1 + run % 5) * np.exp(-t / taus) + 0.5 + 0.01 * rng.normal(size=len(run)),
    }


def rows_of(data, run):
    return {name: values[data["run"] == run] for name, values in data.items()}


@pytest.mark.parametrize("sizes", [[30] * 6, [12, 300, 25, 40_000]], ids=["equal", "unequal"])
@pytest.mark.parametrize(
    "options",
    [{}, {"start": {"a": 1, "tau": 1, "c": 0}}, {"method": "lm"}, {"bounds": {"c": (0.5, 1)}}],
)
def test_each_group_gets_the_fit_that_it_would_get_alone(sizes, options):
    data = decays(sizes, np.random.default_rng(0))
    for run, together in symgd.fit(DECAY, data, by="run", **options).items():
        alone = symgd.fit(DECAY, rows_of(data, run), **options)
        assert (together.verdict, together.rows) == ("optimum", sizes[run])
        assert together.params == pytest.approx(alone.params, rel=1e-7)
        assert together.stderr == pytest.approx(alone.stderr, rel=1e-5, nan_ok=True)
        assert together.cost_formula == alone.cost_formula
        assert together.history[-1].params == together.params


def test_hundreds_of_groups_each_find_their_own_frequency():
    rng = np.random.default_rng(0)
    w, t = rng.uniform(0.3, 2.5, 300), np.arange(40.0)
    y = np.sin(w[:, None] * t + rng.uniform(0, 6, (300, 1))) + 0.05 * rng.normal(size=(300, 40))
    fits = symgd.fit(
        "y = a*sin(w*t + phi)",
        {"g": np.repeat(np.arange(300), 40), "t": np.tile(t, 300), "y": y.ravel()},
        by="g",
    )
    assert fits.table()["w"] == pytest.approx(w, abs=0.01)


def test_one_bad_group_spoils_no_other():
    data = decays([30, 2, 30, 30], np.random.default_rng(0))
    data["t"][data["run"] == 3] *= -1
    fits = symgd.fit("y = a*exp(-t/tau) + c + 0*sqrt(t)", data, by="run")
    assert fits.table()["verdict"] == ["optimum", "not-unique", "optimum", "stalled"]
    assert "sqrt(t) is undefined" in fits[3].message and not fits.success
    assert (
        json.loads(json.dumps(fits.to_dict(), allow_nan=False))["results"][0]["params"]
        == fits[0].params
    )


@pytest.mark.parametrize("count", [3, 100], ids=["dense", "sparse"])
def test_shared_parameters_are_those_of_one_joint_fit(count):
    data = decays(np.arange(count) % 7 + 15, np.random.default_rng(0), tau=1.3)
    fits = symgd.fit(DECAY, data, by="run", shared=["tau"])

    def joint(t, tau, *own):
        return np.take(own, 2 * data["run"]) * np.exp(-t / tau) + np.take(own, 2 * data["run"] + 1)

    start = np.ones(1 + 2 * count)
    values, covariance = scipy.optimize.curve_fit(
        joint, data["t"], data["y"], start, xtol=1e-13, ftol=1e-13
    )
    assert fits.success and fits.shared == pytest.approx({"tau": values[0]}, rel=1e-6)
    assert list(fits[1].params.values()) == pytest.approx(values[[3, 0, 4]], rel=1e-6)
    assert list(fits[1].stderr.values()) == pytest.approx(
        np.sqrt(covariance.diagonal())[[3, 0, 4]], rel=1e-4
    )


@pytest.fixture(scope="module")
def large():
    data = decays([300_000], np.random.default_rng(0), tau=1.3)
    oracle = scipy.optimize.curve_fit(
        lambda t, a, tau, c: a * np.exp(-t / tau) + c, data["t"], data["y"], xtol=1e-14, ftol=1e-14
    )
    return data, *oracle


def test_many_rows_give_the_answer_of_all_of_them(large, tmp_path, monkeypatch):
    data, values, covariance = large
    np.savetxt(
        tmp_path / "long.csv", np.c_[data["t"], data["y"]], delimiter=",", header="t,y", comments=""
    )
    monkeypatch.setattr(storage, "STREAM_BYTES", 2**20)
    for source in (data, tmp_path / "long.csv"):
        result = symgd.fit(DECAY, source)
        assert list(result.params.values()) == pytest.approx(values, rel=1e-8)
        assert result.covariance == pytest.approx(covariance, rel=1e-4)
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert result.compiled.dataset.arrays is None


def test_a_cluster_gives_the_same_answer_when_a_worker_stops_midway(large):
    import dask.array as da
    from distributed import Client, LocalCluster

    data, values, _ = large
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):

        def stop_one(step):
            if len(cluster.workers) == 2:
                cluster.sync(cluster.workers.popitem()[1].close)

        spread = {name: da.from_array(data[name], 50_000) for name in "ty"}
        result = symgd.fit(DECAY, spread, callback=stop_one)
        assert len(cluster.workers) == 1
    assert result.verdict == "optimum" and list(result.params.values()) == pytest.approx(
        values, rel=1e-8
    )


def test_a_long_fit_needs_little_memory_beyond_its_data():
    data = decays([2_000_000], np.random.default_rng(0), tau=1.3)
    tracemalloc.start()
    symgd.fit(DECAY, data, {"a": 1, "tau": 1, "c": 0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["t"].nbytes


def wide(rows, columns=60):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)).cumsum(axis=1) / 5
    return rng, x, x @ rng.normal(size=columns) / 8 + 0.3


@pytest.mark.parametrize("rows", [500, 70_000], ids=["direct", "by a sample"])
def test_a_wide_linear_model_is_least_squares(rows):
    rng, x, signal = wide(rows)
    y = signal + rng.normal(size=rows)
    result, oracle = (
        symgd.fit("y = dot(w, x) + b", {"x": x, "y": y}),
        sm.OLS(y, np.c_[x, np.ones(rows)]).fit(),
    )
    assert result.verdict == "optimum" and result.to_dict()["stderr"] is None
    assert np.append(*result.params.values()) == pytest.approx(oracle.params, abs=1e-9)
    assert np.append(*result.stderr.values()) == pytest.approx(oracle.bse)
    assert result.predict(x=x[:3]).value == pytest.approx(oracle.fittedvalues[:3])


def test_a_column_that_a_sample_misses_is_still_fitted():
    rng, x, signal = wide(70_000)
    x[:, 0], x[:, 1] = np.arange(70_000) == 12_345, x[:, 2]
    result = symgd.fit("y = dot(w, x) + b", {"x": x, "y": signal + rng.normal(size=70_000)})
    assert (result.verdict, result.undetermined) == ("not-unique", ["w[2]", "w[3]"])


@pytest.mark.parametrize("rows", [3000, 70_000])
def test_a_wide_model_takes_any_loss_and_any_formula(rows):
    rng, x, signal = wide(rows)
    y = 1.0 * (rng.logistic(size=rows) < signal)
    result = symgd.fit("y = dot(w, x) + b", {"x": x, "y": y}, loss="logistic")
    assert np.append(*result.params.values()) == pytest.approx(
        sm.Logit(y, np.c_[x, np.ones(rows)]).fit(disp=0).params, abs=1e-7
    )
    bent = symgd.fit("y = a*tanh(dot(w, x) + b)", {"x": x, "y": 2 * np.tanh(signal)})
    assert bent.verdict == "optimum" and abs(bent.params["a"]) == pytest.approx(2)


def test_plain_descent_works_on_numbered_columns():
    data = {"x1": [1, 0, 1], "x2": [0, 1, 1], "y": [2, 3, 5]}
    result = symgd.fit("y = dot(w, x)", data, {"w": 0}, rate=0.3)
    assert result.history[1].params["w"] == pytest.approx([0.3 * 14 / 3, 0.3 * 16 / 3])
    assert result.params["w"] == pytest.approx([2, 3])
    assert symgd.fit("y = dot(w, x)", data, rate=0.2, batch_size=2).params["w"] == pytest.approx(
        [2, 3]
    )


def test_a_sum_in_a_model_gives_a_vector():
    x = np.arange(6.0)
    result = symgd.fit("y = sum(a[k]*x^k, k = 0..2)", {"x": x, "y": 1 + 2 * x + 3 * x**2})
    assert result.params["a"] == pytest.approx([1, 2, 3])


def test_results_pickle_and_keep_working():
    data = decays([30] * 3, np.random.default_rng(0), tau=1.3)
    results = [
        symgd.maximize("x*y", subject_to="x + y = 10"),
        symgd.minimize("x^2", rate=[0.1, 2]),
        symgd.minimize("abs(x - 1)", callback=lambda step: False),
        symgd.fit(DECAY, data, by="run"),
        symgd.fit(DECAY, data, by="run", shared="tau"),
        symgd.fit(DECAY, data, rate=0.01, batch_size=10, max_steps=20),
        symgd.fit(DECAY, rows_of(data, 0), derived="k = 1/tau", profile=True),
    ]
    for result in results:
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_calls_from_several_threads_agree_and_change_no_global_state():
    data = decays([40] * 6, np.random.default_rng(0))
    before = np.geterr(), np.random.get_state()[1].tolist(), np.get_printoptions()

    def job(run):
        return symgd.fit(f"y = a*exp(-t/tau{run % 2}) + c", rows_of(data, run)).to_dict()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, range(6))) == [job(run) for run in range(6)]
    assert before == (np.geterr(), np.random.get_state()[1].tolist(), np.get_printoptions())
