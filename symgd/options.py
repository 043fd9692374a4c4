"""The options of the verbs, checked. One that cannot apply is an error, and never ignored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
import sympy as sp

from .data import Reading
from .errors import InputError, did_you_mean
from .solve.methods import METHODS
from .symbolic.reading import Formula

Values = Mapping[Any, Any]  # by name or by SymPy symbol


class Keywords(TypedDict, total=False):
    """The keywords of `minimize`, `maximize` and `fit`."""

    bounds: Mapping[Any, tuple[Any, Any]] | None
    subject_to: Formula | Sequence[Formula] | None
    fixed: Values | None
    method: str | Sequence[str] | None
    rate: float | Sequence[float] | None
    update: Literal["simultaneous", "sequential"] | None
    tol: float | None
    max_steps: int | None
    search: Literal["local", "global"] | None
    seed: int | None
    callback: Callable[[Any], object] | None
    progress: bool | None
    momentum: float | None
    decay: float | None
    beta1: float | None
    beta2: float | None
    epsilon: float | None
    memory: int | None


class ModelKeywords(TypedDict, total=False):
    """How a model meets its data, in `fit` and `derive`."""

    sigma: str | float | Sequence[float] | None
    x_sigma: str | Mapping[str, str] | None
    loss: str | None
    loss_scale: float | None
    names: Sequence[str] | None
    dates: Literal["dmy", "mdy"] | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    encoding: str | None


class DeriveKeywords(ModelKeywords, total=False):
    wrt: str | Sequence[str] | None
    hessian: bool | None
    fixed: Values | None
    subject_to: Formula | Sequence[Formula] | None


class FitKeywords(Keywords, ModelKeywords, total=False):
    scale_errors: bool | None
    errors: bool | None
    level: float | None
    profile: bool | None
    by: str | None
    shared: str | Sequence[str] | None
    derived: Formula | Sequence[Formula] | Mapping[str, str] | None
    batch_size: int | None
    scheduler: str | None


@dataclass(frozen=True)
class Options:
    start: dict[str, Any] = field(default_factory=dict)
    bounds: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    subject_to: tuple[Formula, ...] = ()
    method: tuple[str, ...] = ("auto",)
    rate: tuple[float, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # of the method, such as its momentum
    update: str = "simultaneous"
    tol: float | None = None
    max_steps: int | None = None
    search: Literal["local", "global"] | None = None
    seed: int = 0
    callback: Callable[[Any], object] | None = None
    progress: bool = False
    sigma: Any = None
    x_sigma: tuple[tuple[str | None, str], ...] = ()
    scale_errors: bool | None = None
    errors: bool | None = None
    level: float = 0.95
    profile: bool = False
    loss: str = "squares"
    loss_scale: float | None = None
    by: str | None = None
    shared: tuple[str, ...] = ()
    derived: tuple[Formula, ...] = ()
    batch_size: int | None = None
    reading: Reading = field(default_factory=Reading)
    inputs: tuple[Path, ...] = ()  # the files that the data come from
    wrt: tuple[str, ...] = ()
    hessian: bool = False

    @property
    def declared(self) -> frozenset[str]:
        """The names that the user has made parameters by giving them a start, bound or value."""
        return frozenset([*self.start, *self.bounds, *self.fixed])


_SETTINGS = {name for method in METHODS.values() for name in method.options()} - {"rate"}
_READING = {field.name for field in fields(Reading)}


def read_options(verb: str, known: Iterable[str], given: Mapping[str, Any]) -> Options:
    checked = {}
    for name, value in given.items():
        if name not in known and name != "start":
            hint = (
                " It belongs to fit."
                if name in FitKeywords.__annotations__ and verb != "derive"
                else did_you_mean(name, known)
            )
            raise InputError(f"{verb} has no option {name}.{hint}")
        if value is not None:
            checked[name] = _CHECKS[name](name, value)
    settings = {name: checked.pop(name) for name in _SETTINGS & checked.keys()}
    reading = Reading(**{name: checked.pop(name) for name in _READING & checked.keys()})
    checked.setdefault("method", ("gd" if "rate" in checked else "auto",))
    options = Options(**checked, settings=settings, reading=reading)
    _refuse_clashes(verb, options)
    return options


def _refuse_clashes(verb: str, options: Options) -> None:
    for name in options.fixed.keys() & {*options.start, *options.bounds, *options.shared}:
        raise InputError(
            f"{name} is fixed, so it takes no start or bounds and is not shared. Drop one."
        )
    methods = {name: METHODS[name] for name in options.method if name != "auto"}
    chosen = " or ".join(options.method)
    for setting in [*options.settings, *["rate"] * bool(options.rate)]:
        if not any(setting in method.options() for method in methods.values()):
            owners = ", ".join(
                name for name, method in METHODS.items() if setting in method.options()
            )
            raise InputError(
                f"{setting} does not apply to the method {chosen}. Drop it, or use {owners}."
            )
    fixed_rate = [
        name in methods and methods[name].is_fixed_rate(bool(options.rate))
        for name in options.method
    ]
    for name, used in (
        ("update", options.update == "sequential"),
        ("batch_size", options.batch_size),
    ):
        if used and not all(fixed_rate):
            raise InputError(
                f"{name} needs a method with a fixed rate, which {chosen} does not have. Give a rate, or drop {name}."
            )
    several = len(options.method) > 1 or len(options.rate) > 1
    clashes = [
        (
            options.subject_to and any(fixed_rate),
            "A fixed rate cannot keep to constraints. Use bounds, or give no rate.",
        ),
        (
            verb != "fit" and "lm" in methods,
            "The method lm needs the residuals of a fit. Use newton.",
        ),
        (
            options.shared and not options.by,
            "shared ties parameters across groups. Name the groups' column with by.",
        ),
        (options.shared and options.subject_to, "subject_to cannot go with shared. Use bounds."),
        (
            options.shared and methods,
            "shared works with the default method only. Drop method and rate.",
        ),
        (
            options.by and (several or options.batch_size or options.callback),
            "by cannot go with several rates or methods, batch_size or callback. Drop one.",
        ),
        (
            options.profile
            and (options.shared or options.loss not in ("squares", "poisson", "logistic")),
            "profile needs the squares, poisson or logistic loss, and no shared parameters. Drop it.",
        ),
        (several and options.callback, "callback follows one run. Give one rate and one method."),
        (
            options.loss_scale and options.loss not in ("huber", "cauchy"),
            "loss_scale applies to the huber and cauchy losses only. Drop it.",
        ),
    ]
    for clash, message in clashes:
        if clash:
            raise InputError(message)


def _number(low: float, high: float = np.inf, closed: bool = False) -> Callable[[str, Any], float]:
    def check(name: str, value: Any) -> float:
        real = isinstance(value, Real) and not isinstance(value, bool)
        if not (real and (low < value or closed and value == low) and value < high):
            limit = (
                f"from {low:g} to below {high:g}"
                if closed
                else f"above {low:g}" + f" and below {high:g}" * (high < np.inf)
            )
            raise InputError(f"{name} is {value!r}. Give a number {limit}.")
        return float(value)

    return check


def _whole(least: int, most: int = 2**62) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        whole = isinstance(value, Integral) or isinstance(value, float) and value.is_integer()
        if not whole or isinstance(value, bool) or not least <= value <= most:
            raise InputError(
                f"{name} is {value!r}. Give a whole number from {least} to {most:.0e}.".replace(
                    "e+0", "e"
                ).replace("e+", "e")
            )
        return int(value)

    return check


def _choice(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise InputError(
                f"There is no {name} {value!r}.{did_you_mean(str(value), choices)} Choose {', '.join(choices)}."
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
            and getattr(value, "ndim", 1)
        )
        values = tuple(dict.fromkeys(each(name, item) for item in (value if many else [value])))
        if not values and not empty:
            raise InputError(f"{name} is empty. Give a value, or leave it out.")
        return values

    return check


def _name(option: str, value: Any) -> str:
    return str(_kind(str | sp.Symbol, "a name")(option, value))


def _numbers(label: str, value: Any, infinite: bool = False) -> Any:
    try:
        numbers = float(value) if isinstance(value, float | int) else np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.nan
    if (
        isinstance(value, str)
        or np.ndim(numbers) > 1
        or not (~np.isnan(numbers) if infinite else np.isfinite(numbers)).all()
    ):
        raise InputError(f"{label} is {value!r:.60}. Give a finite number.")
    return numbers if np.ndim(numbers) else float(numbers)


def _by_name(each: Callable[[str, Any], Any]) -> Callable[[str, Any], dict[str, Any]]:
    def check(option: str, value: Any) -> dict[str, Any]:
        pairs = _kind(Mapping, "a dict by name, such as {'x': ...}")(option, value).items()
        return {_name(option, name): each(f"{option} for {name}", item) for name, item in pairs}

    return check


def _range(label: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, Sequence | np.ndarray) or isinstance(value, str) or len(value) != 2:
        raise InputError(f"{label} is {value!r:.60}. Give (low, high), with None for an open end.")
    low, high = (
        _numbers(label, default if end is None else end, True)
        for end, default in zip(value, (-np.inf, np.inf), strict=True)
    )
    return low, high


def _x_sigma(name: str, value: Any) -> tuple[tuple[str | None, str], ...]:
    return (
        tuple(_by_name(_name)(name, value).items())
        if isinstance(value, Mapping)
        else ((None, _name(name, value)),)
    )


_formula = _kind(str | sp.Basic, "a formula")


def _derived(name: str, value: Any) -> tuple[Formula, ...]:
    if isinstance(value, Mapping):
        value = [f"`{key}` = {text}" for key, text in value.items()]
    return _several(_formula)(name, value)


_flag, _text = _kind(bool | np.bool_, "True or False"), _kind(str, "text")
_fraction = _number(0, 1, closed=True)
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "start": _by_name(_numbers),
    "fixed": _by_name(_numbers),
    "bounds": _by_name(_range),
    "subject_to": _several(_formula),
    "method": _several(_choice("auto", *METHODS), empty=False),
    "rate": _several(_number(0), empty=False),
    "update": _choice("simultaneous", "sequential"),
    "search": _choice("local", "global"),
    "max_steps": _whole(0, 10**12),
    "seed": _whole(0, 10**18),
    "batch_size": _whole(1, 10**12),
    "level": _number(0, 1),
    "memory": _whole(1, 1000),
    "callback": _kind(Callable, "a function that takes a step"),
    "sigma": lambda name, value: value if isinstance(value, str) else _numbers(name, value),
    "x_sigma": _x_sigma,
    "derived": _derived,
    "names": lambda name, value: tuple(
        _name(name, item) for item in _kind(list | tuple, "a list of names")(name, value)
    ),
    "dates": _choice("dmy", "mdy"),
    "decimal": _choice(".", ","),
    **dict.fromkeys(["shared", "wrt"], _several(_name)),
    **dict.fromkeys(["tol", "epsilon", "loss_scale"], _number(0)),
    **dict.fromkeys(["momentum", "decay", "beta1", "beta2"], _fraction),
    **dict.fromkeys(["progress", "scale_errors", "errors", "profile", "hessian"], _flag),
    **dict.fromkeys(["loss", "by", "sheet", "encoding", "scheduler"], _text),
}
