"""Work is counted and not timed, so that the same input always has the same answer."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any


class TooHardError(Exception):
    """A step is past its budget, or no safe step applies."""


@dataclass
class _Account:
    left: float  # in units of about one product of SymPy expressions
    floor: float = 0  # what the work in hand must leave to its callers
    known: dict[Hashable, Any] = field(default_factory=dict)


_account: ContextVar[_Account] = ContextVar("account")


@contextmanager
def budget(units: float = 1e12) -> Iterator[None]:
    """With no amount, for steps that are short by their nature."""
    token = _account.set(_Account(units))
    try:
        yield
    finally:
        _account.reset(token)


@contextmanager
def share(part: float) -> Iterator[None]:
    """Only this part of what is left may be spent, so that a caller can still try another way."""
    account = _account.get()
    before = account.floor
    account.floor += (1 - part) * (account.left - before)
    try:
        yield
    finally:
        account.floor = before


def spend(units: float) -> None:
    """Pay for a step before taking it."""
    account, units = _account.get(), float(units)
    if account.left - units < account.floor:
        raise TooHardError
    account.left -= units


def remembered[T](function: Callable[..., T]) -> Callable[..., T]:
    """A cache that ends with the budget. A lasting one would make a second call get further."""

    @wraps(function)
    def recall(*args: Hashable) -> T:
        known, key = _account.get().known, (function, *args)
        if key not in known:
            known[key] = function(*args)
        return known[key]

    return recall
