"""The Voigt profile and its derivatives, which neither SciPy nor SymPy has."""

import sympy as sp
from sympy import Expr

from .algebra import add, multiply
from .tree import ZERO, Call


def voigt_derivative(j: float, k: float, x: object, sigma: object, gamma: object) -> object:
    """The Voigt profile, differentiated j times for x and k times for gamma."""
    from math import factorial

    import numpy as np
    from scipy.special import wofz

    n = int(j + k)
    u = np.asarray(x, float) + 1j * np.asarray(gamma, float)
    u, s = np.broadcast_arrays(u, abs(np.asarray(sigma, float)))
    far = (abs(u) > 10 * s) & (2 * u.imag >= -abs(u.real))
    found = np.empty(u.shape, complex)
    # Near the centre, by the recurrence for the derivatives of Faddeeva's function (DLMF 7.10.3).
    width = s[~far] * np.sqrt(2)
    z = u[~far] / width
    before, w = -1j / np.sqrt(np.pi), wofz(z)
    for m in range(n):
        before, w = w, -2 * z * w - 2 * max(m, 1) * before
    found[~far] = w / (np.sqrt(np.pi) * width ** (n + 1))
    # Far from it that cancels, and the asymptotic series is differentiated term by term.
    inverse = 1 / u[far]
    square, series = (s[far] * inverse) ** 2, np.zeros_like(inverse)
    for m in reversed(range(24 if len(inverse) else 0)):
        series *= square
        series += factorial(2 * m + n) / (factorial(m) * 2**m)
    for _ in range(n + 1):
        series *= -inverse
    found[far] = -1j / np.pi * series
    return (1j ** int(k) * found).real


def voigt_partials(j: Expr, k: Expr, *args: Expr) -> list[Expr]:
    """For x, sigma and gamma. In sigma the profile spreads as heat does."""
    by_x, twice, by_gamma = (
        Call("voigt_derivative", add(j, sp.Integer(m)), add(k, sp.Integer(n)), *args)
        for m, n in ((1, 0), (2, 0), (0, 1))
    )
    return [by_x, multiply(args[1], twice), by_gamma]


class _InSymPy(sp.Function):
    """SymPy evaluates these through `_imp_`, and differentiates them by the rule above."""

    def fdiff(self, argindex: int = 1) -> Expr:
        *orders, x, sigma, gamma = self.args
        blanks = sp.symbols("x sigma gamma")
        partial = voigt_partials(*(orders or (ZERO, ZERO)), *blanks)[argindex - 1 - len(orders)]
        *factors, call = partial.args if partial.is_Mul else [partial]
        value = sp.Mul(*factors, VoigtDerivative(*call.args))
        return value.xreplace(dict(zip(blanks, (x, sigma, gamma), strict=True)))


class Voigt(_InSymPy):
    _imp_ = staticmethod(lambda *args: voigt_derivative(0, 0, *args))


class VoigtDerivative(_InSymPy):
    _imp_ = staticmethod(lambda *args: voigt_derivative(*args))
