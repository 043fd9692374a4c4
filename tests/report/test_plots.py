"""What the pictures of `minimize` and `maximize` show."""

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver

import symgd
from symgd.report.plots import plot

pytestmark = pytest.mark.filterwarnings("error")


def drawn(result, **options):
    return plot(result, Figure().add_subplot(), **options)


def line(ax, name):
    (found,) = [each for each in ax.lines if name in (each.get_gid(), each.get_label().strip())]
    return found.get_xydata().T


def in_view(ax, x, y):
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    return left < x < right and bottom < y < top


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def hill():
    return symgd.minimize("x^2 + sin(x)", {"x": 5}, rate=0.1, tol=1e-3)


def test_one_variable_is_drawn_as_its_curve(hill):
    ax = drawn(hill)
    x, y = line(ax, "cost")
    assert y == pytest.approx(x**2 + np.sin(x))
    assert in_view(ax, 5, 25 + np.sin(5))
    assert in_view(ax, -0.45, -0.23)


def test_each_arrow_is_one_step_of_the_update_rule(hill):
    (arrows,) = drawn(hill).findobj(Quiver)
    x, ahead = arrows.X, arrows.X + arrows.U
    assert x[0] == 5 and len(x) > 5
    assert ahead == pytest.approx(x - 0.1 * (2 * x + np.cos(x)))
    assert ahead**2 + np.sin(ahead) == pytest.approx(arrows.Y + arrows.V)


@pytest.mark.parametrize("given", [(-50, 50), {"x": (-50, 50)}])
def test_the_curve_fills_a_range_that_is_set(hill, given):
    ax = drawn(hill, range=given)
    x, _ = line(ax, "cost")
    assert ax.get_xlim() == (x[0], x[-1]) == (-50, 50)
    assert ax.get_ylim()[1] > 2500


def test_an_open_end_of_a_range_is_still_chosen(hill):
    assert drawn(hill, range=(None, 20)).get_xlim() == (drawn(hill).get_xlim()[0], 20)
    low, high = drawn(hill, range=(20, None)).get_xlim()
    assert 20 == low < high
    low, high = drawn(hill, range=(1e100, None)).get_xlim()
    assert 1e100 == low < high


def test_a_maximum_is_drawn_on_the_formula_as_typed():
    ax = drawn(symgd.maximize("3 - (x - 1)^2", {"x": 4}))
    x, y = line(ax, "cost")
    assert y == pytest.approx(3 - (x - 1) ** 2)
    assert line(ax, "maximum").ravel() == pytest.approx([1, 3])


def test_a_pole_is_a_gap_and_does_not_set_the_height():
    ax = drawn(symgd.minimize("x^2 + 1/x", {"x": 2}), range=(-3, 3.001))
    x, y = line(ax, "cost")
    assert np.isnan(y[abs(x) < 0.01]).any()
    assert np.isfinite(y[abs(x) > 0.01]).all()
    assert ax.get_ylim()[1] < 50


def test_the_curve_stops_at_a_bound():
    ax = drawn(symgd.minimize("(x + 1)^2", {"x": 3}, bounds={"x": (0, None)}))
    assert ax.get_xlim()[0] < line(ax, "cost")[0].min() == 0
    assert "out of bounds" in legend_of(ax)


def test_where_the_formula_has_no_value_is_marked():
    ax = drawn(symgd.minimize("x - log(x)", {"x": 3}), range=(-2, 4))
    (region,) = [each for each in ax.collections if each.get_label() == "undefined "]
    x = region.get_paths()[0].vertices[:, 0]
    assert (x.min(), x.max()) == pytest.approx((-2, 0), abs=0.01)


def test_a_diverging_run_is_shown_leaving():
    result = symgd.minimize("x^2", {"x": 1}, rate=1.5)
    low, high = drawn(result).get_xlim()
    assert abs(result.params["x"]) > 100
    assert -20 < low < -2 and 4 < high < 20


def test_contours_are_level_sets_of_the_cost():
    ax = drawn(symgd.minimize("x^2 + 4y^2", {"x": 3, "y": 2}, rate=0.1))
    (contours,) = [each for each in ax.findobj(ContourSet) if each.get_gid() == "cost"]
    assert len(contours.levels) > 8
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        x, y = path.vertices.T
        assert x**2 + 4 * y**2 == pytest.approx(level, abs=0.002)
    x, y = line(ax, "path")[:, :10]
    assert x == pytest.approx(3 * 0.8 ** np.arange(10))
    assert y == pytest.approx(2 * 0.2 ** np.arange(10))


def test_a_constraint_is_drawn_with_its_far_side_shaded():
    result = symgd.minimize("x + y", {"x": 0.5, "y": 0.1}, subject_to=["x^2 + y^2 <= 1"])
    ax = drawn(result, range={"x": (-2, 2), "y": (-2, 2)})
    (edge,) = [each for each in ax.lines if each.get_color() == "#222222" and each.get_ls() == "-"]
    radii = np.hypot(*edge.get_xydata().T)
    assert radii[np.isfinite(radii)] == pytest.approx(1, abs=1e-3)
    (shade,) = [each for each in ax.findobj(ContourSet) if len(each.levels) == 2]
    radii = np.hypot(*shade.get_paths()[0].vertices.T)
    assert (radii.min(), radii.max()) == pytest.approx((1, np.sqrt(8)), abs=1e-3)


def test_every_minimum_that_a_search_met_is_in_view():
    ax = drawn(symgd.minimize("(x^2 - 1)^2 + (y^2 - 4)^2"))
    found = np.c_[line(ax, "minimum"), line(ax, "other minima")].T
    assert sorted(found.round(6).tolist()) == [[-1, -2], [-1, 2], [1, -2], [1, 2]]
    assert all(in_view(ax, *point) for point in found)


def test_more_variables_are_drawn_by_step():
    ax = drawn(symgd.minimize("a^2 + 2b^2 + 3c^2", rate=0.1, max_steps=20))
    for name, factor in {"a": 0.8, "b": 0.6, "c": 0.4}.items():
        steps, values = line(ax, name)
        assert steps.tolist() == list(range(21))
        assert values == pytest.approx(factor**steps)


def test_a_long_vector_is_summarised():
    ax = drawn(symgd.minimize("sum((x[i] - i)^2, i = 1..101)", {"x": 0}), kind="parameters")
    assert len(ax.lines) == 1
    assert line(ax, "median of x")[1][[0, -1]] == pytest.approx([0, 51])


def test_cost_and_gradient_fall_on_a_log_scale():
    ax = drawn(symgd.minimize("x^2", {"x": 1}, rate=0.1, max_steps=30), kind="convergence")
    assert ax.get_yscale() == "log"
    assert line(ax, "cost")[1] == pytest.approx(0.64 ** np.arange(31))
    assert line(ax, "gradient size")[1] == pytest.approx(2 * 0.8 ** np.arange(31))


def test_a_negative_cost_is_drawn_as_its_distance_from_the_best():
    ax = drawn(symgd.minimize("x^2 - 5", {"x": 1}, rate=0.1), kind="convergence")
    assert ax.get_yscale() == "log"
    assert line(ax, "|cost − best cost|")[1][:20] == pytest.approx(0.64 ** np.arange(20))


def test_with_constraints_the_error_drawn_is_the_one_that_vanishes():
    result = symgd.maximize(
        "x*y", {"x": 1, "y": 2}, subject_to=["x + y <= 10"], bounds={"x": (0, 9)}
    )
    _, sizes = line(drawn(result, kind="convergence"), "optimality error")
    assert sizes[0] == pytest.approx(35)  # the multiplier 5, times the slack 7
    assert sizes[-1] < 1e-8
    result = symgd.maximize("x*y", {"x": 4, "y": 6}, subject_to=["x + y <= 10"])
    _, sizes = line(drawn(result, kind="convergence"), "optimality error")
    assert sizes[0] == pytest.approx(1)  # the gradient (6, 4), less 5 times the normal (1, 1)


def test_compared_rates_each_have_their_path():
    ax = drawn(symgd.minimize("x^2", {"x": 1}, rate=[0.1, 0.9], max_steps=5))
    assert line(ax, "rate = 0.1")[0] == pytest.approx(0.8 ** np.arange(6))
    assert line(ax, "rate = 0.9")[0] == pytest.approx((-0.8) ** np.arange(6))


def test_a_very_long_run_is_thinned_but_keeps_its_ends_and_its_zigzag():
    result = symgd.minimize("x^2", {"x": 1}, rate=0.999999, max_steps=200_000)
    steps, values = drawn(result, kind="parameters").lines[0].get_xydata().T
    assert len(steps) < 3000 and steps[[0, -1]].tolist() == [0, 200_000]
    assert values == pytest.approx((-0.999998) ** steps)
    assert values[steps > 150_000].min() < 0 < values[steps > 150_000].max()


def test_a_run_of_no_steps_shows_the_surroundings_of_its_point():
    ax = drawn(symgd.minimize("(x - 7)^2", {"x": 7}))
    assert in_view(ax, 6, 1) and in_view(ax, 8, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "decent"}, "Did you mean descent"),
        ({"kind": "descent"}, "needs 1 or 2 parameters, and there are 3. Choose parameters"),
        ({"kind": "residuals"}, "not a fit"),
        ({"range": {"z": (0, 1)}}, "names z, which is no axis"),
        ({"range": (5, 1)}, "runs from 5 to 1"),
        ({"range": (0, 1e200)}, "below 1e"),
        ({"range": {"step": 5}}, "Give two ends"),
        ({"range": {"step": ("a", "b")}}, "Give two ends"),
    ],
)
def test_what_cannot_apply_is_refused(options, message):
    with pytest.raises(symgd.InputError, match=message):
        drawn(symgd.minimize("a^2 + b^2 + c^2", rate=0.1, max_steps=2), **options)


def test_a_bare_range_is_refused_for_two_variables():
    with pytest.raises(symgd.InputError, match="Name one of x, y"):
        drawn(symgd.minimize("x^2 + y^2", {"x": 1, "y": 1}), range=(0, 1))


def test_a_derivation_has_no_picture():
    with pytest.raises(symgd.InputError, match="no picture"):
        drawn(symgd.derive("x^2"))


def test_a_rate_that_diverges_does_not_shrink_the_others_to_a_dot():
    runs = symgd.minimize("x^4 - 3x^3 + 2", {"x": 4}, rate=[0.01, 0.1], tol=1e-4)
    low, high = runs.plot(Figure().subplots()).get_xlim()
    assert 0 < low < 2.25 and 4 < high < 7
