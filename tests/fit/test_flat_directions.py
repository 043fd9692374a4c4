import numpy as np
import pytest

import symgd

X = np.linspace(0.1, 1, 30)
NOISE = np.random.default_rng(0).normal(size=30)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    ("formula", "y", "options"),
    [
        ("y = T*x^h/(K^h + x^h)", X**1.6 * (1 + 0.1 * X), {}),
        ("y = a*(1 - exp(-x/tau))", X * (1 + 0.1 * X), {"bounds": {"tau": (0, None)}}),
        ("y = a*exp(-k*x) + c", 1 + 2 * X, {}),
        ("y = a*sin(w*x)", 2 * X, {}),
    ],
)
def test_the_far_end_of_a_limit_is_no_success(formula, y, options, unit):
    result = symgd.fit(formula, {"x": X * unit, "y": y / unit}, **options)
    assert result.verdict == "unbounded" or (
        result.verdict == "optimum" and result.rss < 1e-25 * (y @ y) / unit**2
    )


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_term_that_an_exact_fit_does_not_need_is_not_unique(unit):
    result = symgd.fit("y = a*exp(-k*x) + c", {"x": X, "y": np.full(30, 2 * unit)})
    assert result.verdict == "not-unique" and "k" in result.undetermined


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y = a*(x/b)^c", ["a", "b"]),
        ("y = a*sin(w*(x - d) + p)", ["d", "p"]),
        ("y = a*b*x + c", ["a", "b"]),
    ],
)
def test_a_redundant_formula_names_just_the_redundant_parameters(formula, names):
    result = symgd.fit(formula, {"x": X, "y": np.sin(2 * X + 0.3) + 0.01 * NOISE})
    assert (result.verdict, result.undetermined) == ("not-unique", names)


def test_a_polynomial_in_clock_times_is_right_or_says_to_centre_them():
    u, y = np.arange(30.0), np.sin(X) + 0.01 * NOISE
    values, covariance = np.polyfit(u, y, 2, cov=True)
    hours = symgd.fit("y = a + b*t + c*t^2", {"t": 1.7e9 + 3600 * u, "y": y})
    assert (hours.params["c"], hours.stderr["c"]) == pytest.approx(
        np.array([values[0], covariance[0, 0] ** 0.5]) / 3600**2, rel=1e-6
    )
    seconds = symgd.fit("y = a + b*t + c*t^2", {"t": 1.7e9 + u, "y": y})
    assert seconds.verdict == "stalled" and "far from zero" in seconds.message


def test_a_prefactor_too_small_to_square_says_to_centre_the_column():
    year = np.arange(1990.0, 2025)
    result = symgd.fit("y = a*x^b", {"x": year, "y": 100 * (year / 2000) ** 60})
    assert result.verdict == "stalled" and "far from zero" in result.message


@pytest.mark.parametrize("rows", [1000, 70_000])
def test_the_absolute_loss_has_its_optimum_among_many_rows(rows):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, rows)
    y = x + 0.1 * rng.normal(size=rows)
    result = symgd.fit("y = a + b*x", {"x": x, "y": y}, loss="absolute")
    residuals = y - result.predict(x=x).value
    # The line goes through two rows, whose weights in [-1, 1] balance the signs of the others.
    on, design = np.argsort(abs(residuals))[:2], np.c_[np.ones(rows), x]
    weights = np.linalg.solve(
        design[on].T, np.delete(np.sign(residuals), on) @ np.delete(design, on, 0)
    )
    lowest = abs(y - design @ np.linalg.solve(design[on], y[on])).mean()
    assert result.verdict == "optimum" and abs(weights).max() < 1
    assert result.cost == pytest.approx(lowest, rel=1e-10)


def test_a_parameter_held_by_a_constraint_gets_no_error():
    result = symgd.fit("y = a*x + b", {"x": X, "y": X + 0.1 * NOISE}, subject_to="a <= 0.1")
    assert np.isnan(result.stderr["a"]) and result.stderr["b"] > 0


def fit_in_units(formula, u, y, seed, **options):
    x_unit, y_unit = 10 ** np.random.default_rng(seed).uniform(-6, 6, 2)
    return symgd.fit(formula, {"x": u * x_unit, "y": y * y_unit}, **options)


U = 10 * X
POSITIVE = (0, None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "y", "bounds", "names"),
    [
        ("y = a*exp(-k*x) + c", U + 0.02 * NOISE, {"a": POSITIVE, "k": POSITIVE}, ["k"]),
        ("y = a*exp(-(x - m)^2/(2*s^2))", -1 - X, {"a": POSITIVE}, ["m", "s"]),
        ("y = a*sin(w*x + p) + b*cos(w*x)", np.sin(U + 0.4) + 0.02 * NOISE, {}, ["a", "p", "b"]),
        ("y = m*(x - d) + c", 2 * U + 0.02 * NOISE, {}, ["d", "c"]),
        (
            "y = c + a*step(x - k)*exp(-(x - k)/tau)",
            1 + 2 * (U > 3) * np.exp(-(U - 3) / 2) + 0.02 * NOISE,
            {},
            ["a", "k"],
        ),
    ],
)
def test_what_the_data_leave_open_is_named_in_any_units(formula, y, bounds, names, seed):
    result = fit_in_units(formula, U, y, seed, bounds=bounds)
    assert (result.verdict, result.undetermined) == ("not-unique", names)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("formula", "y", "verdict"),
    [
        ("y = a + b*x + c*max(x - k, 0)", 1 + 2 * U, "not-unique"),
        ("y = a*exp(-k*x) + b*exp(-l*x)", 2 * np.exp(-0.4 * U), "not-unique"),
        ("y = a*exp(-k*x) + b*exp(-l*x)", np.exp(-0.4 * U) * np.cos(0.14 * U - 0.5), "unbounded"),
        ("y = V*x/(K + x) + c", 2 * U, "unbounded"),
        ("y = a*exp(-x/tau) + b*x", 0 * U + 2, "unbounded"),
        ("y = K/(1 + exp(-g*(x - m))) + c", np.exp(0.3 * U), "unbounded"),
    ],
)
def test_exact_data_tell_a_spare_term_from_a_limit(formula, y, verdict, seed):
    assert fit_in_units(formula, U, y, seed).verdict == verdict


def test_three_parameters_on_two_distinct_x_are_all_open():
    x = np.repeat([1.0, 3.0], 15)
    result = symgd.fit("y = a*exp(-k*x) + c", {"x": x, "y": 1e-11 * (1 / x + 0.02 * NOISE)})
    assert result.undetermined == ["a", "k", "c"]


def test_a_redundant_formula_with_a_shared_parameter_is_not_unique():
    group = np.repeat([0, 1, 2], 30)
    y = np.outer([1, 2, 3], np.exp(-0.3 * U)) + 0.02 * NOISE
    data = {"x": np.tile(U, 3), "y": y.ravel(), "g": group}
    redundant = symgd.fit("y = a*exp(b*x + c)", data, by="g", shared=["b"])
    plain = symgd.fit("y = a*exp(b*x)", data, by="g", shared=["b"])
    for result, expected in zip(redundant.values(), plain.values(), strict=True):
        assert result.undetermined == ["a", "c"]
        assert result.params["b"] == pytest.approx(expected.params["b"], rel=1e-6)
