"""The options of the verbs, checked. One that cannot apply is an error, and never ignored."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

from ..data import Reading
from ..data.labelled import Labels, labels_within
from ..errors import InputError, did_you_mean
from ..language.parsing import Formula
from ..language.specifying import Fixed
from ..language.weighing import Weighing
from ..solve.methods import METHODS
from ..solve.methods.fixed_rate import FixedRate, Rate
from .checks import CHECKS, RANDOM, UNNAMED

Values = Mapping[Any, Any]  # by name or by SymPy symbol
Start = Values | float | Sequence[float] | Literal["random"]
Sigma = str | float | Sequence[float]
Ends = tuple[float | None, float | None]
ALIASES = {"lr": "rate", "iterations": "max_steps"}


class ReadingKeywords(TypedDict, total=False):
    names: Sequence[str] | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    encoding: str | None


class RunKeywords(ReadingKeywords, total=False):
    """The keywords of `minimize`, `maximize` and `fit` that leave the type of the result alone."""

    bounds: Mapping[Any, tuple[Any, Any]] | tuple[Any, Any] | None
    subject_to: Formula | Sequence[Formula] | None
    fixed: Values | None
    update: Literal["simultaneous", "sequential"] | None
    line_search: Literal["backtracking", "exact"] | None
    tol: float | None
    max_steps: int | None
    iterations: int | None
    lr: float | str | None
    search: Literal["local", "global"] | None
    prove: bool | None
    seed: int | None
    callback: Callable[[Any], object] | None
    progress: bool | None
    momentum: float | None
    decay: float | None
    beta1: float | None
    beta2: float | None
    epsilon: float | None
    memory: int | None


class Keywords(RunKeywords, total=False):
    method: str | Sequence[str] | None
    rate: float | str | Sequence[float | str] | None


class ModelKeywords(ReadingKeywords, total=False):
    """How a model meets its data, in `fit` and `derive`."""

    sigma: Sigma | Mapping[str, Sigma] | None
    x_sigma: str | Mapping[str, str] | None
    loss: str | None
    support: Ends | Mapping[str, Ends] | None
    censored: str | Mapping[str, str] | None
    loss_scale: float | None


class DeriveKeywords(ModelKeywords, total=False):
    wrt: str | Sequence[str] | None
    hessian: bool | None
    at: Values | float | str | None
    fixed: Values | None
    subject_to: Formula | Sequence[Formula] | None


class CriticalKeywords(TypedDict, total=False):
    wrt: str | Sequence[str] | None
    bounds: Mapping[Any, tuple[Any, Any]] | tuple[Any, Any] | None
    subject_to: Formula | Sequence[Formula] | None
    fixed: Values | None


class FitRunKeywords(RunKeywords, ModelKeywords, total=False):
    scale_errors: bool | None
    errors: bool | None
    level: float | None
    profile: bool | None
    shared: str | Sequence[str] | None
    derived: Formula | Sequence[Formula] | Mapping[str, str] | None
    batch_size: int | None
    scheduler: str | None


class FitKeywords(Keywords, FitRunKeywords, total=False):
    by: str | None


@dataclass(frozen=True)
class Options:
    start: dict[str, Any] = field(default_factory=dict)
    random_start: bool = False  # `start` is filled in once the parameters are known
    bounds: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # the arrays of a function
    labels: tuple[tuple[str, Labels], ...] = ()  # that a start, bound or fixed value came with
    subject_to: tuple[Formula, ...] = ()
    method: tuple[str, ...] = ("auto",)
    rate: tuple[Rate, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # of the method, such as its momentum
    update: str = "simultaneous"
    tol: float | None = None
    max_steps: int | None = None
    search: Literal["local", "global"] | None = None
    prove: bool | None = None
    seed: int = 0
    callback: Callable[[Any], object] | None = None
    progress: bool = False
    sigma: tuple[tuple[str | None, Any], ...] = ()
    x_sigma: tuple[tuple[str | None, str], ...] = ()
    scale_errors: bool | None = None
    errors: bool | None = None
    level: float = 0.95
    profile: bool = False
    loss: str = "squares"
    loss_scale: float | None = None
    support: tuple[tuple[str | None, tuple[float, float]], ...] = ()
    censored: tuple[tuple[str | None, str], ...] = ()
    by: str | None = None
    shared: tuple[str, ...] = ()
    derived: tuple[Formula, ...] = ()
    batch_size: int | None = None
    reading: Reading = field(default_factory=Reading)
    inputs: tuple[Path, ...] = ()  # the files that the data come from
    wrt: tuple[str, ...] = ()
    hessian: bool = False
    at: dict[str, Any] = field(default_factory=dict)  # as given, to be read exactly

    @property
    def declared(self) -> frozenset[str]:
        """The names that the user has made parameters by giving them a start, bound or value."""
        return frozenset([*self.start, *self.bounds, *self.fixed]) - {UNNAMED}

    @property
    def whole_values(self) -> Fixed:
        """The fixed names, with the values that could count the factors of a product."""
        return tuple(
            (name, int(value) if isinstance(value, float) and value.is_integer() else None)
            for name, value in self.fixed.items()
        )

    @property
    def starts_and_bounds(self) -> list[tuple[str, str, Any]]:
        """Each with its option and its variable. Until the data are read, one may be a name."""
        return [
            *(("start", name, value) for name, value in self.start.items()),
            *(("bounds", name, end) for name, ends in self.bounds.items() for end in ends),
        ]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the arrays that are given as a start, a bound, a fixed value or data."""
        values = [(name, value) for _, name, value in self.starts_and_bounds if name != UNNAMED]
        values += [*self.fixed.items(), *self.data.items()]
        return {name: value.shape for name, value in values if not isinstance(value, float)}

    @property
    def weighing(self) -> Weighing:
        return Weighing(self.loss, self.sigma, self.x_sigma, self.support, self.censored)

    @property
    def has_schedule(self) -> bool:
        return any(map(callable, self.rate))

    def is_fixed_rate(self, name: str) -> bool:
        """Beside other methods that take it, a rate is no step length for Newton's method."""
        if name == "auto":
            return False
        entries = (METHODS[other] for other in self.method if other != "auto")
        is_for_others = METHODS[name].at_rate is not FixedRate and any(
            entry.rule and entry.at_rate is FixedRate for entry in entries
        )
        return METHODS[name].is_fixed_rate(bool(self.rate) and not is_for_others)

    def naming(self, parameters: Sequence[str]) -> Options:
        """A start with no name is that of the only parameter, and bounds with none are for all."""
        if UNNAMED not in (*self.start, *self.bounds):
            return self
        if UNNAMED in self.start and (parameters[1:] or len(self.start) > 1):
            example = ",".join(f"{name}=1" for name in parameters[:3])
            raise InputError(f"start does not say which variable it is for. Write {example}.")
        start, bounds = dict(self.start), dict(self.bounds)
        if UNNAMED in start:
            start = {parameters[0]: start[UNNAMED]}
        if UNNAMED in bounds:
            bounds = dict.fromkeys(parameters, bounds.pop(UNNAMED)) | bounds
        return replace(self, start=start, bounds=bounds)

    def without(self, names: Sequence[str]) -> Options:
        """Less all that they say of these parameters."""
        start, bounds = (
            {name: value for name, value in given.items() if name not in names}
            for given in (self.start, self.bounds)
        )
        shared = tuple(name for name in self.shared if name not in names)
        return replace(self, start=start, bounds=bounds, shared=shared) if names else self


_SETTINGS = {name for method in METHODS.values() for name in method.options()} - {"rate"}
_READING = {field.name for field in fields(Reading)}


def read_options(
    verb: str, known: Iterable[str], given: Mapping[str, Any], has_arrays: bool = False
) -> Options:
    """With arrays among the data, a start or a bound may name one."""
    checked: dict[str, Any] = {}
    for name, value in given.items():
        if name not in known and name != "start":
            hint = (
                " It belongs to fit."
                if name in FitKeywords.__annotations__ and verb not in ("derive", "critical")
                else did_you_mean(name.removeprefix("learning_"), known)
            )
            raise InputError(f"{verb} has no option {name}.{hint}")
        if name == "start" and isinstance(value, str) and value == RANDOM:
            checked["random_start"] = True
        elif value is not None:
            option = ALIASES.get(name, name)
            if option != name and given.get(option) is not None:
                raise InputError(f"{name} is another word for {option}. Keep one.")
            checked[option] = CHECKS[option](name, value)
    settings = {name: checked.pop(name) for name in _SETTINGS & checked.keys()}
    reading = Reading(**{name: checked.pop(name) for name in _READING & checked.keys()})
    # A setting implies the first method that has it, as a rate implies gd.
    implied = {*settings, *checked.keys() & {"rate"}}
    owners = (
        name for name, method in METHODS.items() if implied and implied <= {*method.options()}
    )
    checked.setdefault("method", (next(owners, "auto"),))
    labels = tuple(
        (option, found)
        for option in ("start", "bounds", "fixed")
        for found in labels_within(given.get(option))
    )
    options = Options(**checked, settings=settings, reading=reading, labels=labels)
    for option, name, value in () if has_arrays else options.starts_and_bounds:
        if isinstance(value, str):
            raise InputError(
                f"{option}{f' for {name}' * bool(name)} is {value!r:.60}. Give a finite number."
            )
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
    fixed_rate = [*map(options.is_fixed_rate, options.method)]
    searching = [
        name
        for name, method in methods.items()
        if "line_search" in method.settings and not options.is_fixed_rate(name)
    ]
    for name, used in (
        ("update", options.update == "sequential"),
        ("batch_size", options.batch_size),
    ):
        if used and not all(fixed_rate):
            raise InputError(
                f"{name} needs a method with a fixed rate, which {chosen} does not have. "
                f"Give a rate, or drop {name}."
            )
        if used and "newton" in methods:
            raise InputError(f"{name} does not apply to the method newton. Drop it, or use gd.")
    several = len(options.method) > 1 or len(options.rate) > 1
    clashes = [
        (
            "line_search" in options.settings and not searching,
            "A line search chooses the length of each step, so it takes no rate. Drop one.",
        ),
        (
            options.subject_to and ("cg" in methods or "line_search" in options.settings),
            "cg and line_search cannot keep to constraints. Use bounds, or the default method.",
        ),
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
            "profile needs the squares, poisson or logistic loss or a distribution, and no shared "
            "parameters. Drop it.",
        ),
        (options.by and options.prove, "prove works on one fit at a time. Drop it, or by."),
        (several and options.callback, "callback follows one run. Give one rate and one method."),
        (
            options.loss_scale and options.loss not in ("huber", "cauchy"),
            "loss_scale applies to the huber and cauchy losses only. Drop it.",
        ),
    ]
    for clash, message in clashes:
        if clash:
            raise InputError(message)
