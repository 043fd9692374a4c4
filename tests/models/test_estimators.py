"""The derivation of a distribution ends in its estimators."""

import numpy as np
import pytest

import symgd


def estimators(formula, data=None, **options):
    text = symgd.derive(formula, data, **options).render("text")
    return " ".join(text.partition("Estimators")[2].split())


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x ~ normal(mu, s)", "mu = (1/n) Σ xᵢ s² = (1/n) Σ (xᵢ - mu)²"),
        ("x ~ lognormal(mu, s)", "mu = (1/n) Σ log(xᵢ)"),
        ("x ~ exponential(k)", "k = n/(Σ xᵢ)"),
        ("y ~ poisson(r*t)", "r = (Σ yᵢ)/(Σ tᵢ)"),
        ("y ~ binomial(10, p)", "p = (Σ yᵢ)/(10 n)"),
        ("y ~ bernoulli(sigmoid(a))", "a = log((Σ yᵢ)/(Σ (1 - yᵢ)))"),
        ("x ~ gamma(a, b)", "b = (n a)/(Σ xᵢ) The equation for a has to be solved numerically."),
        ("x ~ weibull(k, l)", "l = ((1/n) Σ xᵢ^k)^(1/k)"),
        ("x ~ laplace(m, s)", "m = median(xᵢ)"),
        ("x ~ uniform(a, b)", "a = min(xᵢ) b = max(xᵢ)"),
        ("y ~ normal(a + b*x, s)", "a = (Σ yᵢ - b Σ xᵢ)/n"),
    ],
)
def test_the_estimators_are_the_textbooks(formula, expected):
    assert expected in estimators(formula)


def test_a_censored_lifetime_is_the_total_time_over_the_failures():
    data = {"t": [1, 2, 4, 8, 9, 6], "c": [0, 0, 1, 0, 1, 0]}
    found = estimators("t ~ exponential(1/tau)", data, censored="c")
    assert "tau = (Σ tᵢ)/(Σ (1 - cᵢ)) = 7.5" in found


def test_no_estimator_is_claimed_where_there_is_no_closed_form():
    assert not estimators("x ~ cauchy(m, s)")
    assert not estimators("y ~ poisson(m)", support=(1, None))


def test_a_mixture_is_posed_in_the_densities_of_its_components():
    formula = "x ~ f*normal(m, s) + (1 - f)*exponential(k)"
    derived = symgd.derive(formula, {"x": np.linspace(1, 5, 9)})
    assert "∂J/∂m = -(1/n) Σ f p1ᵢ (xᵢ - m)/(pᵢ s²)" in derived.render("text")
