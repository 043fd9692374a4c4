"""Fits whose optimum lies on the edge of the model's domain, or on a kink of a constraint."""

import numpy as np
import pytest

import symgd


@pytest.mark.parametrize("start", [None, {"a": 1, "b": 1}])
def test_an_expected_count_of_zero_has_no_error_and_leaves_the_others_theirs(start):
    x, y = np.arange(8), np.array([0, 0, 1, 4, 7, 8, 12, 13])
    result = symgd.fit("y = a + b*x", {"x": x, "y": y}, loss="poisson", start=start)
    assert result.params == pytest.approx({"a": 0, "b": y.sum() / x.sum()})
    assert np.isnan(result.stderr["a"])
    assert result.stderr["b"] == pytest.approx(np.sqrt(y.sum()) / x.sum())


def test_a_poisson_line_is_found_where_least_squares_predicts_negative_counts():
    x, y = np.arange(1, 9), np.array([1, 1, 1, 2, 4, 8, 15, 30])
    result = symgd.fit("y = a + b*x", {"x": x, "y": y}, loss="poisson")
    score = y / (result.params["a"] + result.params["b"] * x) - 1
    assert result.success and [score.sum(), score @ x] == pytest.approx([0, 0], abs=1e-8)


def test_a_parameter_on_the_edge_of_a_function_has_no_error():
    x = np.linspace(0, 1, 11)
    y = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.3, 2.5])
    result, basis = symgd.fit("y = a*asin(k*x)", {"x": x, "y": y}), np.arcsin(x)
    assert result.params == pytest.approx({"a": basis @ y / (basis @ basis), "k": 1})
    assert np.isnan(result.stderr["k"]) and result.stderr["a"] > 0


def test_each_side_of_a_kinked_constraint_holds_a_parameter():
    x = np.arange(10.0)
    result = symgd.fit("y = a*x + c", {"x": x, "y": 3 * x + 5}, subject_to="max(a, c) <= 2")
    assert result.params == pytest.approx({"a": 2, "c": 2})
    assert np.isnan(list(result.stderr.values())).all()


def test_a_group_of_zero_counts_says_nothing_of_a_shared_rate():
    def shared(y):
        data = {"x": [0, 1, 2] * (len(y) // 3), "y": y, "g": np.arange(len(y)) // 3}
        first = symgd.fit("y = a*exp(-k*x)", data, loss="poisson", by="g", shared="k")[0]
        return first.params["k"], first.stderr["k"]

    counts = [20, 11, 6, 45, 25, 15]
    assert shared([*counts, 0, 0, 0]) == pytest.approx(shared(counts), rel=1e-6)


def test_a_power_of_a_negative_number_is_no_optimum_for_being_defined_at_one():
    x = np.repeat(np.geomspace(1e-9, 1e-4, 8), 2)
    y = np.round(3 * np.random.default_rng(24).normal(size=16), 1)
    result = symgd.fit("y = b + (t - b)/(1 + (K/x)^h)", {"x": x, "y": y})
    assert result.params["K"] > 0 or not result.success


def test_a_partial_start_points_at_a_peak_that_the_search_cannot_see():
    x = np.linspace(0, 1000, 200_000)
    y = 3 * np.exp(-(((x - 612.3) / 0.1) ** 2) / 2) + np.random.default_rng(1).normal(size=len(x))
    model = "y = a*exp(-((x - m)/s)^2/2) + c"
    result = symgd.fit(model, {"x": x, "y": y}, start={"m": 612.3, "s": 0.1})
    assert [result.params["a"], result.params["m"]] == pytest.approx([3, 612.3], abs=0.6)
