"""What the pictures of several outputs, complex values, states and distributions show."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import symgd
from symgd import InputError
from symgd.report.plots import picture_bytes, plot
from symgd.report.plots.branches import branches
from symgd.report.plots.page import compose
from symgd.report.plots.pictures import choose
from symgd.report.plots.scene import Scene

pytestmark = pytest.mark.filterwarnings("error")

T = np.linspace(0.5, 6, 12)
WOBBLE = 0.01 * np.sin(17 * T)


def drawn(result, kind=None):
    return plot(result, Figure().add_subplot(), kind=kind)


def layers(ax, gid):
    return [line.get_xydata().T for line in ax.lines if line.get_gid() == gid]


def test_each_output_has_a_panel_with_its_own_rows_and_residuals():
    v = np.where(T > 5, np.nan, 300 * T + 100 * WOBBLE[::-1])
    result = symgd.fit("u = a*t; v = b*t", {"t": T, "u": 2 * T + WOBBLE, "v": v})
    compose(figure := Figure(), scene := Scene(result), choose(scene, None, None))
    assert [ax.get_ylabel() for ax in figure.axes] == ["u", "residual", "v", "residual"]
    ((t, residuals),) = layers(figure.axes[3], "rows")
    assert t == pytest.approx(T[T <= 5])
    assert residuals == pytest.approx(v[T <= 5] - result.params["b"] * t)


def test_one_arc_is_a_semicircle_on_equal_axes():
    w = np.logspace(-2, 2, 15)
    result = symgd.fit("Z = R/(1 + 1j*w*tau)", {"w": w, "Z": 8 / (1 + 1j * w)}, {"R": 7, "tau": 2})
    ax = drawn(result, "plane")
    ((x, y),) = layers(ax, "fit")
    assert (ax.get_aspect(), ax.get_ylabel()) == (1, "−im(Z)")
    assert np.hypot(x - 4, y) == pytest.approx(4)
    assert y.max() == pytest.approx(4, rel=1e-4)
    ((w, modulus),) = layers(drawn(result, "polar"), "fit")
    assert modulus == pytest.approx(8 / np.hypot(1, w))
    with pytest.raises(InputError, match="needs a distribution"):
        drawn(result, "quantiles")


@pytest.fixture(scope="module")
def growth():
    formula = "dA/dt = -k*A; dB/dt = k*A; A(0) = 1; B(0) = 0"
    return symgd.fit(formula, {"t": T, "B": 1 - np.exp(-T) + WOBBLE}, {"k": 2})


def test_states_are_smooth_curves_from_their_initial_time(growth):
    ((t, measured),) = layers(drawn(growth), "fit")
    assert (t[0], len(t) > 100) == (0, True)
    assert measured == pytest.approx(1 - np.exp(-growth.params["k"] * t), abs=1e-7)
    ((t, hidden),) = layers(drawn(growth, "states"), "state")
    assert hidden == pytest.approx(np.exp(-growth.params["k"] * t), abs=1e-7)


def test_a_dear_cost_is_drawn_through_fewer_values(growth):
    ((k, cost),) = layers(drawn(growth, "descent"), "cost")
    misfits = np.exp(-k[:, None] * T) - np.exp(-T) + WOBBLE
    assert cost == pytest.approx(np.mean(misfits**2, axis=1), rel=1e-2, abs=1e-6)


def test_each_initial_value_in_a_column_has_its_curve():
    t, dose = np.tile(T, 2), np.repeat([1, 5], 12)
    data = {"t": t, "D": dose, "A": dose * np.exp(-t)}
    ax = drawn(symgd.fit("dA/dt = -k*A; A(0) = D", data, {"k": 2}))
    assert [y[0] for _, y in layers(ax, "fit")] == pytest.approx([1, 5])


def test_the_branches_of_an_s_curve_are_joined_only_at_its_folds():
    grid = np.linspace(-4, 4, 400)
    roots = np.array([np.roots([1, 0, -3, -x]) for x in grid])
    x, y = branches(grid, np.where(abs(roots.imag) < 1e-9, roots.real, np.nan), 4.4)
    assert y**3 - 3 * y == pytest.approx(x, nan_ok=True)
    assert np.nanmax(abs(np.diff(y))) < 0.2
    assert np.nansum(abs(np.diff(y))) == pytest.approx(np.nanmax(y) - np.nanmin(y))


def test_a_mixture_is_drawn_with_its_components_over_a_histogram():
    x = np.random.default_rng(3).normal(size=200) + np.repeat([0, 5], 100)
    start = {"f": 0.5, "a": 0, "b": 5}
    result = symgd.fit("x ~ f*normal(a, 1) + (1 - f)*normal(b, 1)", {"x": x}, start)
    ax, (f, a, b) = drawn(result), map(result.params.get, start)
    (grid, first), (_, second) = layers(ax, "component")
    assert first == pytest.approx(f * stats.norm.pdf(grid, a), abs=1e-9)
    assert second == pytest.approx((1 - f) * stats.norm.pdf(grid, b), abs=1e-9)
    assert layers(ax, "fit")[0][1] == pytest.approx(first + second)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights == pytest.approx(np.histogram(x, edges, density=True)[0])
    ((expected, ordered),) = layers(drawn(result, "quantiles"), "rows")
    assert ordered == pytest.approx(np.sort(x))
    shares = f * stats.norm.cdf(expected, a) + (1 - f) * stats.norm.cdf(expected, b)
    assert shares == pytest.approx((np.arange(200) + 0.5) / 200, abs=1e-6)


def test_counts_are_drawn_with_their_probabilities():
    counts = [0, 1, 1, 2, 2, 2, 3, 5]
    result = symgd.fit("n ~ poisson(m)", {"n": counts})
    ((n, chances),) = layers(drawn(result), "fit")
    assert n == pytest.approx(np.arange(6))
    assert chances == pytest.approx(stats.poisson.pmf(np.arange(6), 2))
    assert picture_bytes(result, ".gif").startswith(b"GIF")


def test_censored_data_are_drawn_as_survival():
    times, alive = np.array([1, 2, 2, 3, 5, 8, 9.0]), np.array([0, 0, 1, 0, 1, 0, 1])
    ax = drawn(symgd.fit("T ~ exponential(k)", {"T": times, "c": alive}, censored="c"))
    ((t, survival),) = layers(ax, "fit")
    assert survival == pytest.approx(np.exp(-4 / 30 * t))
    ((t, steps),) = layers(ax, "rows")
    oracle = stats.ecdf(stats.CensoredData.right_censored(times, alive == 1))
    assert steps == pytest.approx(oracle.sf.evaluate(t))


def test_a_regression_has_the_range_of_its_distribution_and_quantile_residuals():
    y = 2 * T + 30 * T * WOBBLE
    result = symgd.fit("y ~ normal(a*t, s*t)", {"t": T, "y": y})
    a, s = result.params["a"], result.params["s"]
    (band,) = drawn(result).findobj(lambda artist: artist.get_gid() == "scatter")
    t, ends = band.get_paths()[0].vertices.T
    assert abs(ends - a * t) == pytest.approx(stats.norm.ppf(0.975) * s * t, rel=1e-5)
    residuals = layers(drawn(result, "residuals"), "rows")[0][1]
    assert residuals == pytest.approx((y - a * T) / (s * T), abs=1e-6)


def test_an_implicit_line_shows_a_branch_that_has_no_rows():
    y = np.r_[-2.4:-1.5:5j, 1.5:2.4:5j]
    result = symgd.fit("y = (y^3 - x)/a", {"x": y**3 - 3 * y, "y": y}, {"a": 3.1})
    ((x, y),) = layers(drawn(result), "fit")
    assert y**3 - 3 * y == pytest.approx(x, nan_ok=True, abs=1e-8)
    assert np.nanmin(abs(y)) < 0.05
