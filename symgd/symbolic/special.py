"""The names that compiled code may use: NumPy's, and the special functions."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

SPECIAL = (  # these come from scipy.special
    *("erf", "erfc", "erfcx", "gamma", "gammaln", "polygamma"),
    *("jv", "iv", "ive", "voigt_profile", "wrightomega"),
)


def _special(name: str) -> Callable[..., Any]:
    """SciPy is imported on first use, and has no extended precision."""

    def call(*args: Any) -> Any:
        plain = [np.asarray(arg, float) for arg in args]
        return getattr(import_module("scipy.special"), name)(*plain)

    return call


def _polygamma(order: float, x: Any) -> Any:
    """SciPy takes time in proportion to a negative x, so far below zero this is left undefined."""
    return _special("polygamma")(order, np.where((x < -1e3) & (order > 0), np.nan, x))


# The next two stand alone, as exported code holds their source.


def real_lambertw(x: object) -> object:
    """The principal branch, which ends at -1/e."""
    import numpy as np
    from scipy.special import lambertw

    u, edge = np.asarray(x, float), -np.exp(-1)
    return np.where(u > edge, lambertw(u).real, np.where(u == edge, -1.0, np.nan))


def voigt_derivative(j: float, k: float, x: object, sigma: object, gamma: object) -> object:
    """The Voigt profile, differentiated j times for x and k times for gamma."""
    import numpy as np
    from scipy.special import factorial, wofz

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
    m = np.arange(24)
    series = np.polynomial.Polynomial(factorial(2 * m + n) / (factorial(m) * 2.0**m))
    inverse = 1 / u[far]
    found[far] = -1j / np.pi * (-inverse) ** (n + 1) * series((s[far] * inverse) ** 2)
    return (1j ** int(k) * found).real


HELPERS = (real_lambertw, voigt_derivative)
NAMESPACE: dict[str, Any] = {
    **vars(np),
    **{name: _special(name) for name in SPECIAL},
    **{helper.__name__: helper for helper in HELPERS},
    "polygamma": _polygamma,
}
