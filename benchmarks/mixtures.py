"""Distributions on a million rows beside iminuit, from the same good start, with standard errors.

python benchmarks/run.py distributions
"""

from functools import partial

import numpy as np
from harness import Case, unseen
from scipy.special import gammaln, ndtr

import symgd

ROWS = 1_000_000
ROOT_2PI = np.sqrt(2 * np.pi)


def bell(x, weight, mean, sd):
    return weight / (ROOT_2PI * sd) * np.exp(-0.5 / sd**2 * (x - mean) ** 2)


def two_normals(rng):
    x = np.where(rng.random(ROWS) < 0.36, rng.normal(54.6, 5.9, ROWS), rng.normal(80.1, 5.9, ROWS))

    def cost(f, m1, s1, m2, s2):
        return -np.log(bell(x, f, m1, s1) + bell(x, 1 - f, m2, s2)).sum()

    start = {"f": 0.4, "m1": 55, "s1": 5, "m2": 80, "s2": 5}
    return "x ~ f*normal(m1, s1) + (1 - f)*normal(m2, s2)", {"x": x}, start, {}, cost


def peak_on_background(rng):
    drawn = 2 * ROWS
    x = np.where(
        rng.random(drawn) < 0.25, rng.normal(125, 2.4, drawn), 100 + rng.exponential(30, drawn)
    )
    x = x[x < 160][:ROWS]
    beyond = x - 100

    def cost(f, mu, s, k):
        peak = bell(x, f / (ndtr((160 - mu) / s) - ndtr((100 - mu) / s)), mu, s)
        return -np.log(peak + (f - 1) * k / np.expm1(-60 * k) * np.exp(-k * beyond)).sum()

    formula = "x ~ f*normal(mu, s) + (1 - f)*exponential(k)"
    return (
        formula,
        {"x": x},
        {"f": 0.2, "mu": 125, "s": 2, "k": 0.03},
        {"support": (100, 160)},
        cost,
    )


def censored_weibull(rng):
    z, end = rng.normal(size=ROWS), rng.uniform(0, 1200, ROWS)
    life = rng.weibull(1.3, ROWS) * np.exp(5.9 + 0.4 * z)
    t, alive = np.minimum(life, end), 1.0 * (life > end)
    log_t, dead = np.log(t), 1 - alive
    deaths, constant = dead.sum(), dead @ log_t

    def cost(k, b0, b1):
        u = k * (log_t - b0 - b1 * z)
        return np.exp(u).sum() - dead @ u - deaths * np.log(k) + constant

    data, start = {"t": t, "z": z, "alive": alive}, {"k": 1.2, "b0": 6, "b1": 0.2}
    return "t ~ weibull(k, exp(b0 + b1*z))", data, start, {"censored": "alive"}, cost


def student(rng):
    x = 0.001 + 0.008 * rng.standard_t(3.7, ROWS)

    def cost(nu, mu, s):
        height = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * s**2) / 2
        return (nu + 1) / 2 * np.log1p((x - mu) ** 2 / (nu * s**2)).sum() - ROWS * height

    return "x ~ student(nu, mu, s)", {"x": x}, {"nu": 5, "mu": 0.002, "s": 0.01}, {}, cost


def negative_binomial(rng):
    z = rng.normal(size=ROWS)
    y = 1.0 * rng.negative_binomial(1.3, 1.3 / (1.3 + np.exp(2.9 - 0.5 * z)))
    constant = gammaln(y + 1).sum()

    def cost(b0, b1, k):
        u = b0 + b1 * z
        rows = gammaln(y + k) + y * u - (y + k) * np.log(k + np.exp(u))
        return constant - rows.sum() - ROWS * (k * np.log(k) - gammaln(k))

    start = {"b0": 3, "b1": -0.3, "k": 1}
    return "y ~ negative_binomial(exp(b0 + b1*z), k)", {"y": y, "z": z}, start, {}, cost


def case(name, model, target=None):
    formula, data, start, options, cost = model(np.random.default_rng(0))
    errors = {}

    def judged(side, point, stderr):
        """The cost, once the errors are seen to agree with the other side's to a per cent."""
        errors[side] = np.array(stderr)
        agrees = all(np.allclose(found, stderr, rtol=0.01, atol=0) for found in errors.values())
        return cost(*point) if agrees or side != "ours" else np.inf

    def ours():
        renamed, new = unseen(formula, start)
        result = symgd.fit(renamed, data, {new[key]: v for key, v in start.items()}, **options)
        found = [[values[new[key]] for key in start] for values in (result.params, result.stderr)]
        return partial(judged, "ours", *found)

    def peer():
        from iminuit import Minuit

        minuit = Minuit(cost, **start)
        minuit.errordef = Minuit.LIKELIHOOD
        with np.errstate(all="ignore"):
            minuit.migrad().hesse()
        return partial(judged, "iminuit", minuit.values, minuit.errors)

    return Case(f"{name}, 1e6 rows", ours, {"iminuit": peer}, {"iminuit": target}, slack=1e-13)


CASES = {
    "distributions": [
        partial(case, "two normals", two_normals, 5),
        partial(case, "a peak on a background, truncated", peak_on_background, 5),
        partial(case, "censored Weibull regression", censored_weibull),
        partial(case, "Student's t", student),
        partial(case, "negative binomial regression", negative_binomial),
    ]
}
