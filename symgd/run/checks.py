"""What each option may be. A check takes its name and value, and gives the value to keep."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy as sp

from ..errors import InputError, did_you_mean
from ..language.parsing import Formula
from ..solve.methods import LINE_SEARCHES, METHODS
from .schedules import read_rate

UNNAMED = ""  # the key of a start or of bounds that are given with no name
RANDOM = "random"  # as a start


def _number(low: float, high: float = np.inf, closed: bool = False) -> Callable[[str, Any], float]:
    def check(name: str, value: Any) -> float:
        real = isinstance(value, Real) and not isinstance(value, bool)
        if not (real and (low < value or (closed and value == low)) and value < high):
            limit = (
                f"from {low:g} to below {high:g}"
                if closed
                else f"above {low:g}" + f" and below {high:g}" * (high < np.inf)
            )
            raise InputError(f"{name} is {value!r}. Give a number {limit}.")
        return float(value)

    return check


def _whole(least: int, most: int = 10**18) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if not whole or isinstance(value, bool) or not least <= value <= most:
            span = f"from {least} to {most:,}" if most < 10**18 else f"of {least} or more"
            raise InputError(f"{name} is {value!r}. Give a whole number {span}.")
        return int(value)

    return check


def _choice(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise InputError(
                f"There is no {name} {value!r}.{did_you_mean(str(value), choices)} Choose "
                f"{', '.join(choices)}."
            )
        return value

    return check


def _kind(kinds: Any, wanted: str) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        if not isinstance(value, kinds):
            raise InputError(f"{name} is a {type(value).__name__}. Give {wanted}.")
        return value

    return check


def _several(each: Callable[[str, Any], Any], empty: bool = True) -> Callable[[str, Any], tuple]:
    def check(name: str, value: Any) -> tuple:
        many = (
            isinstance(value, Iterable)
            and not isinstance(value, str | Mapping)
            and getattr(value, "shape", None) != ()
        )
        values = tuple(dict.fromkeys(each(name, item) for item in (value if many else [value])))
        if not values and not empty:
            raise InputError(f"{name} is empty. Give a value, or leave it out.")
        return values

    return check


def _name(option: str, value: Any) -> str:
    name = str(_kind(str | sp.Symbol, "a name")(option, value))
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == "`" else name


def _numbers(label: str, value: Any, infinite: bool = False) -> Any:
    if isinstance(value, float | int) and abs(value) < 1e308:
        return float(value)
    try:
        numbers: Any = np.array(value, float)
    except TypeError, ValueError, OverflowError:
        numbers = np.nan
    if (
        isinstance(value, str)
        or not (~np.isnan(numbers) if infinite else np.isfinite(numbers)).all()
    ):
        raise InputError(f"{label} is {value!r:.60}. Give a finite number.")
    return numbers if np.ndim(numbers) else float(numbers)


def _numbers_or_name(label: str, value: Any, infinite: bool = False) -> Any:
    return _name(label, value) if isinstance(value, str) else _numbers(label, value, infinite)


def _sigma(name: str, value: Any) -> Any:
    sigma = _numbers_or_name(name, value)
    if np.ndim(sigma) > 1:
        raise InputError(
            f"{name} has the shape {sigma.shape}. Give one number, or one for each row."
        )
    if isinstance(sigma, float) and sigma <= 0:
        raise InputError(f"{name} is {value!r}, and must be positive.")
    return sigma


def _by_output(each: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    """A dict by name, or one value for all, as pairs. That one has None for its name."""

    def check(option: str, value: Any) -> tuple[tuple[str | None, Any], ...]:
        if isinstance(value, Mapping):
            return tuple(_by_name(each)(option, value).items())
        return ((None, each(option, value)),)

    return check


def _by_name(each: Callable[[str, Any], Any]) -> Callable[[str, Any], dict[str, Any]]:
    def check(option: str, value: Any) -> dict[str, Any]:
        pairs = _kind(Mapping, "a dict by name, such as {'x': ...}")(option, value).items()
        return {_name(option, name): each(f"{option} for {name}", item) for name, item in pairs}

    return check


def _at(option: str, value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping) and not value:
        raise InputError(f"{option} is empty. Give a value for each variable, or leave it out.")
    named = value if isinstance(value, Mapping) else {UNNAMED: value}
    return _by_name(lambda _, item: item)(option, named)


def _start(option: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        raise InputError(
            f"{option} is {value!r:.60}. Give a number, a dict by name such as {{'x': 1}}, "
            f"or {RANDOM!r}."
        )
    if isinstance(value, Mapping):
        return _by_name(_numbers_or_name)(option, value)
    return {UNNAMED: _numbers(option, value)}


def _rate(name: str, value: Any) -> Any:
    rate = read_rate(name, value) if isinstance(value, str) else value
    return rate if isinstance(rate, str) else _number(0)(name, rate)


def _bounds(option: str, value: Any) -> dict[str, Any]:
    if isinstance(value, tuple) and not any(isinstance(end, tuple) for end in value):
        return {UNNAMED: _range(option, value)}
    return _by_name(_range)(option, value)


def _range(label: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, Sequence | np.ndarray) or isinstance(value, str) or len(value) != 2:
        raise InputError(f"{label} is {value!r:.60}. Give (low, high), with None for an open end.")
    low, high = (
        _numbers_or_name(label, default if end is None else end, True)
        for end, default in zip(value, (-np.inf, np.inf), strict=True)
    )
    return low, high


def _ends(label: str, value: Any) -> tuple[float, float]:
    low, high = _range(label, value)
    if not (isinstance(low, float) and isinstance(high, float) and low < high):
        raise InputError(
            f"{label} is {value!r:.60}. Give two numbers, the lower first, or None for an open end."
        )
    return low, high


_formula = _kind(str | sp.Basic, "a formula")


def _derived(name: str, value: Any) -> tuple[Formula, ...]:
    if isinstance(value, Mapping):
        value = [f"`{key}` = {text}" for key, text in value.items()]
    return _several(_formula)(name, value)


_flag, _text = _kind(bool | np.bool_, "True or False"), _kind(str, "text")
_fraction = _number(0, 1, closed=True)
CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "start": _start,
    "at": _at,
    "fixed": _by_name(_numbers),
    "bounds": _bounds,
    "subject_to": _several(_formula),
    "method": _several(_choice("auto", *METHODS), empty=False),
    "rate": _several(_rate, empty=False),
    "line_search": _choice(*LINE_SEARCHES),
    "update": _choice("simultaneous", "sequential"),
    "search": _choice("local", "global"),
    "max_steps": _whole(0),
    "seed": _whole(0),
    "batch_size": _whole(1),
    "level": _number(0, 1),
    "memory": _whole(1, 1000),
    "callback": _kind(Callable, "a function that takes a step"),
    "sigma": _by_output(_sigma),
    "by": _name,
    **dict.fromkeys(["x_sigma", "censored"], _by_output(_name)),
    "support": _by_output(_ends),
    "derived": _derived,
    "names": lambda name, value: tuple(
        _name(name, item) for item in _kind(list | tuple, "a list of names")(name, value)
    ),
    "dates": _choice("dmy", "mdy", "ymd"),
    "decimal": _choice(".", ","),
    **dict.fromkeys(["shared", "wrt"], _several(_name)),
    **dict.fromkeys(["tol", "epsilon", "loss_scale"], _number(0)),
    **dict.fromkeys(["momentum", "decay", "beta1", "beta2"], _fraction),
    **dict.fromkeys(["progress", "scale_errors", "errors", "profile", "hessian", "prove"], _flag),
    **dict.fromkeys(["loss", "sheet", "encoding", "scheduler"], _text),
}
