"""No bound lies above a value that plain NumPy finds at a feasible point."""

import os
import random

import numpy as np
import pytest
from scipy.optimize import linprog

import symgd
from symgd.proof.simplex import multipliers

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
SHAPES = [
    *["({} + {})", "({} - {})", "({}*{})"] * 3,
    *("sin({})", "cos(3*{})", "({})^2", "({})^2", "({})^3", "exp(-({})^2)", "tanh({})", "atan({})"),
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


def samples(bounds, seed):
    """Half of them crowd towards the ends and the middle of each range."""
    rng, points = np.random.default_rng(seed), {}
    for name, ends in bounds.items():
        far = np.sinh(rng.uniform(-1, 1, 40_000) * rng.choice([2, 4, 12], 40_000))
        low, high = (
            np.inf * side if end is None else end for side, end in zip((-1, 1), ends, strict=True)
        )
        even = rng.uniform(max(low, -9), min(high, 9), 40_000)
        points[name] = np.clip(np.where(rng.random(40_000) < 0.5, even, far), low, high)
    return points


def check(seed, is_open=False, constraints=0, shapes=SHAPES):
    """Whether the problem of this seed was proven."""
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
    if not is_feasible.any():
        return False
    result = symgd.minimize(cost, bounds=bounds, subject_to=subject_to)
    least, problem = costs[is_feasible].min(), (cost, bounds, subject_to)
    assert result.certificate.bound <= least + 1e-11 * (1 + abs(least)), problem
    if result.proven:
        assert result.cost - result.bound <= max(1e-6 * abs(result.cost), 1e-9), problem
    return result.proven


@pytest.mark.parametrize(
    "kind",
    [{}, {"is_open": True}, {"constraints": 2}, {"shapes": CONVEX_SHAPES}],
    ids=["box", "open", "constraints", "nearly convex"],
)
def test_no_bound_lies_above_a_sampled_value(kind):
    proven = [check(seed, **kind) for seed in range(16 * ROUNDS)]
    assert sum(proven) > len(proven) / 3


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
