"""Minimising: fixed-rate steps, long chains, global search, constraints, and derivations."""

import time
from functools import partial
from itertools import pairwise

import numpy as np
import scipy.optimize
import sympy as sp
from harness import Case, unseen

import symgd

STEPS = 200_000
X = np.linspace(0, 2, 30)
Y = 2 * X + 1 + 0.1 * np.sin(9 * X)


def _valley(p):
    gap = p[1] - p[0] ** 2
    return np.array([-400 * p[0] * gap - 2 * (1 - p[0]), 200 * gap])


def _line(p):
    residual = Y - (p[0] * X + p[1])
    return np.array([-2 * (residual @ X), -2 * residual.sum()]) / len(X)


DESCENTS = {
    "Rosenbrock": ("100*(b - a^2)^2 + (1 - a)^2", _valley),
    "a bowl with ripples": (
        "a^2 + sin(a*b) + b^2",
        lambda p: 2 * p + np.cos(p[0] * p[1]) * p[::-1],
    ),
    "a line through 30 rows": ("y = a*x + b", _line),
}


def fixed_rate(name):
    formula, gradient = DESCENTS[name]

    def theirs():
        point = np.array([-1.2, 1.0])
        for _ in range(STEPS):
            point = point - 1e-5 * gradient(point)
        return np.linalg.norm(gradient(point))

    def ours():
        text, new = unseen(formula, "ab")
        verb = (
            partial(symgd.fit, text, {"x": X, "y": Y})
            if "=" in text
            else partial(symgd.minimize, text)
        )
        result = verb({new["a"]: -1.2, new["b"]: 1}, rate=1e-5, max_steps=STEPS)
        assert result.steps == STEPS
        return np.linalg.norm(gradient(result.point))

    return Case(
        f"200,000 fixed-rate steps, {name}", ours, {"a NumPy loop": theirs}, {"a NumPy loop": 2}
    )


def _springs(x):
    gaps, load = np.diff(x, prepend=0, append=0), 1e-6
    force = 2 * gaps + 4 * gaps**3
    return np.sum(gaps**2 + gaps**4) + load * np.sum(np.exp(x)), force[:-1] - force[
        1:
    ] + load * np.exp(x)


def _string(x):
    gaps, load = np.diff(x), 1e-5 * np.sin(np.arange(1, 5001) / 500)
    lengths = np.sqrt(1 + gaps**2)
    gradient = load - np.diff(gaps / lengths, prepend=0, append=0)
    gradient[[0, -1]] += 2 * x[[0, -1]]
    return lengths.sum() + x[0] ** 2 + x[-1] ** 2 + load @ x, gradient


CHAINS = {
    "springs": (
        "sum((x[i+1] - x[i])^2 + (x[i+1] - x[i])^4, i = 1..4999) + x[1]^2 + x[1]^4"
        " + x[5000]^2 + x[5000]^4 + 1e-6*sum(exp(x[i]), i = 1..5000)",
        _springs,
    ),
    "a loaded string": (
        "sum(sqrt(1 + (x[i+1] - x[i])^2), i = 1..4999) + x[1]^2 + x[5000]^2"
        " + 1e-5*sum(x[i]*sin(i/500), i = 1..5000)",
        _string,
    ),
    "Rosenbrock": (
        "sum(100*(x[i+1] - x[i]^2)^2 + (1 - x[i])^2, i = 1..4999)",
        lambda x: (scipy.optimize.rosen(x), scipy.optimize.rosen_der(x)),
    ),
}


def chain(name):
    formula, function = CHAINS[name]

    def ours():
        text, new = unseen(formula, "x")
        return function(symgd.minimize(text, {new["x"]: 0.5}).point)[0]

    def theirs(**options):
        return scipy.optimize.minimize(
            function, np.full(5000, 0.5), jac=True, method="L-BFGS-B", options=options
        ).fun

    return Case(
        f"a chain of 5,000, {name}",
        ours,
        {"L-BFGS-B": theirs, "L-BFGS-B with no tolerance": partial(theirs, ftol=0, gtol=0)},
        {"L-BFGS-B": 20},
        repeats=7,
        floor=1e-12,
    )


def wells(size):
    names, centre = [f"x{k}" for k in range(size)], np.linspace(-2, 3, size).round(2)
    formula = " + ".join(
        f"({x} - ({c}))^2 - 10*cos(2pi*({x} - ({c})))" for x, c in zip(names, centre, strict=True)
    )

    def function(x):
        return np.sum((x - centre) ** 2 - 10 * np.cos(2 * np.pi * (x - centre)))

    def ours():
        text, new = unseen(formula, names)
        return symgd.minimize(text, bounds=dict.fromkeys(new.values(), (-5.12, 5.12))).cost

    bounds = [(-5.12, 5.12)] * size
    peers = {
        name: lambda name=name: getattr(scipy.optimize, name)(function, bounds, seed=0).fun
        for name in ("dual_annealing", "differential_evolution")
    }
    return Case(f"global search, Rastrigin in {size}", ours, peers, repeats=7)


def constrained(size):
    weights = np.arange(1.0, size + 1)
    formula, limit = (
        f"sum(i*(x[i] - 1)^2 + x[i]^4, i = 1..{size})",
        f"sum(x[i]^2, i = 1..{size}) <= 1",
    )

    def function(x):
        return weights @ (x - 1) ** 2 + np.sum(x**4)

    def feasible(x):
        return function(x / max(1, np.linalg.norm(x)))

    def ours():
        text, new = unseen(f"{formula};{limit}", "x")
        return feasible(
            symgd.minimize(text.split(";")[0], {new["x"]: 0.5}, subject_to=text.split(";")[1]).point
        )

    def theirs():
        ball = {"type": "ineq", "fun": lambda x: 1 - x @ x}
        return feasible(
            scipy.optimize.minimize(
                function, np.full(size, 0.5), constraints=ball, method="SLSQP"
            ).x
        )

    return Case(f"a constraint on {size} variables", ours, {"SLSQP": theirs}, repeats=7)


def linear_programme(verdict):
    """The slowest of 20 with this verdict. Each has 12 variables, none negative, and no start."""
    rng, names, programmes = np.random.default_rng(0), [f"x{k}" for k in range(12)], []
    while len(programmes) < 20:
        rows = rng.integers(4, 25)
        c, a, b = (rng.integers(-5, 6, shape) for shape in (12, (rows, 12), rows))
        status = {"optimum": 0, "infeasible": 2, "unbounded": 3}[verdict]
        if scipy.optimize.linprog(c, a, b).status == status:
            programmes.append((c, a, b))

    def seconds(c, a, b):
        x = [*unseen("", names)[1].values()]
        cost, *sides = (" + ".join(map("({})*{}".format, row, x, strict=True)) for row in (c, *a))
        limits = [f"{side} <= {end}" for side, end in zip(sides, b, strict=True)]
        began = time.perf_counter()
        result = symgd.minimize(cost, subject_to=limits, bounds=dict.fromkeys(x, (0, None)))
        assert result.verdict == verdict or (result.success and verdict == "optimum")
        return time.perf_counter() - began

    slowest = max(programmes, key=lambda each: min(seconds(*each) for _ in range(2)))
    return Case(
        f"the slowest of 20 linear programmes, {verdict}",
        lambda: seconds(*slowest) and None,
        {"HiGHS": lambda: scipy.optimize.linprog(*slowest) and None},
        most_seconds=0.2,
    )


def derivation(size):
    formula = " + ".join(f"100*(x{k + 1} - x{k}^2)^2 + sin(x{k}*x{k + 1})" for k in range(1, size))
    names = [f"x{k}" for k in range(1, size + 1)]

    def ours():
        derived = symgd.derive(unseen(formula, names)[0])
        derived.to_latex(), derived.jac(np.ones(size))

    def theirs():
        x = sp.symbols([*unseen("", names)[1].values()])
        cost = sp.Add(*(100 * (b - a**2) ** 2 + sp.sin(a * b) for a, b in pairwise(x)))
        gradient = [cost.diff(variable) for variable in x]
        sp.latex(gradient), sp.lambdify([x], gradient, cse=True)(np.ones(size))

    return Case(
        f"derive, typeset and compile, {size} variables", ours, {"SymPy by hand": theirs}, repeats=7
    )


CASES = {
    "steps": [partial(fixed_rate, name) for name in DESCENTS],
    "chain": [partial(chain, name) for name in CHAINS],
    "global": [partial(wells, size) for size in (2, 10)],
    "constraints": [partial(constrained, size) for size in (4, 200)],
    "linear": [partial(linear_programme, end) for end in ("optimum", "infeasible", "unbounded")],
    "derive": [partial(derivation, size) for size in (2, 100)],
}
