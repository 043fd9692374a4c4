"""What the verbs return."""

from .critical import CriticalPoints
from .derivation import Derivation
from .fits import FitResult
from .many import Comparison, GroupFits
from .single import Result

__all__ = ["Comparison", "CriticalPoints", "Derivation", "FitResult", "GroupFits", "Result"]
