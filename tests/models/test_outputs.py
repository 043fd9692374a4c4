"""Several observed lines that share parameters."""

import json
import pickle

import numpy as np
import pytest
from scipy import optimize

import symgd
from symgd import InputError

CHAIN = "A = a*exp(-k*t); B = g*(1 - exp(-k*t))"
T = np.linspace(0, 10, 30)


def chain(seed=0, k=0.4, gaps=True):
    rng = np.random.default_rng(seed)
    a = 5 * np.exp(-k * T) + rng.normal(0, 0.05, T.size)
    b = 900 * (1 - np.exp(-k * T)) + rng.normal(0, 40, T.size)
    if gaps:
        a[[3, 8]], b[[8, 20, 21]] = np.nan, np.nan
    return {"t": T, "A": a, "B": b}


def misfits(data, a, k, g):
    both = data["A"] - a * np.exp(-k * data["t"]), data["B"] - g * (1 - np.exp(-k * data["t"]))
    return [misfit[~np.isnan(misfit)] for misfit in both]


def likeliest(data):
    """By the likelihood with each noise level eliminated."""

    def cost(p):
        return sum(r.size * np.log(np.mean(r**2)) for r in misfits(data, *p * [5, 0.4, 900]))

    found = optimize.minimize(cost, np.ones(3), method="Nelder-Mead", tol=1e-12)
    return dict(zip("akg", found.x * [5, 0.4, 900], strict=True))


def test_noise_levels_are_found_by_maximum_likelihood():
    data = chain()
    result = symgd.fit(CHAIN, data)
    assert result.params == pytest.approx(likeliest(data), rel=1e-6)
    levels = [np.sqrt(np.mean(r**2)) for r in misfits(data, **result.params)]
    assert result.noise == pytest.approx(dict(zip("AB", levels, strict=True)), rel=1e-6)
    assert result.rss == pytest.approx(55) and result.cost == pytest.approx(1)


def test_a_start_that_leads_nowhere_gives_the_same_noise_levels():
    data = chain()
    result = symgd.fit(CHAIN, data, {"a": 1, "k": 500, "g": 1})
    assert result.params == pytest.approx(likeliest(data), rel=1e-6)


def test_the_answer_does_not_depend_on_the_units_of_an_output():
    data = chain()
    plain, scaled = (symgd.fit(CHAIN, data | {"B": data["B"] * unit}) for unit in (1, 1e-9))
    assert scaled.params["k"] == pytest.approx(plain.params["k"], rel=1e-7)
    assert scaled.stderr["k"] == pytest.approx(plain.stderr["k"], rel=1e-6)


def test_an_empty_cell_drops_only_itself():
    result = symgd.fit(CHAIN, chain())
    assert (result.rows, result.cells, result.statistics.degrees_of_freedom) == (29, 55, 52)
    assert "B has a value in 27 of the 30 rows." in result.notes


def test_outputs_may_have_inputs_of_different_lengths(tmp_path):
    path = tmp_path / "side_by_side.csv"
    path.write_text("s,A,t,B\n1,2,1,3\n2,4,2,4\n3,6,,\n4,8,,\n")
    result = symgd.fit("A = 2*m*s; B = m*t + c", path, sigma=1)
    assert result.params == pytest.approx({"m": 1, "c": 2}) and result.cells == 6


@pytest.mark.parametrize("sigma", [{"A": 0.05, "B": "20 + 0.02*abs(B)"}, {"A": "dA", "B": "dB"}])
def test_stated_uncertainties_weigh_each_output(sigma):
    data = chain()
    data |= {"dA": np.full(30, 0.05), "dB": 20 + 0.02 * abs(data["B"])}
    spread = data["dB"][~np.isnan(data["B"])]

    def residuals(p):
        a, b = misfits(data, *p)
        return np.append(a / 0.05, b / spread)

    oracle = optimize.least_squares(residuals, [5, 0.4, 900], "3-point", xtol=1e-15, ftol=1e-15)
    result = symgd.fit(CHAIN, data, sigma=sigma)
    assert result.point == pytest.approx(oracle.x, rel=1e-7)
    errors = np.sqrt(np.diag(np.linalg.inv(oracle.jac.T @ oracle.jac)))
    assert result.errors == pytest.approx(errors, rel=1e-5)
    assert result.chi_squared == pytest.approx(2 * oracle.cost)


def test_a_sigma_of_one_with_scaled_errors_is_the_plain_sum_of_squares():
    data = chain()
    result = symgd.fit(CHAIN, data, sigma=1, scale_errors=True)
    oracle = optimize.least_squares(lambda p: np.hstack(misfits(data, *p)), [5, 0.4, 900])
    assert result.rss == pytest.approx(2 * oracle.cost, rel=1e-7)


def test_a_measured_name_on_a_right_side_is_the_model_s_value():
    data = chain()
    named = symgd.fit("A = a*exp(-k*t); B = g*(1 - A/a)", data)
    assert named.params == pytest.approx(likeliest(data), rel=1e-6)


def test_groups_have_their_own_noise_levels_unless_they_share_parameters():
    one, two = chain(1), chain(2)
    both = {name: np.append(one[name], two[name]) for name in one}
    grouped = both | {"run": ["x"] * 30 + ["y"] * 30}
    apart = symgd.fit(CHAIN, grouped, by="run")
    assert apart["y"].params == pytest.approx(likeliest(two), rel=1e-6)
    assert (apart["y"].rows, apart["y"].cells) == (29, 55)
    tied = symgd.fit(CHAIN, grouped, by="run", shared=["a", "k", "g"])
    assert tied["x"].params == pytest.approx(likeliest(both), rel=1e-6)


def test_an_outlier_in_one_output_leaves_a_robust_fit_alone():
    data = chain()
    data["A"][5] += 20
    assert symgd.fit(CHAIN, data, loss="cauchy").params["k"] == pytest.approx(0.4, rel=0.02)


def test_data_with_no_noise_are_fitted_exactly():
    data = {"t": T, "A": 5 * np.exp(-0.4 * T), "B": 900 * (1 - np.exp(-0.4 * T))}
    result = symgd.fit(CHAIN, data)
    assert result.verdict == "optimum"
    assert result.params == pytest.approx({"a": 5, "k": 0.4, "g": 900}, rel=1e-10)


def test_a_fixed_rate_descends_the_weighted_cost():
    data = chain()
    result = symgd.fit(CHAIN, data, {"a": 5.2, "k": 0.4, "g": 900}, rate=1e-4, max_steps=600)

    def cost(p):
        a, b = misfits(data, *p)
        return np.mean(np.append(a / result.noise["A"], b / result.noise["B"]) ** 2)

    point = np.array([5.2, 0.4, 900])
    for _ in range(600):  # with slopes by the complex step
        point = point - 1e-4 * np.array([cost(point + 1e-20j * e).imag / 1e-20 for e in np.eye(3)])
    assert result.point == pytest.approx(point, rel=1e-9)


def test_an_output_that_any_fit_can_pass_through_has_no_noise_level():
    data = chain() | {"B": np.where(np.arange(30) == 5, 400, np.nan)}
    with pytest.raises(InputError, match="B has too few values"):
        symgd.fit(CHAIN, data)


def test_outputs_match_their_headers_in_another_letter_case():
    result = symgd.fit("x = p*t; y = q*t", {"t": [1, 2], "X": [2, 4], "Y": [3, 6]}, sigma=1)
    assert result.params == pytest.approx({"p": 2, "q": 3})


@pytest.mark.parametrize("line", ["A = a*exp(-k*t)", "dA/dt = -k*A; A(0) = a"])
def test_no_parameter_or_definition_takes_a_column_in_another_letter_case(line):
    data = {"t": T, "A": 5 * np.exp(-0.4 * T), "K": T**2, "Half": T}
    result = symgd.fit(f"{line}; half = ln(2)/k", data, derived="half")
    assert result.params == pytest.approx({"a": 5, "k": 0.4}) and result.cells == 30


def test_with_no_data_every_end_of_a_model_is_an_output():
    assert symgd.derive("x = p*t; y = q*t^2", sigma=1).variables == ["p", "q"]


def test_outputs_with_no_parameter_in_common_get_the_intervals_of_separate_fits():
    data = {name: values[:9] for name, values in chain(gaps=False).items()}
    both = symgd.fit("A = a*exp(-k*t); B = g*t", data)
    for formula in ("A = a*exp(-k*t)", "B = g*t"):
        alone = symgd.fit(formula, data)
        for profile in (False, True):
            joint = both.confidence_intervals(profile=profile)
            for name, ends in alone.confidence_intervals(profile=profile).items():
                assert joint[name] == pytest.approx(ends, rel=1e-5)


def test_r_squared_measures_each_output_about_its_own_mean():
    data = chain()
    result = symgd.fit(CHAIN, data, sigma={"A": 0.05, "B": 40})
    total = 28 * np.nanvar(data["A"] / 0.05) + 27 * np.nanvar(data["B"] / 40)
    assert result.r_squared == pytest.approx(1 - result.rss / total)


def test_dask_gives_the_same_fit():
    import dask.array

    data = chain()
    lazy = {name: dask.array.from_array(values, chunks=8) for name, values in data.items()}
    result = symgd.fit(CHAIN, lazy, {"a": 5, "k": 0.4, "g": 900})
    assert result.params == pytest.approx(likeliest(data), rel=1e-6) and result.cells == 55


def test_each_output_is_predicted():
    result = pickle.loads(pickle.dumps(symgd.fit(CHAIN, chain())))
    a, k, g = result.point
    found = result.predict(t=2)
    assert found["B"].value == pytest.approx(g * (1 - np.exp(-2 * k)))
    slopes = np.array([np.exp(-2 * k), -2 * a * np.exp(-2 * k), 0])
    assert found["A"].stderr == pytest.approx(np.sqrt(slopes @ result.covariance @ slopes))
    assert np.ptp(found["B"].prediction) == pytest.approx(4 * result.noise["B"], rel=0.1)
    assert result.predict()["A"].value.shape == (29,)


def test_the_saved_formula_gives_the_same_fit():
    result = symgd.fit(CHAIN, chain())
    saved = json.loads(result.render("json"))
    assert symgd.fit(saved["formula"], chain()).params == pytest.approx(saved["params"])
    assert saved["noise"] == pytest.approx(result.noise)


def test_exported_source_gives_the_cost_and_gradient():
    data, point = chain(gaps=False), np.array([4.0, 0.3, 800.0])
    derivation = symgd.derive(CHAIN, data, sigma={"A": 0.05, "B": 40})
    a, b = misfits(data, *point)
    scope = {}
    exec(derivation.to_python(), scope)
    assert scope["value"](point, data["A"], T, data["B"]) == pytest.approx(
        np.mean(np.append(a / 0.05, b / 40) ** 2)
    )
    assert scope["gradient"](point, data["A"], T, data["B"]) == pytest.approx(derivation.jac(point))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("A = a*t; A = b*t", {}, "A stands on the left of two lines"),
        ("A = a*t; BB = b*t", {}, "BB is no column, and no other line uses it"),
        (CHAIN, {"sigma": {"A": 1}}, "sigma lacks B"),
        (CHAIN, {"sigma": {"A": 1, "C": 1}}, "sigma names C"),
        (CHAIN, {"sigma": 0}, "must be positive"),
        (CHAIN, {"sigma": "0.1*t"}, r"0.1\*t is not on 1 of the rows"),
        (CHAIN, {"sigma": "0.1*a"}, "To fit the spread"),
        (CHAIN, {"sigma": "0.1*z"}, "neither that nor z is a column"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(InputError, match=message):
        symgd.fit(formula, chain(), **options)


def test_a_header_that_looks_like_a_formula_is_still_a_column():
    data = {"x": [1, 2, 3], "y": [2, 4, 7], "err/x": [1, 1, 1e6]}
    assert symgd.fit("y = m*x", data, sigma="err/x").params["m"] == pytest.approx(2)
