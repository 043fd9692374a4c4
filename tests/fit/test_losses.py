"""Estimates and errors under losses other than squares, against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

import symgd

NORMAL = "x = exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("squares", {}),
        ("squares", {"bounds": {"a": (None, 4)}}),
        ("huber", {}),
        ("cauchy", {}),
        ("absolute", {}),
        ("log(cosh(r))", {}),
        ("poisson", {}),
        ("poisson", {"scale_errors": True}),
        ("y/f + log(f)", {}),
    ],
)
def test_a_shared_fit_has_the_errors_of_the_same_model_as_one_fit(loss, options):
    rng = np.random.default_rng(1)
    x, group = np.tile(np.linspace(0, 3, 31), 4), np.repeat(range(4), 31)
    y = (2 + group) * np.exp(-0.7 * x) * rng.gamma(30, 1 / 30, len(x))
    data = {"x": x, "y": y, "g": group}
    bounds = options.get("bounds")
    fits = symgd.fit("y = a*exp(-k*x)", data, by="g", shared=["k"], loss=loss, **options)
    whole = symgd.fit(
        f"y = ({' + '.join(f'a{k}*in{k}' for k in range(4))})*exp(-k*x)",
        data | {f"in{k}": 1.0 * (group == k) for k in range(4)},
        loss=loss,
        **options | ({"bounds": {f"a{k}": bounds["a"] for k in range(4)}} if bounds else {}),
    )
    for k, fit in fits.items():
        expected = {"a": whole.stderr[f"a{k}"], "k": whole.stderr["k"]}
        assert fit.stderr == pytest.approx(expected, rel=1e-5, nan_ok=True)


def deaths(trials):
    rng = np.random.default_rng(2)
    dose = np.linspace(-2, 2, len(trials))
    return {"dose": dose, "n": trials, "dead": rng.binomial(trials, special.expit(0.3 + dose))}


@pytest.mark.parametrize("left", ["dead/n", "dead/(dead + alive)"])
def test_a_ratio_of_whole_numbers_is_successes_out_of_trials(left):
    data = deaths(np.array([60, 20, 75, 40, 64, 9, 80]))
    data["alive"] = data["n"] - data["dead"]
    counted = symgd.fit(f"{left} = sigmoid(a + b*dose)", data, loss="logistic")
    outcomes = [np.arange(n) < dead for n, dead in zip(data["n"], data["dead"], strict=True)]
    each = {"dose": np.repeat(data["dose"], data["n"]), "y": 1.0 * np.concatenate(outcomes)}
    listed = symgd.fit("y = sigmoid(a + b*dose)", each, loss="logistic")
    assert counted.params == pytest.approx(listed.params, rel=1e-9)
    assert counted.stderr == pytest.approx(listed.stderr, rel=1e-9)
    chances = counted.predict(dose=data["dose"]).value
    likelihood = stats.binom.logpmf(data["dead"], data["n"], chances).sum()
    assert counted.statistics.log_likelihood == pytest.approx(likelihood)
    assert "trials" in str(counted)


@pytest.mark.parametrize("left", ["share", "percent/100", "part/whole"])
def test_other_fractions_get_sandwich_errors(left):
    data = deaths(np.full(30, 100))
    share = data["dead"] / 100
    data |= {"share": share, "percent": data["dead"], "part": share * 2.5, "whole": 0 * share + 2.5}
    result = symgd.fit(f"{left} = sigmoid(a + b*dose)", data, loss="logistic")
    design = np.column_stack([np.ones(30), data["dose"]])
    p = special.expit(design @ result.point)
    bread = np.linalg.inv(design.T * p * (1 - p) @ design)
    expected = bread @ (design.T * (share - p) ** 2 @ design) @ bread
    assert result.covariance == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("start", [None, {"mu": 1, "s": 1}])
@pytest.mark.parametrize("two_values", [False, True])
@pytest.mark.parametrize(
    ("formula", "loss"), [(NORMAL, "-log(f)"), ("x = -(x - mu)^2/(2*s^2) - log(s)", "-f")]
)
def test_a_typed_likelihood_has_its_optimum_and_its_errors(formula, loss, two_values, start):
    x = np.random.default_rng(0).normal(3, 2, 300)
    x = 1.0 * (x > 2) if two_values else x  # then the rows' slopes span only one direction
    result = symgd.fit(formula, {"x": x}, loss=loss, start=start)
    assert result.verdict == "optimum"
    assert result.params == pytest.approx({"mu": x.mean(), "s": x.std()}, rel=1e-10)
    of_s = np.std((x - x.mean()) ** 2) / (2 * x.std())  # the delta method
    assert result.errors * 300**0.5 == pytest.approx([x.std(), of_s], rel=1e-8)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
@pytest.mark.parametrize(
    ("formula", "loss"), [("x = m", "abs(y - f)"), ("x = exp(-abs(x - m)/b)/(2*b)", "-log(f)")]
)
def test_a_typed_loss_with_a_kink_has_the_error_of_a_median(formula, loss, unit):
    x = np.random.default_rng(0).normal(3, 2, 2001) * unit
    result = symgd.fit(formula, {"x": x}, loss=loss)
    assert result.params["m"] == pytest.approx(np.median(x))
    assert result.stderr["m"] == pytest.approx(2 * unit * (np.pi / 2 / 2001) ** 0.5, rel=0.2)
