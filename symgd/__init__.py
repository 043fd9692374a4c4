"""symgd: an optimiser that shows its work."""

from .api import derive, fit, maximize, minimize
from .derivation import Derivation
from .errors import InputError
from .fit_results import FitResult
from .many_results import Comparison, GroupFits
from .results import Result
from .solve.finding import Verdict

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
    "maximize",
    "minimize",
]
