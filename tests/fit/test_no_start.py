import numpy as np
import pytest
from families import FAMILIES, draw

import symgd

T = np.linspace(0, 10, 60)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_fit_with_no_start_is_as_good_as_one_from_the_truth(name):
    formula, truth, data = draw(name, np.random.default_rng(list(name.encode())))
    result = symgd.fit(formula, data)
    assert result.success
    assert result.rss <= symgd.fit(formula, data, truth, search="local").rss * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_among_equal_answers_the_natural_one_is_given(seed):
    wave = symgd.fit("y = a*sin(w*t + phi)", {"t": T, "y": -2 * np.sin(-3 * T + 20)}, seed=seed)
    assert wave.params == pytest.approx({"a": 2, "w": 3, "phi": 6 * np.pi - 20})
    peak = symgd.fit(
        "y = a/w*exp(-((t - mu)/w)^2)", {"t": T, "y": np.exp(-((T - 4) ** 2))}, seed=seed
    )
    assert peak.params == pytest.approx({"a": 1, "w": 1, "mu": 4})


def test_a_partial_start_says_which_peak_is_which():
    data = {"t": T, "y": np.exp(-((T - 3) ** 2)) + 2 * np.exp(-((T - 7) ** 2))}
    for mu, height in ((2.5, 1), (7.5, 2)):
        result = symgd.fit("y = a*exp(-(t - mu)^2) + b*exp(-(t - nu)^2)", data, {"mu": mu})
        assert result.params["a"] == pytest.approx(height)


def test_bounds_choose_among_aliases():
    t = np.arange(40.0)
    result = symgd.fit("y = a*sin(w*t)", {"t": t, "y": np.sin(t)}, bounds={"w": (6.5, 9)})
    assert result.params == pytest.approx({"a": 1, "w": 1 + 2 * np.pi})


def test_calendar_years_in_an_exponent_need_no_start():
    year = np.arange(1985.0, 2021)
    result = symgd.fit(
        "y = a*exp(b*year)",
        {"year": year, "y": 100 * np.exp(0.05 * (year - 1985))},
        {"a": 1, "b": 1},
    )
    assert result.params == pytest.approx({"a": 100 * np.exp(-0.05 * 1985), "b": 0.05}, rel=1e-9)


def test_a_zero_dose_does_not_spoil_a_power():
    dose = np.array([0, 0, 1, 3, 10, 30, 100.0])
    result = symgd.fit(
        "y = top*dose^h/(K^h + dose^h)", {"dose": dose, "y": 9 * dose**0.7 / (12**0.7 + dose**0.7)}
    )
    assert result.params == pytest.approx({"top": 9, "h": 0.7, "K": 12})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("y = K/(1 + exp(-r*(t - t0)))", np.exp(0.3 * T + 0.003 * T**2)),
        ("y = V*t/(K + t)", T),
        ("y = a*exp(-exp(k)*t) + b*t", np.where(T == 0, 1, -0.01 * np.exp(-T)) + T),
    ],
    ids=["growth that never levels", "a line", "a spike"],
)
def test_a_fit_that_only_improves_towards_a_limit_is_unbounded(formula, curve, seed):
    result = symgd.fit(formula, {"t": T, "y": curve}, seed=seed)
    assert result.verdict == "unbounded" or result.rss < 1e-25


@pytest.mark.parametrize("seed", range(40))
def test_a_breakpoint_is_found_also_where_it_lies_on_a_row(seed):
    x, noise = np.arange(300.0, 700, 10), np.random.default_rng(seed).normal(size=40)
    y = 0.02 * x + 0.1 * np.maximum(x - 550, 0) + noise
    designs = (np.c_[np.ones(40), x, np.maximum(x - k, 0)] for k in np.arange(480, 620, 0.25))
    lowest = min(np.linalg.lstsq(design, y)[1][0] for design in designs)
    result = symgd.fit("y = a + b*x + c*max(x - k, 0)", {"x": x, "y": y})
    assert result.verdict == "optimum" and result.rss <= lowest * (1 + 1e-10)


def test_a_start_on_a_symmetric_saddle_is_left():
    t = np.linspace(-5, 5, 41)
    data = {"t": t, "y": np.exp(-((t - 1.5) ** 2)) + np.exp(-((t + 1.5) ** 2))}
    result = symgd.fit("y = a*exp(-(t - mu)^2)", data, {"a": 1, "mu": 0}, search="local")
    assert result.verdict == "optimum" and abs(result.params["mu"]) > 1
    assert (
        symgd.fit("y = a*exp(-(t - mu)^2)", data, {"a": 1, "mu": 0}, method="lm").verdict
        == "saddle"
    )


def test_ill_conditioned_linear_fits_keep_their_digits():
    x = np.arange(21.0)
    polynomial = " + ".join(f"b{k}*x^{k}" for k in range(8))
    result = symgd.fit(f"y = {polynomial}", {"x": x, "y": sum(x**k for k in range(8))})
    assert list(result.params.values()) == pytest.approx([1] * 8, rel=1e-8)
    clock = symgd.fit("y = m*t + c", {"t": 1.7e9 + x, "y": 2 * x + 5})
    assert clock.verdict == "optimum" and clock.params == pytest.approx(
        {"m": 2, "c": 5 - 3.4e9}, rel=1e-10
    )


def test_an_alias_that_suits_the_noise_does_not_win():
    t, z, w = np.linspace(0, 0.01, 200), 0.18, 4200
    u = t - 0.00123
    y = 5 * (u > 0) * (1 - np.exp(-z * w * u) * np.cos(w * np.sqrt(1 - z * z) * u))
    y += 0.08 * np.random.default_rng(1).normal(size=200)
    formula = "y = K*step(t - d)*(1 - exp(-z*w*(t - d))*cos(w*sqrt(1 - z^2)*(t - d)))"
    assert symgd.fit(formula, {"t": t, "y": y}).params["w"] == pytest.approx(w, rel=0.02)


HILL = "y = bottom + (top - bottom)/(1 + (x/half)^h)"


def doses(halves, seed):
    x = np.tile([0, *np.geomspace(1e-10, 1e-4, 10)], 2 * len(halves))
    y = 4 + 95 / (1 + (x / np.repeat(halves, 22)) ** 1.1)
    noise = 3 * np.random.default_rng(seed).normal(size=len(x))
    return {"x": x, "y": y + noise, "drug": np.repeat(range(len(halves)), 22)}


@pytest.mark.parametrize("seed", range(3))
def test_groups_agree_on_a_sign_that_trades_with_linear_parameters(seed):
    fits = symgd.fit(HILL, doses([3e-9, 8e-8, 1.1e-6], seed), by="drug")
    assert fits.params["h"] == pytest.approx([1.1] * 3, abs=0.3)


@pytest.mark.parametrize("seed", range(2))
def test_a_group_with_no_response_spoils_no_other_of_a_shared_fit(seed):
    data = doses([3e-9, 8e-8, 1.1e-6, 1e3], seed)
    *active, inactive = symgd.fit(HILL, data, by="drug", shared=["top", "bottom"]).values()
    assert inactive.verdict != "optimum"
    for result, half in zip(active, [3e-9, 8e-8, 1.1e-6], strict=True):
        assert result.verdict == "optimum"
        assert abs(result.params["half"] - half) < 4 * result.stderr["half"]


PEAK = "a*exp(-(x - m)^2/(2*s^2))"


@pytest.mark.parametrize(
    ("rows", "line", "start"),
    [
        (200_000, "", None),
        (20_000, " + b*x + c", None),
        (200_000, " + b*x + c", {"a": 90, "m": 612.301, "s": 0.011, "b": 1, "c": 0}),
    ],
)
def test_a_peak_on_a_few_of_very_many_rows_is_found(rows, line, start):
    x, width = np.linspace(0, 1000, rows), 2000 / rows
    y = 100 * np.exp(-(((x - 612.3) / width) ** 2) / 2) + np.random.default_rng(0).normal(size=rows)
    result = symgd.fit(f"y = {PEAK}{line}", {"x": x, "y": y + x * bool(line)}, start=start)
    assert result.verdict == "optimum"
    assert [result.params[name] for name in "ams"] == pytest.approx([100, 612.3, width], rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_no_verdict_of_a_shared_fit_hangs_on_the_last_bits(seed):
    data = doses([3e-9, 8e-8, 1.1e-6, 1e3], 0)
    data["y"] *= 1 + 2.0**-52 * np.random.default_rng(seed).integers(-3, 4, len(data["y"]))
    fits = symgd.fit(HILL, data, by="drug", shared=["top", "bottom"])
    assert [fit.verdict == "optimum" for fit in fits.values()] == [True, True, True, False]


def test_wells_too_weak_to_level_off_end_as_low_as_their_limit():
    rng = np.random.default_rng(0)
    x, halves = np.repeat(np.geomspace(1e-9, 1e-5, 8), 2), 10 ** rng.uniform(-6.5, -3, (48, 1))
    wells = (5 + 95 / (1 + x / halves) + 3 * rng.normal(size=(48, 16)))[[6, 29, 33]]
    data = {"x": np.tile(x, 3), "y": wells.ravel(), "well": np.repeat(range(3), 16)}
    fits = symgd.fit("y = L + (T - L)/(1 + (x/C)^h)", data, by="well")
    for fit, y in zip(fits.values(), wells, strict=True):
        # As L and C run away, the curve turns into T - a*x^h.
        powers = ((x / x.max()) ** h for h in np.geomspace(0.1, 30, 2000))
        least = min(np.polyfit(power, y, 1, full=True)[1][0] for power in powers)
        assert fit.verdict == "unbounded" and fit.rss < 1.001 * least
