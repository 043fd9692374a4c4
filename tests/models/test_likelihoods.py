"""The line with ~, and fits by maximum likelihood: verdicts, errors, bands and large data."""

import json
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import symgd
from symgd import InputError, fit
from symgd.cli import main
from symgd.data import storage
from symgd.solve.objective import Order

RNG = np.random.default_rng(4)
X = RNG.uniform(0, 3, 80)
DATA = {
    "x": X,
    "y": RNG.normal(1 + 2 * X, 0.5),
    "wait": RNG.gamma(3, 2, 80),
    "count": RNG.poisson(np.exp(0.5 + X)),
    "lost": RNG.random(80) < 0.3,
    "batch": np.arange(80) % 2,
}
NORMAL, NEAR = "y ~ normal(m, s)", {"m": 4, "s": 2}


def test_a_normal_has_the_textbook_estimates_errors_and_criteria():
    y, result = DATA["y"], fit(NORMAL, DATA, NEAR)
    likelihood = stats.norm.logpdf(y, y.mean(), y.std()).sum()
    assert result.params == pytest.approx({"m": y.mean(), "s": y.std()}, rel=1e-10)
    assert result.stderr == pytest.approx({"m": y.std() / 80**0.5, "s": y.std() / 160**0.5})
    assert result.cost == pytest.approx(-likelihood / 80)
    assert (result.aic, result.rss) == pytest.approx((4 - 2 * likelihood, 80 * y.var()))
    assert pickle.loads(pickle.dumps(result)).to_dict()["formula"] == NORMAL
    assert r"y &\sim \operatorname{normal}(m, s)" in result.to_latex()


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("wait ~ dgamma(rate=r, shape=a)", "wait ~ gamma(a, r)"),
        (r"y \sim \mathrm{normal}(m, s)", "y ~ normal(m, s)"),
        ("y ∼ Normal(beta*(1 - x), gamma(s))", "y ~ normal(beta*(1 - x), gamma(s))"),
        ("y ~ a*x + b", "y = a*x + b"),
    ],
)
def test_other_spellings_are_read(typed, read):
    assert symgd.derive(typed, DATA).to_dict()["formula"] == read


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ N(0, s)", {}, "standard deviation and not the variance"),
        ("wait ~ exp(k)", {}, r"exponential\(rate\)"),
        ("y ~ nromal(m, s)", {}, "Did you mean normal"),
        ("y ~ normal(m)", {}, r"normal\(mean, sd\)"),
        ("y = normal(m, s)", {}, "normal is a distribution"),
        ("y ~ normal(m, s) ~ a", {}, "once in a line"),
        ("m ~ normal(0, 1); y ~ normal(m, s)", {}, "only columns"),
        ("y = a*x; wait ~ gamma(k, r)", {}, r"y ~ normal\(a\*x, s\)"),
        (NORMAL, {"sigma": 1}, "takes no sigma"),
        (NORMAL, {"loss": "huber"}, "takes no loss"),
        (NORMAL, {"scale_errors": True}, "poisson or binomial"),
        (NORMAL, {"support": (5, 2)}, "the lower first"),
        (NORMAL, {"support": {"x": (0, 9)}}, "left of no ~"),
        (NORMAL, {"fixed": {"s": -1}}, "s has to be above 0"),
        (NORMAL, {"censored": "count"}, "1 or true where a row is censored"),
        (NORMAL, {"support": (2, None)}, f"fails in {(DATA['y'] < 2).sum()} rows"),
        ("y = a*x", {"censored": "lost"}, "applies to a distribution"),
        ("wait ~ poisson(m)", {}, "whole number .* 80 rows"),
        ("count ~ binomial(9, p)", {}, f"between 0 and 9 .* {(DATA['count'] > 9).sum()} rows"),
    ],
)
def test_what_cannot_be_meant_gets_a_message(formula, options, message):
    with pytest.raises(InputError, match=message):
        fit(formula, DATA, **options)


def test_flags_cut_and_censor_an_exponential(capsys):
    columns = ["--column", "t=3,4,6,9", "--column", "alive=0,0,1,0"]
    flags = ["--support", "2..", "--censored", "alive", "--start", "k=1", "--format", "json"]
    with pytest.raises(SystemExit):
        main(["fit", "t ~ exponential(k)", *columns, *flags])
    # The deaths over the time at risk.
    assert json.loads(capsys.readouterr().out)["params"] == pytest.approx({"k": 3 / 14})


def test_a_column_on_the_right_of_another_line_stays_the_column():
    both = fit("x ~ normal(m, s); y ~ normal(a*x, t)", DATA, {"m": 1, "s": 1, "a": 2, "t": 1})
    assert both.params["a"] == pytest.approx(X @ DATA["y"] / (X @ X))
    assert both.stderr["m"] == pytest.approx(X.std() / 80**0.5)


@pytest.mark.parametrize("y", [[1, 3], 1000 + np.array([0.01, -0.02, 0.015, 0.0])])
def test_few_rows_and_a_far_start_take_few_steps(y):
    result = fit(NORMAL, {"y": y}, {"m": 1, "s": 2}, search="local")
    assert result.params == pytest.approx({"m": np.mean(y), "s": np.std(y)})
    assert result.verdict == "optimum"
    assert result.steps < 60


@pytest.mark.parametrize("formula", ["y ~ normal(a*b*x, s)", "y ~ normal(a*exp(b)*x, s)"])
def test_a_redundant_parameter_is_not_unique(formula):
    result = fit(formula, DATA, {"a": 1, "b": 2, "s": 1}, search="local")
    assert (result.verdict, result.undetermined) == ("not-unique", ["a", "b"])
    assert result.stderr["s"] == pytest.approx(result.params["s"] / 160**0.5)


def test_a_poisson_line_agrees_with_the_poisson_loss():
    start = {"a": 0, "b": 1}
    line = fit("count ~ poisson(exp(a + b*x))", DATA, start, scale_errors=True)
    loss = fit("count = exp(a + b*x)", DATA, start, loss="poisson", scale_errors=True)
    assert line.stderr == pytest.approx(loss.stderr)
    assert line.aic == pytest.approx(loss.aic)
    assert line.predict(x=1).confidence == pytest.approx(loss.predict(x=1).confidence)


def test_the_kink_of_a_laplace_keeps_its_fisher_information():
    y = 4 + np.concatenate([X, [0], -X])  # symmetric, so that m and s are uncorrelated
    result = fit("y ~ laplace(m, s)", {"y": y}, NEAR)
    assert result.stderr["m"] == pytest.approx(abs(y - 4).mean() / 161**0.5, rel=0.01)


def test_a_profile_ends_where_the_deviance_has_risen_by_chi_squared():
    t = DATA["wait"]
    ends = fit("wait ~ exponential(k)", DATA, {"k": 1}).confidence_intervals(profile=True)["k"]
    rises = [160 * (k * t.mean() - 1 - np.log(k * t.mean())) for k in ends]
    assert rises == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, rel=1e-5)


def test_groups_may_share_a_spread():
    fits = fit(NORMAL, DATA, NEAR, by="batch", shared="s")
    pooled = np.sqrt(np.mean([DATA["y"][k::2].var() for k in (0, 1)]))
    first = next(iter(fits.values()))
    assert first.stderr == pytest.approx({"m": pooled / 40**0.5, "s": pooled / 160**0.5})


def test_a_constraint_holds_a_distribution():
    result = fit(NORMAL, DATA, NEAR, subject_to="m = 2*s")
    best = optimize.minimize_scalar(lambda s: -stats.norm.logpdf(DATA["y"], 2 * s, s).sum(), (1, 2))
    assert result.params["s"] == pytest.approx(best.x, rel=1e-6)


@pytest.mark.parametrize("support", [None, (-100, 100)])
def test_a_new_value_has_the_band_of_the_quantiles_widened_for_the_errors(support):
    y, z = DATA["y"], stats.norm.ppf(0.975)
    found = fit(NORMAL, DATA, NEAR, support=support).predict()
    half = z * y.std() * np.sqrt(1 + 1 / 80 + z**2 / 160)
    assert found.value == pytest.approx(y.mean())
    assert found.prediction == pytest.approx((y.mean() - half, y.mean() + half))


def test_exported_source_gives_the_likelihood_or_is_declined():
    t, lost, source = DATA["wait"], DATA["lost"], {}
    exec(symgd.derive("wait ~ lognormal(m, s)", DATA, censored="lost").to_python(), source)
    drawn = stats.lognorm(0.7, scale=np.exp(1.5))
    expected = -np.where(lost, drawn.logsf(t), drawn.logpdf(t)).mean()
    assert source["value"]([1.5, 0.7], t, lost) == pytest.approx(expected)
    with pytest.raises(InputError, match="no closed form"):
        symgd.derive("wait ~ gamma(a, r)", DATA, censored="lost").to_c()


@pytest.mark.parametrize(
    ("formula", "options", "point"),
    [
        ("t ~ f*normal(m, s) + (1 - f)*exponential(k)", {"support": (0, 40)}, [0.4, 5, 2, 0.2]),
        ("t ~ weibull(k, exp(a + b*x))", {"censored": "lost"}, [1.4, 1.5, 0.2]),
    ],
)
def test_a_hessian_summed_in_its_kernel_is_that_of_the_rows(formula, options, point):
    def at_point(copies):
        data = {"t": DATA["wait"], "x": X, "lost": DATA["lost"]}
        data = {name: np.tile(values, copies) for name, values in data.items()}
        objective = symgd.derive(formula, data, **options).compiled.objective()
        here = objective(np.array([point]), Order.HESSIAN)
        assert not objective.choice.careful
        return np.concatenate([here.cost, here.gradient[0], here.curvature.data.ravel()])

    assert at_point(128) == pytest.approx(at_point(1), rel=1e-10)


@pytest.mark.parametrize("source", ["memory", "streamed", "dask"])
def test_many_rows_give_the_exact_answer_from_any_source(source, tmp_path, monkeypatch):
    t = np.random.default_rng(0).exponential(2, 100_000).round(3)
    data = {"t": t}
    if source == "streamed":
        monkeypatch.setattr(storage, "STREAM_BYTES", 2**18)
        np.savetxt(data := tmp_path / "t.csv", t, "%.3f", header="t", comments="")
    elif source == "dask":
        data = {"t": pytest.importorskip("dask.array").from_array(t, chunks=30_000)}
    result = fit("t ~ exponential(k)", data, {"k": 1})
    assert result.params["k"] == pytest.approx(1 / t.mean(), rel=1e-10)
    assert result.stderr["k"] == pytest.approx(1 / t.mean() / len(t) ** 0.5)
    with pytest.raises(InputError, match=f"{(t > 20).sum()} rows"):
        fit("t ~ exponential(k)", data, support=(0, 20))
