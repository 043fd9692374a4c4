"""Fits of distributions with no start, and the verdicts where the likelihood is awkward."""

import numpy as np
import pytest
from scipy import stats

import symgd

TWO = "y ~ f*normal(m1, s1) + (1 - f)*normal(m2, s2)"


def quantiles(distribution, count):
    """A sample with no chance in it, whose estimates lie close to the truth."""
    return distribution.ppf((np.arange(count) + 0.5) / count)


def clusters(*parts):
    return np.concatenate([quantiles(stats.norm(m, s), count) for m, s, count in parts])


@pytest.mark.parametrize("unit", [1e-7, 1e6])
def test_components_come_in_rising_order_in_any_unit(unit):
    fit = symgd.fit(TWO, {"y": unit * clusters((9, 0.5, 40), (0, 1, 120))})
    assert fit.verdict == "optimum"
    found = [fit.params[name] / unit for name in ("m2", "s2", "s1")]
    assert [fit.params["f"], *found] == pytest.approx([0.75, 9, 0.5, 1], rel=0.02)


def test_a_start_that_collapses_a_component_is_no_success():
    y = np.append(clusters((0, 1, 60), (6, 1, 40)), [2.9, 2.901])
    start = {"f": 0.02, "m1": 2.9, "s1": 0.001, "m2": 2, "s2": 3}
    alone = symgd.fit(TWO, {"y": y}, start=start, search="local")
    assert not alone.success
    assert "m1 and s1 has collapsed" in alone.message
    searched = symgd.fit(TWO, {"y": y}, start=start)
    assert searched.verdict == "optimum"
    assert min(searched.params["s1"], searched.params["s2"]) > 0.5


def test_a_small_cluster_that_stands_apart_is_a_component():
    fit = symgd.fit(TWO, {"y": clusters((0, 1, 100), (12, 0.1, 6))})
    assert fit.verdict == "optimum"
    assert fit.params["m2"] == pytest.approx(12)


def test_a_weight_that_the_data_do_not_want_is_zero():
    y = quantiles(stats.binom(4, 0.5), 80)
    fit = symgd.fit("y ~ p*poisson(0) + (1 - p)*poisson(m)", {"y": y})
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"p": 0, "m": y.mean()})


def test_the_ends_of_uniform_are_the_extreme_values():
    y = np.random.default_rng(0).uniform(2e-5, 5e-5, 200)
    fit = symgd.fit("y ~ uniform(a, b)", {"y": y})
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"a": y.min(), "b": y.max()}, rel=1e-12)


def test_counts_that_vary_less_than_poisson_have_no_finite_size():
    y = quantiles(stats.binom(10, 0.5), 60)
    fit = symgd.fit("y ~ negative_binomial(m, size)", {"y": y})
    assert fit.verdict == "unbounded"
    assert fit.cost == pytest.approx(-stats.poisson(y.mean()).logpmf(y).mean(), abs=1e-6)


def test_values_that_are_all_equal_have_no_best_width():
    assert symgd.fit("y ~ normal(m, s)", {"y": [3, 3, 3, 3]}).verdict == "unbounded"


def test_a_peak_in_the_mean_of_counts_is_found():
    t = np.linspace(0, 1e-3, 120)
    y = np.round(400 * np.exp(-((t - 7e-4) ** 2) / (2 * 2e-5**2)) + 5)
    fit = symgd.fit("y ~ poisson(A*exp(-(t - m)^2/(2*s^2)) + c)", {"t": t, "y": y})
    assert fit.params == pytest.approx({"A": 400, "m": 7e-4, "s": 2e-5, "c": 5}, rel=0.01)


def test_a_typed_gamma_density_gives_the_estimates_of_gamma():
    y = quantiles(stats.gamma(3, scale=1e5), 100)
    fit = symgd.fit("y ~ y^(a - 1)*exp(-y/scale)", {"y": y}, support=(0, None))
    shape, _, scale = stats.gamma.fit(y, floc=0)
    assert fit.params == pytest.approx({"a": shape, "scale": scale}, rel=1e-7)


def test_weights_that_do_not_add_to_one_give_only_their_ratio():
    y = clusters((0, 1, 90), (20, 1, 30))
    fit = symgd.fit("y ~ a*normal(0, 1) + b*normal(20, 1)", {"y": y})
    assert fit.verdict == "not-unique"
    assert fit.params["a"] / fit.params["b"] == pytest.approx(3)


@pytest.mark.parametrize("form", ["{}", "where(y > c, {}, 0)"])
def test_a_typed_density_ends_where_the_base_of_a_power_does(form):
    y = quantiles(stats.gamma(4, 100, 3), 80)
    shape, least, scale = stats.gamma.fit(y, 4, loc=100, scale=3)
    density = form.format("(y - c)^(k - 1)*exp(-(y - c)/s)")
    fit = symgd.fit(f"y ~ {density}", {"y": y}, {"c": 100, "k": 4, "s": 3})
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"c": least, "k": shape, "s": scale}, rel=1e-3)


def test_the_radius_of_a_typed_semicircle_solves_its_score_equation():
    y = quantiles(stats.semicircular(0, 3), 60)
    fit = symgd.fit("y ~ sqrt(R^2 - y^2)", {"y": y}, {"R": 3.2})
    assert fit.verdict == "optimum"
    assert np.mean(1 / (1 - (y / fit.params["R"]) ** 2)) == pytest.approx(2)


def test_uniform_groups_that_share_a_width_leave_the_narrower_one_room():
    y = np.append(np.linspace(2, 9, 20), np.linspace(2, 3, 60))
    data = {"y": y, "g": np.repeat(["wide", "narrow"], [20, 60])}
    fits = symgd.fit("y ~ uniform(m - w, m + w)", data, by="g", shared="w")
    assert fits["wide"].params == pytest.approx({"m": 5.5, "w": 3.5})
    assert (fits["wide"].verdict, fits["narrow"].verdict) == ("optimum", "not-unique")


def test_a_component_whose_weight_is_what_the_others_leave_may_be_idle():
    formula = "y ~ f*normal(0, 1) + g*normal(9, 1) + (1 - f - g)*normal(m, 1)"
    y, start = clusters((0, 0.8, 30), (9, 0.8, 10)), {"f": 0.4, "g": 0.4, "m": 20}
    fit = symgd.fit(formula, {"y": y}, start, bounds={"m": (15, 30)}, search="local")
    assert fit.verdict == "not-unique"
    assert [fit.params["f"], fit.params["g"]] == pytest.approx([0.75, 0.25])


def test_an_integral_is_bracketed_before_it_is_divided():
    assert "du)/Z" in str(symgd.derive("y ~ y^k*exp(-y)", support=(0, None)))


@pytest.mark.parametrize(
    ("density", "start", "exact", "support"),
    [
        ("exp(-y/s)", {"s": 3}, lambda s: stats.expon(5000, s), (5000, None)),
        ("y^(k - 1)*(1 - y)^(5/2)", {"k": 0.6}, lambda k: stats.beta(k, 3.5), None),
        ("(y/14)^(b - 1)/(1 + (y/14)^b)^2", {"b": 3}, lambda b: stats.fisk(b, scale=14), None),
    ],
)
def test_a_typed_density_is_normalised_however_small_or_steep(density, start, exact, support):
    y = quantiles(exact(**start), 30)
    fit = symgd.fit(f"y ~ {density}", {"y": y}, start, support=support)
    assert fit.verdict == "optimum"
    assert fit.cost == pytest.approx(-exact(**fit.params).logpdf(y).mean())


def test_a_cut_far_out_in_a_tail_hides_none_of_an_integral():
    formula = "y = c*integral(exp(2*log(u/a) - 90)/(1 + (u/a)^3)^2, u = 0..inf)"
    a = np.array([14.0, 15.0])
    assert symgd.fit(formula, {"y": a / 3 * np.exp(-90), "a": a}).params["c"] == pytest.approx(1)
