"""Random linear and convex quadratic programmes, with HiGHS as the oracle.

Small whole numbers make them degenerate often: repeated rows, ties, flat edges and rays.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import linprog

import symgd


@dataclass
class Programme:
    """The least of |Fx|²/2 + c·x with Ax ≤ b, where the `equal` rows hold exactly."""

    F: np.ndarray
    c: np.ndarray
    A: np.ndarray
    b: np.ndarray
    equal: np.ndarray
    bounds: list

    @classmethod
    def draw(cls, seed, quadratic):
        rng = np.random.default_rng([seed, quadratic])
        size, most = rng.integers(2, 13), rng.choice([1, 2, 5])
        rows = rng.integers(1, 2 * size + 1)

        def whole(*shape):
            return rng.integers(-most, most + 1, shape).astype(float)

        A, inside = whole(rows, size), whole(size)
        A[~A.any(axis=1), 0] = 1
        A[-1] = rng.choice([-2, -1, 2]) * A[0] if rng.random() < 0.3 else A[-1]
        equal = rng.random(rows) < rng.choice([0, 0.3])
        slack = rng.integers(0, 3, rows) * ~equal
        b = A @ inside + slack if rng.random() < 0.7 else whole(rows)
        F = whole(rng.integers(1, size + 2) * quadratic, size)
        c = whole(size)
        if rng.random() < 0.5:  # bounded below, by these multipliers
            c = -A.T @ (rng.integers(0, 3, rows) * (slack == 0)) - F.T @ F @ inside
        kinds = rng.choice(3, size, p=rng.dirichlet([0.5, 0.5, 0.5]))
        bounds = [
            [(None, None), (min(x, 0), None), (x - 2, x + rng.integers(0, 2))][kind]
            for kind, x in zip(kinds, inside, strict=True)
        ]
        return cls(F, c, A, b, equal, bounds)

    def solved(self, rng=None, units=None):
        """By symgd. `rng` moves every number by a few units in the last place."""
        units = np.ones(len(self.c)) if units is None else units

        def moved(value):
            return float(value * (1 + (rng.integers(-3, 4) * 2.0**-52 if rng else 0)))

        def dot(row):
            return " + ".join(f"({moved(a)!r})*x{k:02}" for k, a in enumerate(row / units))

        rows = zip(self.A, self.equal, self.b, strict=True)
        return symgd.minimize(
            " + ".join([dot(self.c), *(f"({dot(row)})^2/2" for row in self.F)]),
            subject_to=[f"{dot(a)} {'=' if eq else '<='} {moved(b)!r}" for a, eq, b in rows],
            bounds={
                f"x{k:02}": tuple(None if end is None else end * units[k] for end in ends)
                for k, ends in enumerate(self.bounds)
            },
        )

    def least(self, slopes, held=None, at=None, bounds=None, b=None):
        """By HiGHS: the least of slopes·x, also with the rows `held` as they are `at` a point."""
        b = self.b if b is None else b
        held = self.A[:0] if held is None else held
        return linprog(
            slopes,
            self.A[~self.equal],
            b[~self.equal],
            np.vstack([self.A[self.equal], held]),
            np.append(b[self.equal], held @ (0 * self.c if at is None else at)),
            bounds or self.bounds,
        )

    def verdict(self, x):
        """The right one. If there is an optimum, `x` must be one."""
        if self.least(0 * self.c).status == 2:
            return "infeasible"
        rays = [(-1 if low is None else 0, 1 if high is None else 0) for low, high in self.bounds]
        if self.least(self.c, self.F, bounds=rays, b=0 * self.b).fun < -1e-9:
            return "unbounded"
        low, high = np.array(self.bounds, float).T
        near = list(zip(np.fmax(low, x - 1), np.fmin(high, x + 1), strict=True))
        missed = self.A @ x - self.b
        assert np.where(self.equal, abs(missed), missed).max() < 1e-9
        gradient = self.c + self.F.T @ self.F @ x
        assert self.least(gradient, bounds=near).fun == pytest.approx(gradient @ x, abs=1e-7)
        # All optima share Fx and c·x, so they are one point if they have no width.
        across, level = np.random.default_rng(0).normal(size=len(x)), np.vstack([self.F, self.c])
        width = -sum(self.least(way * across, level, x, near).fun for way in (1, -1))
        return "not-unique" if width > 1e-5 else "optimum"


@pytest.mark.parametrize("quadratic", [False, True], ids=["linear", "quadratic"])
@pytest.mark.parametrize("seed", [*range(60), 70, 910, 1490, 1532, 1712, 1747, 1888, 10517])
def test_the_verdict_is_right_whatever_the_last_bits_and_the_units(seed, quadratic):
    programme, rng = Programme.draw(seed, quadratic), np.random.default_rng(seed)
    result = programme.solved()
    assert result.verdict == programme.verdict(result.point)
    nearby = programme.solved(rng)
    assert nearby.verdict == programme.verdict(nearby.point)
    units = 10.0 ** rng.integers(-3, 4, len(programme.c))
    scaled = programme.solved(units=units)
    assert scaled.verdict == programme.verdict(scaled.point / units)


def test_the_programmes_cover_every_verdict():
    verdicts = [Programme.draw(seed, False).solved().verdict for seed in range(25)]
    assert set(verdicts) == {"optimum", "not-unique", "unbounded", "infeasible"}
