import lmfit
import numpy as np
import pytest
import scipy.optimize
import statsmodels.api as sm
import sympy as sp

import symgd
from symgd import InputError

RNG = np.random.default_rng(1)
X = np.linspace(0, 5, 40)
DESIGN = np.column_stack([X, np.ones(40)])
SIGMA = RNG.uniform(0.05, 0.2, 40)
LINE = {"x": X, "y": 2 * X + 1 + SIGMA * RNG.normal(size=40), "dy": SIGMA}
DECAY = {"x": X, "y": 3 * np.exp(-X / 1.5) + 0.1 * RNG.normal(size=40)}


def assert_agrees(result, oracle, rel=1e-7):
    assert list(result.params.values()) == pytest.approx(oracle.params, rel=rel)
    assert list(result.stderr.values()) == pytest.approx(oracle.bse, rel=rel)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_line_has_the_statistics_that_statsmodels_gives(weighted):
    result = symgd.fit(
        "y = m*x + c", LINE, **{"sigma": "dy", "scale_errors": True} if weighted else {}
    )
    oracle = sm.WLS(LINE["y"], DESIGN, SIGMA**-2 if weighted else 1.0).fit()
    assert_agrees(result, oracle)
    assert result.covariance == pytest.approx(oracle.cov_params())
    assert (result.r_squared, result.aic, result.bic) == pytest.approx(
        (oracle.rsquared, oracle.aic, oracle.bic)
    )
    assert np.array([*result.confidence_intervals(0.9).values()]) == pytest.approx(
        oracle.conf_int(0.1)
    )
    assert np.array([*result.confidence_intervals(0.9, True).values()]) == pytest.approx(
        oracle.conf_int(0.1)
    )
    band = oracle.get_prediction([[7, 1]], weights=[100.0] if weighted else None)
    predicted = result.predict(x=7, **{"dy": 0.1} if weighted else {})
    assert predicted.confidence == pytest.approx(band.conf_int()[0])
    assert predicted.prediction == pytest.approx(band.conf_int(obs=True)[0])


def test_stated_uncertainties_are_absolute():
    result = symgd.fit("y = m*x + c", LINE, sigma="dy")
    _, covariance = scipy.optimize.curve_fit(
        lambda x, m, c: m * x + c, X, LINE["y"], sigma=SIGMA, absolute_sigma=True
    )
    assert result.covariance == pytest.approx(covariance, rel=1e-5)
    assert result.p_value == pytest.approx(scipy.stats.chi2.sf(result.chi_squared, 38))
    assert symgd.fit("y = m*x + c", LINE, sigma=SIGMA).stderr == result.stderr


def test_errors_and_profiles_agree_with_lmfit():
    oracle = lmfit.Model(lambda x, a, tau: a * np.exp(-x / tau)).fit(DECAY["y"], x=X, a=3, tau=1.5)
    result = symgd.fit("y = a*exp(-x/tau)", DECAY)
    assert result.stderr == pytest.approx(
        {name: p.stderr for name, p in oracle.params.items()}, rel=1e-4
    )
    assert result.correlation[0, 1] == pytest.approx(oracle.params["a"].correl["tau"], rel=1e-4)
    (_, low), _, (_, high) = oracle.conf_interval(sigmas=[0.95])["tau"]
    assert result.confidence_intervals(profile=True)["tau"] == pytest.approx((low, high), rel=1e-3)


def test_a_profile_that_never_closes_is_open():
    data = {"x": [1, 2, 3, 4], "y": [1.0, 2.1, 2.8, 3.9]}
    assert symgd.fit("y = V*x/(K + x)", data).confidence_intervals(profile=True)["K"][1] == np.inf


def test_a_derived_quantity_has_the_error_of_the_same_fit_written_in_it():
    half = symgd.fit(
        "y = a*exp(-x/tau)", DECAY, derived=["half = tau*log(2)", "area = a*tau"]
    ).derived
    assert half["half"].stderr == pytest.approx(symgd.fit("y = a*2^(-x/h)", DECAY).stderr["h"])
    assert half["area"].stderr == pytest.approx(
        symgd.fit("y = A/tau*exp(-x/tau)", DECAY).stderr["A"]
    )
    assert half["half"].error_formula == sp.Symbol("σ_tau") * sp.log(2)


def test_a_derived_quantity_may_use_an_earlier_one():
    derived = symgd.fit(
        "y = a*exp(-x/tau)", DECAY, derived=["half = tau*log(2)", "eighth = 3*half"]
    ).derived
    assert derived["eighth"].stderr == pytest.approx(3 * derived["half"].stderr)


def test_no_error_is_made_up():
    merged = symgd.fit("y = a*exp(-x/tau + c)", DECAY, derived="height = a*exp(c)")
    plain = symgd.fit("y = a*exp(-x/tau)", DECAY)
    assert (merged.verdict, merged.undetermined) == ("not-unique", ["a", "c"])
    assert np.isnan([merged.stderr["a"], merged.stderr["c"]]).all()
    assert (merged.stderr["tau"], merged.derived["height"].stderr) == pytest.approx(
        (plain.stderr["tau"], plain.stderr["a"])
    )
    bounded = symgd.fit("y = m*x + c", LINE, bounds={"c": (2, None)})
    assert bounded.params["c"] == 2 and bounded.to_dict()["stderr"]["c"] is None
    assert bounded.stderr["m"] == pytest.approx(symgd.fit("y = m*x + 2", LINE).stderr["m"])
    assert np.isnan(symgd.fit("y = m*x + c", {"x": [10, 20], "y": [6, 11]}).stderr["m"])


@pytest.mark.parametrize(
    ("formula", "loss", "family"),
    [
        ("y = exp(m*x + c)", "poisson", sm.families.Poisson()),
        ("y = m*x + c", "poisson", sm.families.Poisson(sm.families.links.Identity())),
        ("y = m*x + c", "logistic", sm.families.Binomial()),
        ("y = sigmoid(m*x + c)", "logistic", sm.families.Binomial()),
        ("y = 1/(1 + exp(-(m*x + c)))", "logistic", sm.families.Binomial()),
        (
            "y = erfc(-(m*x + c)/sqrt(2))/2",
            "logistic",
            sm.families.Binomial(sm.families.links.Probit()),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The Identity link")
def test_likelihoods_agree_with_statsmodels(formula, loss, family):
    rng = np.random.default_rng(2)
    y = rng.poisson(2 + 3 * X) if loss == "poisson" else 1.0 * (rng.logistic(size=40) < X - 2)
    result, oracle = (
        symgd.fit(formula, {"x": X, "y": y}, loss=loss),
        sm.GLM(y, DESIGN, family).fit(tol=1e-13),
    )
    assert result.verdict == "optimum"
    assert_agrees(result, oracle, rel=1e-5)
    assert result.aic == pytest.approx(oracle.aic)
    if isinstance(family.link, type(type(family)().link)) and "erfc" not in formula:  # canonical
        assert result.predict(x=1).confidence == pytest.approx(
            oracle.get_prediction([[1, 1]]).conf_int()[0], rel=1e-5
        )


@pytest.mark.parametrize(
    "y", [[0, 0, 0, 1, 1, 1], [0, 0, 0.5, 1, 1, 1]], ids=["complete", "with a tie"]
)
@pytest.mark.parametrize("formula", ["y = m*x + c", "y = sigmoid(k*(x - x0))"])
def test_separated_outcomes_are_unbounded(formula, y):
    assert symgd.fit(formula, {"x": range(6), "y": y}, loss="logistic").verdict == "unbounded"


OUTLIERS = {"x": X, "y": LINE["y"] + 30 * (np.arange(40) % 9 == 0)}


def test_huber_agrees_with_statsmodels():
    oracle = sm.RLM(OUTLIERS["y"], DESIGN, sm.robust.norms.HuberT()).fit(
        tol=1e-13, conv="coefs", maxiter=500
    )
    assert_agrees(symgd.fit("y = m*x + c", OUTLIERS, loss="huber"), oracle, rel=1e-5)


def test_the_absolute_loss_is_the_linear_programme():
    eye = np.eye(40)
    oracle = scipy.optimize.linprog(
        [0, 0, *[1] * 80],
        A_eq=np.hstack([DESIGN, eye, -eye]),
        b_eq=OUTLIERS["y"],
        bounds=[(None, None)] * 2 + [(0, None)] * 80,
    )
    result = symgd.fit("y = m*x + c", OUTLIERS, loss="absolute")
    assert result.verdict == "optimum" and list(result.params.values()) == pytest.approx(
        oracle.x[:2], rel=1e-9
    )


@pytest.mark.parametrize("loss", ["huber", "cauchy", "absolute"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_robust_losses_see_through_outliers_in_any_units(loss, unit):
    y = (
        np.exp(-((X - 2) ** 2))
        + 0.01 * np.random.default_rng(0).normal(size=40)
        + 5 * (np.arange(40) % 13 == 7)
    )
    result = symgd.fit("y = a*exp(-((x - mu)/w)^2)", {"x": X, "y": y * unit}, loss=loss)
    assert result.success and result.params == pytest.approx({"a": unit, "mu": 2, "w": 1}, rel=0.03)


def test_a_typed_loss_is_derived_like_the_others():
    typed = symgd.fit("y = m*x + c", OUTLIERS, loss="log(1 + r^2)/2")
    named = symgd.fit("y = m*x + c", OUTLIERS, loss="cauchy", loss_scale=1)
    assert typed.params == pytest.approx(named.params) and typed.stderr == pytest.approx(
        named.stderr
    )
    assert_agrees(
        symgd.fit("y = m*x + c", LINE, loss="(y - f)^2"),
        sm.OLS(LINE["y"], DESIGN).fit(cov_type="HC0"),
    )


def test_errors_in_x_give_yorks_line():
    # Pearson's points with York's weights; the solution is in York and others (2004).
    data = {
        "x": [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
        "y": [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
        "dx": np.array([1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1]) ** -0.5,
        "dy": np.array([1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]) ** -0.5,
    }
    result = symgd.fit("y = m*x + c", data, sigma="dy", x_sigma="dx")
    assert result.params == pytest.approx({"m": -0.4805, "c": 5.4799}, abs=1e-4)
    assert result.stderr == pytest.approx({"m": 0.0580, "c": 0.2950}, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "rows", "count"),
    [
        ("squares", 8, 1500),
        ("poisson", 40, 1000),
        ("logistic", 300, 600),
        ("huber", 60, 400),
        ("absolute", 100, 150),
    ],
)
def test_intervals_cover_the_truth_as_often_as_they_claim(loss, rows, count):
    rng, x = np.random.default_rng(3), np.tile(np.linspace(0, 3, rows), count)
    height = 0.6 if loss == "logistic" else 20
    mean = height * np.exp(-x / 1.5)
    y = {
        "poisson": rng.poisson(mean),
        "logistic": rng.random(len(x)) < mean,
        "squares": mean + 0.5 * rng.normal(size=len(x)),
    }
    data = {
        "x": x,
        "y": 1.0 * y.get(loss, mean + 0.5 * rng.standard_t(3, len(x))),
        "run": np.repeat(np.arange(count), rows),
    }
    fits = symgd.fit("y = a*exp(-x/tau)", data, {"a": height, "tau": 1.5}, by="run", loss=loss)
    covered = [
        low < 1.5 < high
        for low, high in (fit.confidence_intervals(0.9)["tau"] for fit in fits.values())
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / count))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("m*x + c", {}, "one '='"),
        ("z = m*x", {}, "z"),
        ("log(y - 5) = m*x", {}, "no value on some rows"),
        ("y = m*x", {"start": {"x": 1}}, "is a column"),
        ("y = m*x", {"loss": "hubber"}, "Did you mean huber?"),
        ("y = m*x", {"loss": "logistic"}, "from 0 to 1"),
        ("y = m*x", {"loss": "poisson", "sigma": "dy"}, "cannot go with poisson"),
        ("y = m*x", {"derived": "q = 2*n"}, "names n"),
        ("y = m*x", {"shared": "m"}, "with by"),
        ("y = m*x", {"loss_scale": 2}, "huber and cauchy"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(formula, options, words):
    with pytest.raises(InputError) as refusal:
        symgd.fit(formula, LINE, **options)
    assert words in str(refusal.value)
