"""Fits of differential equations from a good start, beside SciPy tuned to reach the same optimum.

python benchmarks/odes.py [FOLDER]

The data are made up. FOLDER holds other cases: a CSV for each and cases.json, a list of
{"name", "kind": "ode", "formula", "data", "options", "good_start"}.

SciPy is odeint at rtol=1e-10 under least_squares with diff_step=1e-5 and x_scale="jac". It is given
plain Python for the right sides, the size of each state, and the noise levels that symgd found.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import sympy as sp
from harness import Case, duration
from scipy.integrate import odeint
from scipy.optimize import least_squares

import symgd
from symgd.predictors import states
from symgd.symbolic.convert import to_sympy

# name: (formula, true values, times, noise as a share of their range)
MODELS = {
    "oral dose": (
        "dG/dt = -ka*G; dA/dt = ka*G - ke*A; G(0) = 100; A(0) = 0; y = A/V",
        {"ka": 1.2, "ke": 0.15, "V": 30},
        np.geomspace(0.2, 24, 14),
        0.02,
    ),
    "enzyme": (
        "dS/dt = -V*S/(K + S); S(0) = S0; y = S0 - S",
        {"V": 2e-7, "K": 4e-5, "S0": 1e-4},
        np.linspace(10, 1200, 50),
        0.01,
    ),
    "epidemic": (
        "dS/dt = -b*S*y/1e4; dE/dt = b*S*y/1e4 - s*E; dy/dt = s*E - g*y;"
        "S(0) = 9990; E(0) = 0; y(0) = 10",
        {"b": 0.9, "s": 0.3, "g": 0.2},
        np.arange(1.0, 81),
        0.02,
    ),
    "predators": (
        "dx/dt = a*x - b*x*y; dy/dt = c*x*y - d*y",
        {"a": 0.6, "b": 0.03, "c": 0.02, "d": 0.8, "x_0": 30, "y_0": 6},
        np.linspace(0, 25, 40),
        0.03,
    ),
    "Duffing": (
        "d2y/dt2 = -k*y - b*y^3 - c*dy/dt; y(0) = a; dy/dt(0) = 0",
        {"k": 4, "b": 1.5, "c": 0.2, "a": 1.4},
        np.linspace(0, 12, 120),
        0.02,
    ),
    "stiff binding": (
        "r = kon*S*(1 - C) - koff*C; dS/dt = -r; dC/dt = r - kcat*C; S(0) = 50; C(0) = 0;"
        "kon = 400; y = 50 - S - C",
        {"koff": 6000, "kcat": 2},
        np.linspace(1, 60, 40),
        0.01,
    ),
    "driven tank": (
        "dy/dt = (g*u - y)/tau",
        {"g": 2.5, "tau": 7, "y_0": 1},
        np.arange(100.0),
        0.02,
    ),
}


class Peer:
    """The equations that symgd read, as one would write them for SciPy."""

    def __init__(self, result, table):
        fit, self.table = result.compiled, table
        system, self.names = states.system_in(fit.problem.formula).system, fit.problem.parameters
        self.times, self.rows = np.unique(table[system.time.name], return_inverse=True)
        self.start = self.times[0] if system.start is None else float(system.start)
        inputs = {u: sp.Function("interp")(system.time, sp.Symbol("T_"), u) for u in system.inputs}
        held = [name for name in table if sp.Symbol(name) not in (system.time, *system.states)]
        given = [*map(sp.Symbol, [*self.names, *held, "T_"])]
        self.columns = [table[name] for name in (*held, system.time.name)]
        slopes = [to_sympy(slope).subs(inputs) for slope in system.slopes]
        used = [symbol for symbol in given if any(slope.has(symbol) for slope in slopes)]
        self.used = [given.index(symbol) for symbol in used]
        modules = [{"interp": np.interp}, "math"]
        self.slopes = sp.lambdify([system.states, system.time, *used], slopes, modules, cse=True)
        self.initial = sp.lambdify(given, [*map(to_sympy, system.initial)])
        rights = [to_sympy(output.right) for output in fit.model.each]
        self.model = sp.lambdify([system.states, *given], rights)
        levels = dict(zip(fit.model.levels, fit.levels[0], strict=True))
        self.outputs = [
            (output.name, float(to_sympy(output.spread).subs(levels))) for output in fit.model.each
        ]
        self.atol = 1e-20
        self.atol = 1e-11 * abs(self.states([*result.point, *self.columns])).max(axis=1)

    def states(self, values):
        initial = [np.ravel(value)[0] for value in self.initial(*values)]
        args, times = tuple(values[k] for k in self.used), [self.start, *self.times]
        found = odeint(self.slopes, initial, times, args, rtol=1e-10, atol=self.atol, mxstep=10**6)
        return found[1:][self.rows].T

    def residuals(self, point):
        values = [*point.tolist(), *self.columns]
        found = self.model(self.states(values), *values)
        pairs = zip(self.outputs, found, strict=True)
        misfits = np.concatenate([(self.table[name] - y) / sigma for (name, sigma), y in pairs])
        return misfits[~np.isnan(misfits)]

    def fit(self, start, bounds):
        ends = np.array([bounds.get(name, [None, None]) for name in self.names], float).T
        ends = [
            np.nan_to_num(end, nan=far) for end, far in zip(ends, (-np.inf, np.inf), strict=True)
        ]
        point = [start[name] for name in self.names]
        found = least_squares(self.residuals, point, bounds=ends, diff_step=1e-5, x_scale="jac")
        return found.x


def made_up():
    rng = np.random.default_rng(0)
    for name, (formula, true, times, noise) in MODELS.items():
        table = {"t": times, "y": times} | ({"x": times} if "dx/dt" in formula else {})
        table |= {"u": np.cumsum(rng.normal(size=len(times)))} if "*u" in formula else {}
        fit = symgd.derive(formula, table, sigma=1).compiled
        point = np.array([true[name] for name in fit.problem.parameters], float)
        for output in fit.model.each:
            exact = fit.value(output.right, point, {"t": times})
            table[output.name] = exact + noise * np.ptp(exact) * rng.normal(size=len(times))
        start = {name: value * rng.choice([0.9, 1.1]) for name, value in true.items()}
        yield name, formula, table, start, {"sigma": 1, "scale_errors": True}


def from_folder(folder):
    for case in json.loads(Path(folder, "cases.json").read_text()):
        if case["kind"] == "ode":
            table = np.genfromtxt(Path(folder, case["data"]), delimiter=",", names=True)
            table = {name: table[name].copy() for name in table.dtype.names}
            yield case["name"], case["formula"], table, case["good_start"], case["options"]


def measured(name, formula, table, start, options):
    def ours():
        states.forget()  # or a fit could find solutions from the one before
        result = symgd.fit(formula, table, start, **options)
        return lambda: rss(result.point)

    def theirs():
        point = peer.fit(start, options.get("bounds", {}))
        return lambda: rss(point)

    def rss(point):
        return (peer.residuals(point) ** 2).sum()

    began = time.perf_counter()
    result = symgd.fit(formula, table, start, **options)
    first, peer = time.perf_counter() - began, Peer(result, table)
    case = Case(name, ours, {"SciPy": theirs}, slack=1e-6)
    seconds, badness = case.measure()
    is_worse = badness["ours"] > badness["SciPy"] * (1 + case.slack)
    return first, seconds["ours"], seconds["SciPy"], is_worse


def main(folder=None):
    print("| model | first call | symgd | SciPy | ratio |\n|---|---|---|---|---|")
    ratios, is_well = [], True
    for case in from_folder(folder) if folder else made_up():
        *seconds, is_worse = measured(*case)
        ratios.append(seconds[2] / seconds[1])
        cells = [case[0], *map(duration, seconds), f"{ratios[-1]:.3g}×{' WORSE' * int(is_worse)}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        is_well &= not is_worse
    print(f"\nMedian ratio: {statistics.median(ratios):.3g}× (target 2×)")
    return is_well and statistics.median(ratios) >= 2


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
