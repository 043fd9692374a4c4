"""The renderers that every result has."""


class Reportable:
    kind: str  # "result", "fit", "groups", "comparison" or "derivation"
