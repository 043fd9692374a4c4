"""Fits: long, many, small, wide, and with no start."""

import warnings
from functools import partial

import numpy as np
from harness import Case, unseen
from scipy.optimize import curve_fit

import symgd


def peak(x, a, mu, w, b, c, xp=np):
    return a * xp.exp(-((x - mu) ** 2) / (2 * w**2)) + b * x + c


def peak_jacobian(x, a, mu, w, b, c):
    u = (x - mu) / w
    bell = np.exp(-0.5 * u * u)
    slope = (a / w) * bell * u
    return np.array([bell, slope, slope * u, x, np.ones_like(x)]).T


def ringing(x, a, tau, w, phi, c, xp=np):
    return a * xp.exp(-x / tau) * xp.sin(w * x + phi) + c


def ringing_jacobian(x, a, tau, w, phi, c):
    fade, angle = np.exp(-x / tau), w * x + phi
    wave, slope = fade * np.sin(angle), a * fade * np.cos(angle)
    return np.array([wave, (a / tau**2) * x * wave, x * slope, slope, np.ones_like(x)]).T


def spectrum(x, a, k, b, mu, w, c, nu, v, xp=np):
    return (
        a * xp.exp(-k * x) + b * xp.exp(-(((x - mu) / w) ** 2)) + c * xp.exp(-(((x - nu) / v) ** 2))
    )


def spectrum_jacobian(x, a, k, b, mu, w, c, nu, v):
    fade, s, t = np.exp(-k * x), (x - mu) / w, (x - nu) / v
    first, second = np.exp(-s * s), np.exp(-t * t)
    p, q = (2 * b / w) * first * s, (2 * c / v) * second * t
    return np.array([fade, -a * x * fade, first, p, p * s, second, q, q * t]).T


def decay(x, a, tau, c, xp=np):
    return a * xp.exp(-x / tau) + c


# function: (formula, true values, hand-written Jacobian)
MODELS = {
    peak: (
        "y = a*exp(-(x - mu)^2/(2*w^2)) + b*x + c",
        {"a": 3, "mu": 4.5, "w": 0.8, "b": 0.2, "c": 1},
        peak_jacobian,
    ),
    ringing: (
        "y = a*exp(-x/tau)*sin(w*x + phi) + c",
        {"a": 2, "tau": 4, "w": 1.5, "phi": 0.6, "c": 1},
        ringing_jacobian,
    ),
    spectrum: (
        "y = a*exp(-k*x) + b*exp(-((x - mu)/w)^2) + c*exp(-((x - nu)/v)^2)",
        {"a": 5, "k": 0.3, "b": 4, "mu": 3, "w": 0.9, "c": 3, "nu": 7, "v": 0.8},
        spectrum_jacobian,
    ),
    decay: ("y = a*exp(-x/tau) + c", {"a": 3, "tau": 2.5, "c": 1}, None),
}


def simulated(model, rows, groups=None):
    """Noisy data, and a start that is off by 15% in every parameter."""
    rng, (formula, truth, _) = np.random.default_rng(0), MODELS[model]
    x, values = np.linspace(0, 10, rows), np.array([*truth.values()], float)
    start = dict(zip(truth, values * (1 + 0.15 * (-1) ** np.arange(len(values))), strict=True))
    if groups:
        values = (values * rng.uniform(0.9, 1.1, (groups, len(values)))).T[:, :, None]
    y = model(x, *values)
    return formula, start, x, y + 0.1 * rng.normal(size=y.shape)


def fresh_fit(formula, data, start, given=True, **options):
    formula, new = unseen(formula, start)
    return symgd.fit(
        formula, data, {new[name]: value for name, value in start.items() if given}, **options
    )


def judged(model, x, y, values):
    return lambda: np.mean((model(x, *np.asarray(values)) - y) ** 2)


def optimistix(model, x, start, many=False):
    """Levenberg-Marquardt under JAX: a function of y that compiles on its first call."""
    import jax
    import optimistix

    jax.config.update("jax_enable_x64", True)

    def solve(x, y):
        solver = optimistix.LevenbergMarquardt(rtol=1e-8, atol=1e-8)
        first = jax.numpy.array([*start.values()])
        return optimistix.least_squares(
            lambda p, _: model(x, *p, xp=jax.numpy) - y, solver, first, throw=False
        ).value

    compiled = jax.jit(jax.vmap(solve, (None, 0)) if many else solve)
    return lambda y: np.asarray(compiled(x, y))


def long_fit(model):
    formula, start, x, y = simulated(model, 1_000_000)
    score, first = partial(judged, model, x, y), [*start.values()]
    warm = optimistix(model, x, start)
    warm(y)
    peers = {
        "curve_fit": lambda: score(curve_fit(model, x, y, first)[0]),
        "curve_fit, hand-written Jacobian": lambda: score(
            curve_fit(model, x, y, first, jac=MODELS[model][2])[0]
        ),
        "Optimistix, compiled before": lambda: score(warm(y)),
    }

    def ours():
        result = fresh_fit(formula, {"x": x, "y": y}, start)
        return result.stderr and score(result.point)

    return Case(
        f"1e6 rows, {model.__name__} ({len(start)} parameters)",
        ours,
        peers,
        dict.fromkeys(peers, 2) | {"curve_fit": 10},
    )


def many_fits(model, groups=10_000):
    formula, start, x, y = simulated(model, 50, groups)
    data = {"x": np.tile(x, groups), "y": y.ravel(), "run": np.repeat(np.arange(groups), 50)}
    warm = optimistix(model, x, start, many=True)
    warm(y)

    def score(values):
        return judged(model, x, y, np.transpose(values)[:, :, None])

    def ours():
        return score(np.transpose([*fresh_fit(formula, data, start, by="run").params.values()]))

    peers = {
        "a loop over curve_fit": lambda: score(
            [curve_fit(model, x, row, [*start.values()])[0] for row in y]
        ),
        "Optimistix with vmap, compiled before": lambda: score(warm(y)),
    }
    return Case(
        f"10,000 fits of 50 rows, {model.__name__}", ours, peers, {"a loop over curve_fit": 15}
    )


def small_fit(model):
    import iminuit
    import iminuit.cost
    import lmfit

    formula, start, x, y = simulated(model, 100)
    score = partial(judged, model, x, y)
    theirs = lmfit.Model(model, independent_vars=["x", "xp"])

    def minuit():
        cost = iminuit.cost.LeastSquares(x, y, 0.1, lambda x, p: model(x, *p))
        return score(iminuit.Minuit(cost, [*start.values()]).migrad().values)

    def ours():
        result = symgd.fit(formula, {"x": x, "y": y}, start)
        return result.stderr and score(result.point)

    peers = {
        "lmfit": lambda: score([*theirs.fit(y, x=x, xp=np, **start).best_values.values()]),
        "iminuit": minuit,
        "curve_fit": lambda: score(curve_fit(model, x, y, [*start.values()])[0]),
    }
    return Case(
        f"100 rows, {model.__name__}, formula seen before", ours, peers, {"lmfit": 1}, repeats=200
    )


def no_start(model, rows):
    formula, start, x, y = simulated(model, rows)
    score = partial(judged, model, x, y)

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            try:
                return score(curve_fit(model, x, y, np.ones(len(start)))[0])
            except RuntimeError:
                return np.inf

    def ours():
        return score(fresh_fit(formula, {"x": x, "y": y}, start, given=False).point)

    return Case(
        f"no start, {rows:,} rows, {model.__name__}",
        ours,
        {"curve_fit from ones": theirs},
        repeats=3,
    )


def wide_fit(correlation):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((200_000, 1001))
    if correlation == "neighbours":
        for k in range(1, 1000):
            table[:, k] = 0.95 * table[:, k - 1] + 0.3 * table[:, k]
    else:
        table += 3 * rng.standard_normal((200_000, 5)) @ rng.standard_normal((5, 1001))
    table[:, -1] = 1
    y = table @ rng.standard_normal(1001) + rng.standard_normal(200_000)
    x, exact = table[:, :-1].copy(), []

    def theirs():
        exact[:] = np.linalg.lstsq(table, y)[0]
        return 0.0

    def ours():
        point = symgd.fit(unseen("y = dot(w, x) + b", "wb")[0], {"x": x, "y": y}).point
        return lambda: abs(point - exact).max() / np.abs(exact).max() if exact else None

    name = f"200,000 × 1,000, correlated {correlation}, to 1e-8"
    return Case(
        name, ours, {"numpy.linalg.lstsq": theirs}, {"numpy.linalg.lstsq": 8}, repeats=3, floor=1e-8
    )


CASES = {
    "long": [partial(long_fit, model) for model in (peak, ringing, spectrum)],
    "many": [partial(many_fits, model) for model in (decay, peak)],
    "small": [partial(small_fit, model) for model in (decay, peak, spectrum)],
    "wide": [partial(wide_fit, correlation) for correlation in ("neighbours", "by factors")],
    "no-start": [
        partial(no_start, model, rows) for model in (ringing, spectrum) for rows in (200, 1_000_000)
    ],
}
