"""symgd: an optimiser that shows its work."""

from .api import derive, fit, maximize, minimize
from .diagnose.verdict import Verdict
from .errors import InputError
from .results import Comparison, Derivation, FitResult, GroupFits, Result

minimise, maximise = minimize, maximize

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Derivation",
    "FitResult",
    "GroupFits",
    "InputError",
    "Result",
    "Verdict",
    "derive",
    "fit",
    "maximise",
    "maximize",
    "minimise",
    "minimize",
]
