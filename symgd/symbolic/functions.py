"""The functions of the formula language. Adding one is adding a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from importlib import import_module
from typing import Any, Literal

import numpy as np
import sympy as sp
from sympy import Expr

from .algebra import add, divide, multiply, negative, power, subtract
from .tree import ONE, TWO, ZERO, Call, Plus, Power, Times

HALF = sp.S.Half
Widths = Callable[[Expr], Expr]  # how far around the zero of an expression to round a kink off


@dataclass(frozen=True)
class Function:
    numpy: str  # source, with {0}, {1}... for the arguments, in the names of `NAMESPACE`
    sympy: Callable[..., Expr]
    # The partial derivative for each argument, only for a function that SymPy does not have.
    partials: Callable[..., list[Expr]] | None = None
    arity: int | None = 1  # None for two or more
    # For a function with a kink or jump: a smooth one that tends to it as the width shrinks.
    smooth: Callable[..., Expr] | None = None
    aliases: tuple[str, ...] = ()
    c: str | None = None  # C source, where it differs from `numpy`
    # For one that can overflow or underflow: (m, e), such that its value is m*exp(e).
    split: Callable[[Expr], tuple[Expr, Expr]] | None = None
    convexity: Literal["convex", "concave"] | None = None
    increasing: bool = False  # in every argument
    edges: tuple[Expr, ...] = ()  # the arguments at which its domain ends
    periodic: bool = False
    infix: bool = False

    @property
    def repeats(self) -> bool:
        """Whether its source holds an argument twice, which should then be worked out once."""
        return max(self.numpy.count("{0}"), (self.c or "").count("{0}")) > 1


def _sqrt(u: Expr) -> Expr:
    return Call("sqrt", u)


def _smooth_abs(width: Widths, u: Expr) -> Expr:
    return _sqrt(Plus(Power(u, TWO), Power(width(u), TWO)))


def _smooth_tip(width: Widths, u: Expr) -> Expr:
    """Lifts the tip of a cone such as sqrt(x^2 + y^2), and next to nothing away from it."""
    return _sqrt(Plus(u, divide(power(width(u), 2), Plus(width(u), multiply(HALF, u)))))


def _smooth_max(width: Widths, *args: Expr) -> Expr:
    if len(args) == 1:
        return args[0]
    sides = args[: len(args) // 2], args[len(args) // 2 :]
    a, b = (_smooth_max(width, *side) for side in sides)
    gap = width(subtract(*(Call("max", *side) if side[1:] else side[0] for side in sides)))
    return multiply(HALF, Plus(a, b, _smooth_abs(lambda _: gap, subtract(a, b))))


def _smooth_step(width: Widths, u: Expr) -> Expr:
    """A cubic from 0 to 1 across the width, and exactly 0 or 1 outside it."""
    t = divide(u, width(u))
    cubic = add(HALF, multiply(sp.Rational(3, 4), t), multiply(sp.Rational(-1, 4), power(t, 3)))
    return Call("where", Call("<", Call("abs", u), width(u)), cubic, Call("step", u))


def _smooth_where(width: Widths, condition: Expr, yes: Expr, no: Expr) -> Expr:
    if condition.name == "and":
        first, second = condition.args
        return _smooth_where(width, first, _smooth_where(width, second, yes, no), no)
    sharp = Call("where", condition, yes, no)
    if condition.name in ("=", "!="):
        return sharp
    u = subtract(*(condition.args if ">" in condition.name else condition.args[::-1]))
    blend = add(no, multiply(_smooth_step(width, u), subtract(yes, no)))
    return Call("where", Call("<", Call("abs", u), width(u)), blend, sharp)


def _split_erfc(u: Expr) -> tuple[Expr, Expr]:
    """From 20 on, by its asymptotic series (Abramowitz and Stegun, 7.1.23)."""
    series = ONE
    for odd in range(15, 0, -2):
        series = Plus(ONE, Times(sp.Rational(-odd, 2), Power(u, -TWO), series))
    far = Call(">", u, sp.Integer(20))
    mantissa = Call("where", far, divide(series, Times(u, _sqrt(sp.pi))), Call("erfc", u))
    return mantissa, Call("where", far, negative(Power(u, TWO)), ZERO)


def _split_hyperbolic(name: str) -> Callable[[Expr], tuple[Expr, Expr]]:
    def split(u: Expr) -> tuple[Expr, Expr]:
        near = Call("max", sp.Integer(-20), Call("min", u, sp.Integer(20)))
        return Call(name, near), Call("abs", Plus(u, negative(near)))

    return split


def _trigonometric() -> dict[str, Function]:
    table = {}
    for name, reciprocal in [("sin", "csc"), ("cos", "sec"), ("tan", "cot")]:
        for h in ("", "h"):
            for f, value, inverse in [
                (name + h, f"{name}{h}({{0}})", f"a{name}{h}({{0}})"),
                (reciprocal + h, f"(1/{name}{h}({{0}}))", f"a{name}{h}(1/{{0}})"),
            ]:
                table[f] = Function(value, getattr(sp, f), periodic=not h)
                table["a" + f] = Function(inverse, getattr(sp, "a" + f), aliases=("arc" + f,))
    for name in ("asin", "acos", "asec", "acsc", "acosh"):
        table[name] = replace(table[name], edges=(ONE, -ONE))
    table["sinh"] = replace(table["sinh"], split=_split_hyperbolic("sinh"))
    table["cosh"] = replace(table["cosh"], split=_split_hyperbolic("cosh"), convexity="convex")
    return table


def _comparison(python: str, relation: Callable[..., Expr]) -> Function:
    source = f"({{0}} {python} {{1}})"
    return Function(source, relation, arity=2, infix=True)


def _logarithm(base: int) -> Function:
    return Function(
        f"log{base}({{0}})",
        lambda u: sp.log(u) / sp.log(base),
        edges=(ZERO,),
        convexity="concave",
        increasing=True,
    )


FUNCTIONS: dict[str, Function] = {
    "exp": Function(
        "exp({0})", sp.exp, split=lambda u: (ONE, u), convexity="convex", increasing=True
    ),
    "log": Function(
        "log({0})", sp.log, aliases=("ln",), edges=(ZERO,), convexity="concave", increasing=True
    ),
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "sqrt": Function(
        "sqrt({0})",
        sp.sqrt,
        edges=(ZERO,),
        convexity="concave",
        increasing=True,
        smooth=_smooth_tip,
    ),
    "cbrt": Function(
        "cbrt({0})",
        lambda u: sp.sign(u) * sp.cbrt(sp.Abs(u)),
        lambda u: [multiply(sp.Rational(1, 3), power(Call("cbrt", u), -2))],
    ),
    **_trigonometric(),
    "atan2": Function("atan2({0}, {1})", sp.atan2, arity=2, aliases=("arctan2",)),
    # At a kink the slope is the mean of the two sides: sign(0) = 0 and step(0) = 1/2.
    "abs": Function("abs({0})", sp.Abs, smooth=_smooth_abs, convexity="convex", c="fabs({0})"),
    "sign": Function(
        "sign({0})",
        sp.sign,
        smooth=lambda width, u: subtract(multiply(TWO, _smooth_step(width, u)), ONE),
        c="(isnan({0}) ? NAN : (double)(({0} > 0) - ({0} < 0)))",
    ),
    "step": Function(
        "(0.5 + 0.5*sign({0}))",
        sp.Heaviside,
        smooth=_smooth_step,
        aliases=("heaviside",),
        c="(isnan({0}) ? NAN : 0.5 + 0.5*(({0} > 0) - ({0} < 0)))",
    ),
    "max": Function(
        "maximum({0}, {1})",
        sp.Max,
        convexity="convex",
        increasing=True,
        arity=None,
        smooth=_smooth_max,
        c="nan_max({0}, {1})",
    ),
    "min": Function(
        "minimum({0}, {1})",
        sp.Min,
        convexity="concave",
        increasing=True,
        arity=None,
        smooth=lambda width, *args: negative(_smooth_max(width, *map(negative, args))),
        c="nan_min({0}, {1})",
    ),
    # Its derivative chooses between the branches' derivatives; see `calculus.rule`.
    "where": Function(
        "where({0}, {1}, {2})",
        lambda condition, yes, no: sp.Piecewise((yes, condition), (no, True)),
        arity=3,
        smooth=_smooth_where,
        c="({0} ? {1} : {2})",
    ),
    "erf": Function("erf({0})", sp.erf),
    "erfc": Function("erfc({0})", sp.erfc, split=_split_erfc),
    "gamma": Function(
        "gamma({0})",
        sp.gamma,
        c="tgamma({0})",
        split=lambda u: (Call("sign", Call("gamma", u)), Call("loggamma", u)),
    ),
    "loggamma": Function("gammaln({0})", sp.loggamma, aliases=("lgamma",), c="lgamma({0})"),
    "polygamma": Function(
        "polygamma({0}, {1})",
        sp.polygamma,
        arity=2,
    ),
    "sigmoid": Function(
        "(1/(1 + exp(-{0})))",
        lambda u: 1 / (1 + sp.exp(-u, evaluate=False)),
        # Not s*(1 - s), which loses every digit once s rounds to 1.
        lambda u: [multiply(Call("sigmoid", u), Call("sigmoid", negative(u)))],
    ),
    "softplus": Function(
        "logaddexp(0, {0})",
        lambda u: sp.log(1 + sp.exp(u, evaluate=False)),
        lambda u: [Call("sigmoid", u)],
        c="(fmax({0}, 0) + log1p(exp(-fabs({0}))))",
        convexity="convex",
        increasing=True,
    ),
    "dot": Function("({0} @ {1})", sp.Function("dot"), lambda a, b: [b, a], arity=2),
    "<": _comparison("<", sp.Lt),
    "<=": _comparison("<=", sp.Le),
    ">": _comparison(">", sp.Gt),
    ">=": _comparison(">=", sp.Ge),
    "=": _comparison("==", sp.Eq),
    "!=": _comparison("!=", sp.Ne),
    "and": _comparison("&", sp.And),  # joins the links of a chain, `0 < x < 1`
}

# Forms that only compiled code holds.
INTERNAL: dict[str, Function] = {
    "mean": Function("mean({0})", sp.Id),
    "or_zero": Function("where({0} != {0}, 0.0, {0})", sp.Id, c="(isnan({0}) ? 0.0 : {0})"),
    "unless_huge": Function("({0} + 0*({1}*1e160))", sp.Id, arity=2),
    "xlogy": Function(
        "where(({0} == 0) & ({1} == 0), 0.0, {0}*log({1}))",
        lambda x, y: x * sp.log(y),
        arity=2,
        c="({0} == 0 && {1} == 0 ? 0.0 : {0}*log({1}))",
    ),
}


def is_comparison(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.name in FUNCTIONS and FUNCTIONS[expr.name].infix


SPELLINGS = {
    spelling: name
    for name, function in FUNCTIONS.items()
    if not function.infix
    for spelling in (name, *function.aliases)
}

SPECIAL = ("erf", "erfc", "gamma", "gammaln", "polygamma")  # these come from scipy.special


def _special(name: str) -> Callable[..., Any]:
    """SciPy is imported on first use, and has no extended precision."""

    def call(*args: Any) -> Any:
        plain = [np.asarray(arg, float) for arg in args]
        return getattr(import_module("scipy.special"), name)(*plain)

    return call


def _polygamma(order: float, x: Any) -> Any:
    """SciPy takes time in proportion to a negative x, so far below zero this is left undefined."""
    return _special("polygamma")(order, np.where((x < -1e3) & (order > 0), np.nan, x))


NAMESPACE: dict[str, Any] = {**vars(np), **{name: _special(name) for name in SPECIAL}}
NAMESPACE["polygamma"] = _polygamma


def source(template: str, name: str, args: list[str]) -> str:
    """Fill a source template in; one for two arguments is folded over more."""
    if name in FUNCTIONS and FUNCTIONS[name].arity is None:
        return reduce(template.format, args)
    return template.format(*args)
