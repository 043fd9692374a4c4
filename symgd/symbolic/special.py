"""The names that compiled code may use: NumPy's, and the special functions."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from .voigt import voigt_derivative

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
}
