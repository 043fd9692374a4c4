"""On random formulas, an independent search finds no root that a complete list lacks."""

import random

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.optimize import root

import symgd

x, y = sp.symbols("x y", real=True)


def polynomial(rng: random.Random, variables: list, degree: int, terms: int) -> sp.Expr:
    def monomial() -> sp.Expr:
        return sp.Mul(*rng.choices(variables, k=rng.randint(0, degree)))

    return sum(rng.choice([-3, -2, -1, 1, 2, 3]) * monomial() for _ in range(terms))


def formula(rng: random.Random, variables: list) -> sp.Expr:
    def small(degree: int = 2, terms: int = 3) -> sp.Expr:
        return polynomial(rng, variables, degree, terms)

    v = rng.choice(variables)
    return rng.choice(
        [
            lambda: small(4, 5),
            lambda: small() * small(),
            lambda: small() ** 2 + small() ** rng.choice([2, 3]),
            lambda: small() * sp.exp(small(2, 2)),
            lambda: small() / small(),
            lambda: small() + rng.choice([-2, 1, 3]) * sp.log(small()),
            lambda: small(1, 2) * sp.sqrt(small()) + small(1, 2),
            lambda: small() + small(1, 2) * sp.Abs(small()),
            lambda: small(1, 2) * sp.log(v) + small(),
            lambda: sp.sin(small(1, 2)) * rng.randint(1, 3) + sp.cos(2 * v) + small(1, 1),
            lambda: sp.exp(small(1, 2)) + small(),
            lambda: sp.atan(small()) + small(1, 2),
        ]
    )()


def exercise(seed: int) -> tuple[sp.Expr, list, sp.Expr | None, tuple | None]:
    rng = random.Random(seed)
    while True:
        variables = [x, y][: rng.choice([1, 2, 2])]
        f = formula(rng, variables)
        g = polynomial(rng, variables, 2, 4) if variables[1:] and rng.random() < 0.3 else None
        bounds = (-2, 3) if rng.random() < 0.4 or f.has(sp.sin, sp.cos) else None
        is_sound = not f.has(sp.I, sp.zoo, sp.nan) and (g is None or g.free_symbols)
        if is_sound and f.free_symbols == {*variables}:
            return f, variables, g, bounds


def simple_roots(f: sp.Expr, variables: list, g: sp.Expr | None, bounds: tuple | None) -> list:
    """By MINPACK from many starts, on equations that SymPy derives."""
    equations = [f.diff(v) for v in variables]
    if g is not None:
        equations = [f.diff(x) * g.diff(y) - f.diff(y) * g.diff(x), g]
    slopes = sp.Matrix(equations).jacobian(variables).replace(sp.DiracDelta, lambda *_: 0)
    value, residual, jacobian = (sp.lambdify([variables], e) for e in (f, equations, slopes))
    found = []
    for start in np.random.default_rng(0).uniform(-4, 4, (40, len(variables))):
        point = root(residual, start, jac=jacobian, tol=1e-13).x
        matrix, (low, high) = jacobian(point), bounds or (-50, 50)
        if not np.isfinite([*matrix.flat, value(point)]).all():
            continue
        least = np.linalg.svd(matrix.astype(float))[1].min()
        is_root = least > 1e-3 and abs(np.array(residual(point))).max() < 1e-10 * min(least, 1)
        is_apart = np.isfinite([value(point + 1e-6), value(point - 1e-6)]).all()
        kinks = [
            abs(call.args[0].subs(zip(variables, point, strict=True))) for call in f.atoms(sp.Abs)
        ]
        if (
            is_root
            and is_apart
            and min(kinks, default=1) > 1e-6
            and low < point.min() <= point.max() < high
        ):
            found.append(point)
    return found


def changes_around(f: sp.Expr, variables: list, point) -> set[int]:
    with mpmath.workdps(60):
        value = sp.lambdify(variables, f, "mpmath")
        place = point.exact or point.params
        centre = [mpmath.mpf(str(sp.N(place[v.name], 60))) for v in variables]
        around = [[1], [-1]] if len(centre) == 1 else [(np.cos(a), np.sin(a)) for a in range(40)]
        near = (
            [c + mpmath.mpf(d) / 10**6 for c, d in zip(centre, way, strict=True)] for way in around
        )
        changes = [value(*each) - value(*centre) for each in near]
        return {int(mpmath.sign(change)) for change in changes if abs(change) > 1e-50}


def check(seed: int) -> bool:
    f, variables, g, bounds = exercise(seed)
    try:
        result = symgd.critical(f, bounds=bounds, subject_to=None if g is None else sp.Eq(g, 0, evaluate=False))
    except symgd.InputError as error:
        assert "no real value" in str(error)
        return False
    listed = np.reshape([[*p.params.values()] for p in result.points], (-1, len(variables)))
    with np.errstate(all="ignore"):
        for found in simple_roots(f, variables, g, bounds) if result.complete else ():
            assert (abs(listed - found).max(axis=1) < 1e-6).any(), (f, found)
        if result.highest and g is None and bounds:
            grid = np.meshgrid(*[np.linspace(*bounds, 101)] * len(variables))
            values = sp.lambdify(variables, f)(*grid)
            highest, lowest = (float(p[0].value) for p in (result.highest, result.lowest))
            assert np.nanmax(values, initial=-np.inf) <= highest + 1e-9 * (1 + abs(highest)), f
            assert np.nanmin(values, initial=np.inf) >= lowest - 1e-9 * (1 + abs(lowest)), f
    for point in result.points[:4] if g is None else ():
        slopes = [
            f.diff(v).subs(zip(variables, point.params.values(), strict=True)) for v in variables
        ]
        assert all(
            slope is sp.nan or abs(slope) < 1e-6 * (1 + abs(point.value)) for slope in slopes
        )
        wrong = {"minimum": -1, "maximum": 1}.get(point.kind)
        assert wrong not in changes_around(f, variables, point), (f, point)
    return result.complete


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_complete_list_lacks_a_root_and_no_kind_or_extreme_is_contradicted():
    assert sum(map(check, range(40, 56))) >= 12
