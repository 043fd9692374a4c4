"""What the verbs return."""

from .derivation import Derivation
from .fits import FitResult
from .many import Comparison, GroupFits
from .single import Result

__all__ = ["Comparison", "Derivation", "FitResult", "GroupFits", "Result"]
