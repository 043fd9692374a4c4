"""The Voigt profile and its derivatives, which neither SciPy nor SymPy has."""

import sympy as sp
from sympy import Expr

from .algebra import add, multiply
from .tree import ZERO, Call


def voigt_derivative(j: object, k: object, x: object, sigma: object, gamma: object) -> object:
    """The Voigt profile, differentiated j times for x and k times for gamma.

    Lists of orders give a list of derivatives, which share their work.
    """
    from math import factorial

    import numpy as np
    from scipy.special import wofz

    by_gamma = np.asarray(k, int).ravel()
    orders = (np.asarray(j, int).ravel() + by_gamma).tolist()
    u = np.asarray(x, float) + 1j * np.asarray(gamma, float)
    u, s = np.broadcast_arrays(u, abs(np.asarray(sigma, float)))
    far = (abs(u) > 10 * s) & (2 * u.imag >= -abs(u.real))
    width, inverse = s[~far] * np.sqrt(2), 1 / u[far]
    z, square = u[~far] / width, (s[far] * inverse) ** 2
    before, w, found = -1j / np.sqrt(np.pi), wofz(z), {}
    for n in range(max(orders) + 1):
        if n in orders:
            found[n] = np.empty(u.shape, complex)
            found[n][~far] = w / (np.sqrt(np.pi) * width ** (n + 1))
            # Far out the recurrence cancels, and the asymptotic series is differentiated instead.
            series = np.zeros_like(inverse)
            for m in reversed(range(24 if len(inverse) else 0)):
                series *= square
                series += factorial(2 * m + n) / (factorial(m) * 2**m)
            for _ in range(n + 1):
                series *= -inverse
            found[n][far] = -1j / np.pi * series
        # The recurrence for the derivatives of Faddeeva's function (DLMF 7.10.3).
        before, w = w, -2 * z * w - 2 * max(n, 1) * before
    values = [(1j ** int(turns) * found[n]).real for n, turns in zip(orders, by_gamma, strict=True)]
    return values if isinstance(j, list) else values[0]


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
