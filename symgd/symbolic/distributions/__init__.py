"""The named distributions, and the record of one that a model holds."""

from .record import Component, Condition, Distribution, Shorthand, Support
from .table import EVERYWHERE, FAMILIES, Family, family_of_call, named

__all__ = [
    "EVERYWHERE",
    "FAMILIES",
    "Component",
    "Condition",
    "Distribution",
    "Family",
    "Shorthand",
    "Support",
    "family_of_call",
    "named",
]
