"""The names that compiled code may use: NumPy's, and the special functions."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from .voigt import voigt_derivative

_RECURRED = 8  # the highest order of a Bessel function that is built up from 0 and 1
SPECIAL = (  # these come from scipy.special
    *("erf", "erfc", "erfcx", "gamma", "gammaln", "polygamma", "log_ndtr"),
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
    if np.all(order == 0):  # for which SciPy's polygamma works out a zeta function too
        return _special("digamma")(x)
    return _special("polygamma")(order, np.where((x < -1e3) & (order > 0), np.nan, x))


def _besselj(order: Any, x: Any) -> Any:
    """SciPy's `jv` takes twenty times as long as its `j0` and `j1`. From those, the recurrence in
    the order is stable wherever the argument exceeds the order (DLMF 10.6.1)."""
    if np.ndim(order) or order not in range(-_RECURRED, _RECURRED + 1):
        return _special("jv")(order, x)
    x, count = np.asarray(x, float), int(abs(order))
    found = _special("j1" if count else "j0")(x)
    if count > 1:
        below = _special("j0")(x)
        for n in range(1, count):
            below, found = found, 2 * n / x * found - below
        found, is_near = np.array(found), abs(x) < count
        found[is_near] = _special("jv")(count, x[is_near])
    return -found if order < 0 and count % 2 else found


def real_lambertw(x: object) -> object:
    """The principal branch, which ends at -1/e."""
    import numpy as np
    from scipy.special import lambertw

    u, edge = np.asarray(x, float), -np.exp(-1)
    return np.where(u > edge, lambertw(u).real, np.where(u == edge, -1.0, np.nan))


# Each of these stands alone, as exported code holds its source.
HELPERS = (real_lambertw, voigt_derivative)
NAMESPACE: dict[str, Any] = {
    **vars(np),
    **{name: _special(name) for name in SPECIAL},
    **{helper.__name__: helper for helper in HELPERS},
    "polygamma": _polygamma,
    "jv": _besselj,
}
