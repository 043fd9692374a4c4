"""symgd: an optimiser that shows its work."""

from .api import critical, derive, fit, maximize, minimize
from .diagnose.verdict import Verdict
from .errors import InputError
from .results import Comparison, CriticalPoints, Derivation, FitResult, GroupFits, Result

minimise, maximise = minimize, maximize

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "CriticalPoints",
    "Derivation",
    "FitResult",
    "GroupFits",
    "InputError",
    "Result",
    "Verdict",
    "critical",
    "derive",
    "fit",
    "maximise",
    "maximize",
    "minimise",
    "minimize",
]
