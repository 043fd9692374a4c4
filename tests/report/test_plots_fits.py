"""What the pictures of fits show."""

import numpy as np
import pytest
from matplotlib import dates
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import special, stats

import symgd
from symgd.report.plots import plot

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(1, 10, 12)
Y = 2 * X + 1 + np.sin(7 * X)


def drawn(result, **options):
    return plot(result, Figure().add_subplot(), **options)


def layer(ax, gid):
    (found,) = ax.findobj(lambda artist: artist.get_gid() == gid)
    return found


def points(ax, gid):
    return layer(ax, gid).get_xydata().T


def test_a_line_is_drawn_with_its_data_and_the_textbook_band():
    ax = drawn(symgd.fit("y = m*x + c", {"x": X, "y": Y}))
    line = np.polynomial.Polynomial.fit(X, Y, 1)
    assert points(ax, "rows") == pytest.approx(np.array([X, Y]))
    x, y = points(ax, "fit")
    assert y == pytest.approx(line(x))
    x, y = layer(ax, "band").get_paths()[0].vertices.T
    variance = ((Y - line(X)) ** 2).sum() / 10
    half = stats.t.ppf(0.975, 10) * np.sqrt(variance * (1 + (x - X.mean()) ** 2 / X.var()) / 12)
    assert abs(y - line(x)) == pytest.approx(half)


def test_error_bars_are_sigma_and_residuals_are_in_its_units():
    result = symgd.fit("y = m*x + c", {"x": X, "y": Y, "dy": X / 10}, sigma="dy")
    (bars,) = drawn(result).containers[0].lines[2]
    assert np.array(bars.get_segments())[:, :, 1] == pytest.approx(np.c_[Y - X / 10, Y + X / 10])
    line = np.polynomial.Polynomial.fit(X, Y, 1, w=10 / X)
    residuals = points(drawn(result, kind="residuals"), "rows")[1]
    assert residuals == pytest.approx((Y - line(X)) / (X / 10))


def test_a_range_extends_the_curve_beyond_the_data():
    ax = drawn(symgd.fit("y = m*x", {"x": X, "y": 2 * X}), range=(0, 100))
    assert points(ax, "fit")[:, -1] == pytest.approx([100, 200])
    assert ax.get_ylim()[1] > 200


def test_a_transformed_left_side_is_the_height():
    ax = drawn(symgd.fit("log(y) = a + b*x", {"x": X, "y": Y}))
    assert ax.get_ylabel() == "log(y)"
    assert points(ax, "rows")[1] == pytest.approx(np.log(Y))


def test_log_spaced_data_get_logarithmic_axes():
    x = np.geomspace(0.01, 100, 20)
    power = drawn(symgd.fit("y = a*x^k", {"x": x, "y": 3 * x**2}))
    logarithm = drawn(symgd.fit("y = a*log(x)", {"x": x, "y": np.log(x)}))
    even = drawn(symgd.fit("y = a*x", {"x": np.arange(1, 500), "y": np.arange(1, 500)}))
    scales = [(ax.get_xscale(), ax.get_yscale()) for ax in (power, logarithm, even)]
    assert scales == [("log", "log"), ("log", "linear"), ("linear", "linear")]


def test_dates_are_drawn_as_dates_and_can_be_a_range():
    days = np.datetime64("2024-03-01") + np.arange(12).astype("timedelta64[D]")
    result = symgd.fit("y = a + b*day", {"day": days, "y": Y})
    assert points(drawn(result), "rows")[0] == pytest.approx(dates.date2num(days))
    ends = ("2024-02-01", "2024-04-01")
    limits = drawn(result, range=ends).get_xlim()
    assert tuple(str(dates.num2date(end).date()) for end in limits) == ends


def test_several_inputs_are_drawn_as_observed_against_predicted():
    ax = drawn(symgd.fit("y = a*x + b*z", {"x": X, "z": X**2, "y": Y}))
    design = np.c_[X, X**2]
    assert ax.get_xlabel() == "predicted y"
    assert points(ax, "rows") == pytest.approx(
        np.array([design @ np.linalg.lstsq(design, Y)[0], Y])
    )


def test_drawing_a_wide_model_does_not_work_out_its_errors():
    x = np.random.default_rng(0).normal(size=(200, 50))
    result = symgd.fit("y = dot(w, x)", {"x": x, "y": x.sum(axis=1)})
    assert points(drawn(result), "rows")[0] == pytest.approx(x.sum(axis=1))
    assert not result.reports_errors


def test_a_logistic_fit_is_drawn_as_a_probability():
    y = np.array([0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1])
    result = symgd.fit("y = a + b*x", {"x": X, "y": y}, loss="logistic")
    x, curve = points(drawn(result), "fit")
    assert curve == pytest.approx(special.expit(result.params["a"] + result.params["b"] * x))


def test_counts_have_pearson_residuals():
    y = np.array([3, 9, 4, 0, 4])
    result = symgd.fit("y = exp(a)", {"y": y}, loss="poisson")
    assert points(drawn(result, kind="residuals"), "rows")[1] == pytest.approx((y - 4) / 2)


def test_a_fit_in_two_parameters_has_its_path_over_the_contours_of_the_cost():
    data = {"x": [10, 20], "y": [6, 11]}
    result = symgd.fit("y = m*x + c", data, {"m": 8, "c": 3}, rate=1e-4, max_steps=100)
    ax = drawn(result, kind="descent")
    assert points(ax, "path")[:, 1] == pytest.approx([8 - 0.381, 3 - 0.0229])
    contours = layer(ax, "cost")
    assert isinstance(contours, ContourSet)
    m, c = contours.get_paths()[8].vertices.T
    costs = ((6 - 10 * m - c) ** 2 + (11 - 20 * m - c) ** 2) / 2
    assert costs == pytest.approx(contours.levels[8], rel=1e-3)


def test_contours_from_a_sample_still_circle_the_optimum_of_all_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100_000))
    ax = drawn(symgd.fit("y = m*x + c", {"x": x, "y": y}), kind="descent")
    ring = layer(ax, "cost").get_paths()[1].vertices
    assert (ring.min(axis=0) + ring.max(axis=0)) / 2 == pytest.approx(np.polyfit(x, y, 1), abs=1e-4)


def test_a_narrow_range_of_many_rows_is_still_full_of_points():
    x = np.arange(200_000.0)
    ax = drawn(symgd.fit("y = m*x", {"x": x, "y": x + np.sin(x)}), range=(1000, 1099))
    assert points(ax, "rows")[0].tolist() == list(range(1000, 1100))


def groups(count):
    slopes = np.repeat(np.arange(1, count + 1), len(X))
    data = {"g": slopes, "x": np.tile(X, count), "y": slopes * np.tile(X, count)}
    return symgd.fit("y = m*x", data, by="g")


def test_of_many_groups_a_few_are_drawn_from_first_to_last():
    curves = drawn(groups(1000)).findobj(lambda artist: artist.get_gid() == "fit")
    slopes = [curve.get_ydata()[-1] / curve.get_xdata()[-1] for curve in curves]
    assert slopes == pytest.approx(np.linspace(1, 1000, 9), abs=0.51)


def test_the_parameters_of_all_groups_are_drawn_by_group():
    x, y = drawn(groups(200), kind="parameters").lines[0].get_xydata().T
    assert x.tolist() == list(range(1, 201))
    assert y == pytest.approx(x)


def test_groups_have_no_single_descent():
    with pytest.raises(symgd.InputError, match="Choose fit, residuals"):
        drawn(groups(2), kind="descent")


def test_doses_with_a_control_at_zero_are_spread_over_their_decades():
    x = np.array([0, *np.geomspace(1e-9, 1e-4, 11)])
    result = symgd.fit("y = a/(1 + x/h)", {"x": x, "y": 100 / (1 + x / 3e-8) + np.sin(range(12))})
    ax = result.plot(Figure().subplots())
    (curve,) = (line for line in ax.lines if line.get_gid() == "fit")
    drawn = curve.get_ydata()[curve.get_xdata() >= 0]
    assert ax.get_xscale() == "symlog" and drawn.max() > 98 and abs(np.diff(drawn)).max() < 1


def test_equal_doses_share_a_bin():
    deaths = [1, 3, 7, 12, 17, 19]
    data = {"x": np.repeat(range(6), 20), "y": np.ravel([np.arange(20) < k for k in deaths])}
    ax = symgd.fit("y = sigmoid(a + b*x)", data, loss="logistic").plot(Figure().subplots())
    (means,) = (line for line in ax.lines if line.get_label() == "mean of a bin ")
    assert means.get_ydata() == pytest.approx(np.divide(deaths, 20))
