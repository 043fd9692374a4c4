"""Whether a formula has the values of another, wherever that one is defined."""

from collections.abc import Callable
from functools import cache
from zlib import crc32

import numpy as np
from sympy import Expr

from ...arrays import Floats
from ...symbolic.functions import FUNCTIONS, source
from ...symbolic.predictor import Predicted
from ...symbolic.printing import to_text
from ...symbolic.special import NAMESPACE
from ...symbolic.tree import Applied, Call, Indexed, Numeral, Plus, Power, Sum, Times

_POINTS = 96
_JITTER = 1e-13  # of each operation in a second pass, which shows how far rounding can reach
_TOLERANCE = 1e-9


def agrees(found: Expr, given: Expr) -> bool:
    """At points of both signs and several sizes, and at 0 and other whole numbers."""
    with np.errstate(all="ignore"):
        plain, jittered = _Values(0.0), _Values(_JITTER)
        true, value = plain(given), plain(found)
        if not (differs := ~(abs(value - true) <= _TOLERANCE * abs(true)) & ~np.isnan(true)).any():
            return not np.isnan(true).all()
        noise = abs(jittered(given) - true) + np.nan_to_num(abs(jittered(found) - value))
        doubtful = np.isnan(noise) | (abs(value - true) <= 100 * noise) | plain.overflows
        return not (differs & ~doubtful).any() and bool((~np.isnan(true + value)).any())


@cache
def _sample(name: str) -> Floats:
    # Not numpy.random, which takes longer to import than a formula takes to simplify.
    spread = np.sin(np.arange(1, _POINTS + 1) * (1 + crc32(name.encode()) % 9973)) * 4321.1 % 1
    inside, wide, whole, mixed = spread.reshape(4, -1)
    return np.concatenate([inside, 4 * wide, np.round(5 * whole - 2), 2 * np.tan(3 * mixed - 1.5)])


@cache
def _function(name: str, count: int) -> Callable[..., Floats]:
    arguments = [f"v{k}" for k in range(count)]
    body = source(FUNCTIONS[name].numpy, name, arguments)
    return eval(f"lambda {', '.join(arguments)}: {body}", NAMESPACE)  # no text of the user's


class _Values:
    """An array stands for any function of its indices, and a sum has two terms."""

    def __init__(self, jitter: float, indices: dict[Expr, Floats] | None = None) -> None:
        self._jitter, self._indices = jitter, indices or {}
        self._known, self._draws = dict(self._indices), 0
        self.overflows = np.zeros(_POINTS, bool)

    def __call__(self, node: Expr) -> Floats:
        if node not in self._known:
            value = self._value(node)
            if node.args and value.dtype != bool:
                self.overflows |= (abs(value) > 1e100) & np.isfinite(value)
                value = np.where(np.isinf(value), np.nan, value)
                value = self._jittered(value)
            self._known[node] = value
        return self._known[node]

    def _jittered(self, value: Floats) -> Floats:
        self._draws += 1
        return (
            value * (1 + self._jitter * np.sin(7 * _sample(str(self._draws % 64)) + 1))
            if self._jitter
            else value
        )

    def _value(self, node: Expr) -> Floats:
        if node.is_Symbol:
            return _sample(node.name)
        if isinstance(node, Predicted):  # any number will do, as nothing looks inside
            return _sample(to_text(node))
        if not node.args:
            return np.full(_POINTS, float(node.name if isinstance(node, Numeral) else node))
        if isinstance(node, Sum):
            term, index, first, last = node.args
            ends = (self._indices | {index: self(end)} for end in (first, last))
            return sum((_Values(self._jitter, end)(term) for end in ends), np.zeros(_POINTS))
        args = list(map(self, node.args))
        match node:
            case Plus():
                return np.sum(list(map(self._jittered, args)), axis=0)
            case Times():
                return np.prod(args, axis=0)
            case Power():
                return np.where(np.isnan(args[0] + args[1]), np.nan, args[0] ** args[1])
            case Call(name=name):
                return _function(name, len(args))(*args)
        assert isinstance(node, Indexed | Applied)
        mixed = sum((k * arg for k, arg in enumerate(args, 1)), _sample(node.name))
        return np.where(np.arange(_POINTS) < _POINTS // 2, abs(np.sin(mixed)), 2 * np.sin(mixed))
