"""No bound lies above a value that plain NumPy finds at a feasible point."""

import os
import random

import numpy as np
import pytest
from scipy.optimize import linprog

import symgd
from symgd.proof.prover import Prover
from symgd.proof.simplex import multipliers
from symgd.run.options import read_options
from symgd.run.preparing import prepare_function

ROUNDS = int(os.environ.get("SYMGD_ROUNDS", "1"))
FUNCTIONS = {
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "exp", "log", "sqrt", "abs", "tanh", "floor", "where"]
    },
    "atan": np.arctan,
    "max": np.maximum,
    "min": np.minimum,
}
SMOOTH_SHAPES = [
    *["({} + {})", "({} - {})", "({}*{})"] * 3,
    *("sin({})", "cos(3*{})", "({})^2", "({})^2", "({})^3", "exp(-({})^2)", "tanh({})", "atan({})"),
]
SHAPES = [
    *SMOOTH_SHAPES,
    *("abs({})", "max({}, {})", "min({}, {})", "sqrt({})", "log({})", "({}/(1 + ({})^2))"),
    *("({}/{})", "where({} < {}, {}, {})", "floor({})", "({})^1.5", "exp({})"),
]
CONVEX_SHAPES = [
    *["({} + {})", "({} - {})", "({})^2", "(-{})", "(2*{})"] * 2,
    *("exp({})", "log({})", "sqrt({})", "abs({})", "max({}, {})", "min({}, {})", "({})^3"),
    *("(1/{})", "({})^1.5", "({})^-2"),
]


def formula(rng, names, depth, shapes=SHAPES):
    if not depth:
        name = rng.choice(names)
        return rng.choice([name, name, f"({name} - {rng.randint(1, 30) / 10})", f"(0.7*{name})"])
    shape = rng.choice(shapes)
    depths = (rng.choice([depth - 1, depth - 1, 0]) for _ in range(shape.count("{}")))
    return shape.format(*(formula(rng, names, each, shapes) for each in depths))


def values(text, points):
    with np.errstate(all="ignore"):
        return eval(text.replace("^", "**"), FUNCTIONS, points)


def samples(bounds, seed, count=20_000):
    """Half of them crowd towards the ends and the middle of each range."""
    rng, points = np.random.default_rng(seed), {}
    for name, ends in bounds.items():
        far = np.sinh(rng.uniform(-1, 1, count) * rng.choice([2, 4, 12], count))
        low, high = (
            np.inf * side if end is None else end for side, end in zip((-1, 1), ends, strict=True)
        )
        even = rng.uniform(max(low, -9), min(high, 9), count)
        points[name] = np.clip(np.where(rng.random(count) < 0.5, even, far), low, high)
    return points


def problem(seed, is_open=False, constraints=0, shapes=SHAPES):
    """A cost, its options, and the least value that sampling finds."""
    rng = random.Random(seed)
    names = ["x", "y", "z"][: rng.choice([1, 2, 2, 3])]
    bowl = " + ".join(f"{name}^{rng.choice([2, 4])}/{rng.choice([3, 20])}" for name in names)
    cost = f"{formula(rng, names, 3, shapes)} + {bowl}"
    ends = {name: sorted(rng.sample(range(-6, 7), 2)) for name in names}
    bounds = {
        name: (rng.choice([None, low]), None) if is_open else (low, high)
        for name, (low, high) in ends.items()
    }
    points = samples(bounds, seed)
    # Each passes through a sampled point, which therefore meets it.
    sides = [formula(rng, names, 2, shapes) for _ in range(constraints)]
    levels = [float(np.nan_to_num(values(side, points)[0]).clip(-99, 99)) + 0.01 for side in sides]
    subject_to = [f"{side} <= {level:.3f}" for side, level in zip(sides, levels, strict=True)]
    costs = values(cost, points)
    is_feasible = np.all([np.isfinite(costs), *(values(c, points) for c in subject_to)], axis=0)
    return (
        cost,
        {"bounds": bounds, "subject_to": subject_to},
        costs.min(initial=np.inf, where=is_feasible),
    )


def compiled(cost, options):
    checked = read_options("minimize", options, options)
    return prepare_function("minimize", cost, None, checked)[0]


@pytest.mark.parametrize(
    "kind",
    [{}, {"is_open": True}, {"constraints": 2}, {"is_open": True, "constraints": 1}],
    ids=["box", "open", "constraints", "open with a constraint"],
)
@np.errstate(all="ignore")
def test_no_bound_of_branch_and_bound_lies_above_a_sampled_value(kind):
    proven = []
    for seed in range(20 * ROUNDS):
        cost, options, least = problem(seed, **kind)
        prover = Prover(compiled(cost, options), 1)
        prover.run(1e6)
        assert prover.bound <= least + 1e-12 * (1 + abs(least)), (cost, options)
        proven.append(prover.proves(prover.cost))
    assert sum(proven) > len(proven) / 4


@np.errstate(all="ignore")
def test_a_formula_that_is_called_convex_lies_below_its_chords():
    called = 0
    for seed in range(200 * ROUNDS):
        rng = random.Random(seed)
        cost = f"{formula(rng, 'xy', rng.choice([2, 3]), CONVEX_SHAPES)} + x + y"
        bounds = {name: rng.choice([(-4, 4), (0, 5), (-5, 0)]) for name in "xy"}
        if compiled(cost, {"bounds": bounds}).nlp.convex:
            called += 1
            draw = np.random.default_rng(seed).uniform
            ends = [{name: draw(*bounds[name], 2000) for name in "xy"} for _ in range(2)]
            middle = values(cost, {name: (ends[0][name] + ends[1][name]) / 2 for name in "xy"})
            chord = (values(cost, ends[0]) + values(cost, ends[1])) / 2
            is_below = middle <= chord + 1e-9 * (1 + abs(chord))
            assert is_below[np.isfinite(chord)].all(), (cost, bounds)
    assert called > 20


def test_no_proven_minimum_lies_above_a_sampled_value():
    proven = 0
    for seed in range(100, 100 + 12 * ROUNDS):
        cost, options, least = problem(seed, is_open=seed % 2, shapes=SMOOTH_SHAPES)
        result = symgd.minimize(cost, **options)
        assert result.certificate.bound <= least + 1e-12 * (1 + abs(least)), (cost, options)
        if result.proven:
            proven += 1
            assert result.cost == pytest.approx(values(cost, result.params), abs=1e-12)
            assert result.cost - result.bound <= max(1e-6 * abs(result.cost), 1e-9)
    assert proven >= 8 * ROUNDS


def test_the_multipliers_of_a_linear_programme_give_its_least_value():
    rng = np.random.default_rng(0)
    slopes, offsets = rng.normal(size=(60, 5, 4)), rng.normal(size=(60, 5))
    found = multipliers(slopes, offsets)
    bounds = (found * offsets).sum(1) - abs(np.einsum("pr,prv->pv", found, slopes)).sum(1)
    assert (found >= 0).all() and 0 < found[:, 0].sum() < 60
    for rows, constants, weights, bound in zip(slopes, offsets, found, bounds, strict=True):
        best = linprog(rows[0], rows[1:], -constants[1:], bounds=(-1, 1))
        assert weights[0] == best.success
        assert bound == pytest.approx(best.fun + constants[0]) if best.success else bound > 0
