"""Fits of differential equations need no start, and their verdicts say what the data tell."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import symgd
from symgd.search.dynamics.curves import Curve

T = np.linspace(0.5, 20, 25)
ORAL = "dG/dt = -ka*G; dA/dt = ka*G - ke*A; G(0) = 10; A(0) = 0"


def solution(slopes, initial, times):
    span = 0, times[-1]
    return solve_ivp(slopes, span, initial, "DOP853", times, rtol=1e-10, atol=1e-12).y


def noisy(values, share=0.02, seed=0):
    return values + share * np.ptp(values) * np.random.default_rng(seed).normal(size=len(values))


def oral(t, ka, ke):
    return 10 * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))


def test_a_smooth_curve_gives_the_derivatives_of_a_cubic_at_uneven_times():
    times = np.geomspace(1, 100, 30)
    found, _ = Curve.through(times, times**3).at(times)
    np.testing.assert_allclose(found, [times**3, 3 * times**2, 6 * times], rtol=1e-5)


def test_an_epidemic_among_millions_is_found_from_one_of_its_states():
    def slopes(_, y):
        return [-4e-8 * y[0] * y[1], (4e-8 * y[0] - 0.11) * y[1]]

    t = np.linspace(0, 140, 50)
    data = {"t": t, "I": noisy(solution(slopes, [8e6, 40], t)[1], 0.005)}
    fit = symgd.fit("dS/dt = -b*S*I; dI/dt = b*S*I - g*I; S(0) = 8e6; I(0) = I0", data)
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"b": 4e-8, "g": 0.11, "I0": 40}, rel=0.1)


def test_an_evenly_sampled_oscillator_gets_its_slowest_alias_and_a_positive_frequency():
    t = np.linspace(0, 0.1, 60)
    x = 2e-3 * np.exp(-10 * t) * (np.cos(500 * t) + 0.02 * np.sin(500 * t))
    formula = "d2x/dt2 = -w^2*x - c*dx/dt; x(0) = x0; dx/dt(0) = 0"
    fit = symgd.fit(formula, {"t": t, "x": noisy(x, 0.005)})
    assert fit.params == pytest.approx({"w": 500.1, "c": 20, "x0": 2e-3}, rel=0.03)


def test_a_start_that_leads_to_a_false_minimum_is_followed_by_a_search():
    t = np.linspace(0, 4000, 40)
    formula = "d2x/dt2 = -k*x; x(0) = 1; dx/dt(0) = 0"
    fit = symgd.fit(formula, {"t": t, "x": np.cos(0.004 * t)}, start={"k": 1e-4})
    assert fit.verdict == "optimum"
    assert fit.params["k"] == pytest.approx(0.004**2, rel=1e-6)


def test_a_start_at_which_there_is_no_solution_is_given_up_also_for_several_outputs():
    data = {"t": T, "A": noisy(1 / (1 + 0.3 * T)), "B": noisy(1 - 1 / (1 + 0.3 * T), seed=1)}
    formula = "dA/dt = -k*A^2; dB/dt = k*A^2; A(0) = 1; B(0) = 0"
    assert symgd.fit(formula, data, start={"k": -1}).params["k"] == pytest.approx(0.3, rel=0.03)


def test_later_groups_are_fitted_as_well_as_the_first():
    rates = np.geomspace(0.02, 2, 9)
    ys = [noisy(5 * np.exp(-k * T), seed=seed) for seed, k in enumerate(rates)]
    data = {"t": np.tile(T, 9), "A": np.concatenate(ys), "run": np.repeat(np.arange(9), len(T))}
    fits = symgd.fit("dA/dt = -k*A; A(0) = 5", data, by="run")
    for run, k, y in zip(fits, rates, ys, strict=True):
        best = curve_fit(lambda t, k: 5 * np.exp(-k * t), T, y, [k], xtol=1e-12, ftol=1e-14)[0]
        assert fits[run].params["k"] == pytest.approx(best[0], rel=1e-5)


def test_exact_data_confirm_an_optimum_with_a_parameter_at_zero():
    fit = symgd.fit("dA/dt = b - k*A; A(0) = 5", {"t": T, "A": 5 * np.exp(-0.3 * T)})
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"k": 0.3, "b": 0}, abs=1e-7)


def test_a_switch_may_end_on_the_time_of_a_row():
    t = np.arange(1.0, 13)
    x = np.where(t == 4, -0.5, np.maximum(t - 4, 0)) + 0.1 * (t == 5)
    fit = symgd.fit("dx/dt = a*step(t - t1); x(0) = 0", {"t": t, "x": x})
    assert fit.verdict == "optimum"
    assert fit.params == pytest.approx({"a": 1 + 0.1 / 204, "t1": 4}, rel=1e-6)


def test_parameters_that_act_only_together_are_named_and_no_others():
    formula = "dG/dt = -ka*G; dA/dt = F*ka*G - ke*A; G(0) = 10; A(0) = 0; c = A/V"
    fit = symgd.fit(formula, {"t": T, "c": noisy(oral(T, 1, 0.1) / 50)})
    assert fit.verdict == "not-unique"
    assert set(fit.undetermined) == {"F", "V"}


def test_an_absorption_that_is_over_before_the_first_row_has_no_finite_rate():
    fit = symgd.fit(ORAL, {"t": T, "A": 10 * np.exp(-0.2 * T)})
    assert fit.verdict == "unbounded"
    assert "ka = " in fit.message and "ke = " not in fit.message


def test_saturation_that_the_data_do_not_show_runs_away_and_is_no_redundancy():
    data = {"t": T, "S": 10 / (1 + 0.3 * T)}
    fit = symgd.fit("dS/dt = -V*S/(K + S); S(0) = 10", data, bounds={"K": (0, None)})
    assert fit.verdict == "unbounded"
    assert "V and K" in fit.message
