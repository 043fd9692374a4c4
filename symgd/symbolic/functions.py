"""The functions of the formula language. Adding one is adding a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np
import sympy as sp
from sympy import Expr

from . import enclosures, special_enclosures
from .algebra import add, divide, multiply, negative, power, subtract
from .enclosures import Enclosure, even, monotone, written_as
from .kinks import (
    nearest_whole,
    smooth_abs,
    smooth_floor,
    smooth_max,
    smooth_step,
    smooth_tip,
    smooth_where,
)
from .tree import HALF, MINUS_ONE, ONE, TWO, ZERO, Call, Plus, Power, Times
from .voigt import Voigt, VoigtDerivative, voigt_partials

_ROOT_PI = Call("sqrt", sp.pi)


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
    c: str | None = None  # C source, where it differs from `numpy`; empty if C has none
    orders: int = 0  # how many of its first arguments have no derivative
    widths: tuple[int, ...] = ()  # the arguments that are in the units of the first
    # For one whose derivatives would lose their digits: an equal form to differentiate instead.
    accurate: Callable[..., Expr] | None = None
    # For one that can overflow or underflow: (m, e), such that its value is m*exp(e).
    split: Callable[..., tuple[Expr, Expr]] | None = None
    convexity: Literal["convex", "concave"] | None = None
    increasing: bool = False  # in every argument
    edges: tuple[Expr, ...] = ()  # the arguments at which its domain ends
    jump: Callable[..., Expr] | None = None  # the nearest first argument at which its value jumps
    interval: Enclosure = enclosures.UNKNOWN
    periodic: bool = False
    oscillates: bool = False  # as a periodic one does, though it fades
    infix: bool = False
    expense: float = 1  # about how many times as long as an elementary function it takes

    @property
    def repeats(self) -> bool:
        """Whether its source holds an argument twice, which should then be worked out once."""
        return max(self.numpy.count("{0}"), (self.c or "").count("{0}")) > 1


def _far_erfcx(u: Expr) -> tuple[Expr, Expr]:
    """Where the asymptotic series of erfcx has every digit, and that series (DLMF 7.12.1)."""
    series = ONE
    for odd in range(15, 0, -2):
        series = Plus(ONE, Times(sp.Rational(-odd, 2), Power(u, -TWO), series))
    return Call(">", u, sp.Integer(20)), divide(series, Times(u, _ROOT_PI))


def _normal_hazard(u: Expr) -> Expr:
    exponent = subtract(negative(multiply(HALF, Power(u, TWO))), Call("normal tail", u))
    return divide(Call("exp", exponent), Call("sqrt", multiply(TWO, sp.pi)))


def _split_erfc(u: Expr) -> tuple[Expr, Expr]:
    far, scaled = _far_erfcx(u)
    mantissa = Call("where", far, scaled, Call("erfc", u))
    return mantissa, Call("where", far, negative(Power(u, TWO)), ZERO)


def _split_expm1(u: Expr) -> tuple[Expr, Expr]:
    near = Call("min", u, sp.Integer(40))
    return Call("expm1", near), Plus(u, negative(near))


def _split_gamma(u: Expr) -> tuple[Expr, Expr]:
    return Call("sign", Call("gamma", u)), Call("loggamma", u)


def _accurate_sinc(u: Expr) -> Expr:
    series = ONE
    for n in range(16, 0, -2):
        series = Plus(ONE, Times(sp.Rational(-1, n * (n + 1)), Power(u, TWO), series))
    return Call("where", Call("<", Call("abs", u), HALF), series, divide(Call("sin", u), u))


def _real_powers() -> dict[str, Function]:
    """u^(p/q) for an odd q, which is real below zero: even in u if p is even, and else odd."""

    def partials(own: str, other: str) -> Callable[[Expr, Expr], list[Expr]]:
        return lambda u, r: [
            multiply(r, Call(other, u, subtract(r, ONE))),
            multiply(Call(own, u, r), Call("log", Call("abs", u))),
        ]

    return {
        "even power": Function(
            "(abs({0})**{1})",
            lambda u, r: sp.Abs(u) ** r,
            partials("even power", "odd power"),
            arity=2,
            smooth=lambda width, u, r: Power(smooth_abs(width, u), r),
            c="pow(fabs({0}), {1})",
            interval=enclosures.EVEN_POWER,
        ),
        "odd power": Function(
            "copysign(abs({0})**{1}, {0})",
            lambda u, r: sp.sign(u) * sp.Abs(u) ** r,
            partials("odd power", "even power"),
            arity=2,
            c="copysign(pow(fabs({0}), {1}), {0})",
            interval=enclosures.ODD_POWER,
        ),
    }


def _over_squares_partials(u: Expr, v: Expr) -> list[Expr]:
    """The parts of -1/z², which is in range wherever the derivative is."""
    own, other = Call("over squares", u, v), Call("over squares", v, u)
    return [subtract(power(other, 2), power(own, 2)), multiply(-TWO, own, other)]


def _split_hyperbolic(name: str) -> Callable[[Expr], tuple[Expr, Expr]]:
    def split(u: Expr) -> tuple[Expr, Expr]:
        near = Call("max", sp.Integer(-20), Call("min", u, sp.Integer(20)))
        return Call(name, near), Call("abs", Plus(u, negative(near)))

    return split


def _one_over(name: str) -> Enclosure:
    return written_as(lambda u: Power(Call(name, u), MINUS_ONE))


def _of_one_over(name: str) -> Enclosure:
    return written_as(lambda u: Call(name, Power(u, MINUS_ONE)))


_TRIGONOMETRIC = {
    "sin": enclosures.SIN,
    "cos": enclosures.COS,
    "tan": enclosures.TAN,
    "csc": _one_over("sin"),
    "sec": _one_over("cos"),
    "cot": written_as(lambda u: divide(Call("cos", u), Call("sin", u))),
    "asin": monotone(np.asin, on=(-1, 1)),
    "acos": monotone(np.acos, on=(-1, 1)),
    "atan": monotone(np.atan),
    "acsc": _of_one_over("asin"),
    "asec": _of_one_over("acos"),
    "acot": enclosures.ACOT,
    "sinh": monotone(np.sinh),
    "cosh": even(monotone(np.cosh, onto=(1, np.inf))),
    "tanh": monotone(np.tanh, onto=(-1, 1)),
    "csch": _one_over("sinh"),
    "sech": _one_over("cosh"),
    "coth": _one_over("tanh"),
    "asinh": monotone(np.asinh),
    "acosh": monotone(np.acosh, on=(1, np.inf)),
    "atanh": monotone(np.atanh, on=(-1, 1)),
    "acsch": _of_one_over("asinh"),
    "asech": _of_one_over("acosh"),
    "acoth": _of_one_over("atanh"),
}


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
    return {name: replace(row, interval=_TRIGONOMETRIC[name]) for name, row in table.items()}


def _comparison(python: str, relation: Callable[..., Expr], interval: Enclosure) -> Function:
    source = f"({{0}} {python} {{1}})"
    return Function(source, relation, arity=2, infix=True, interval=interval)


def _logarithm(base: int) -> Function:
    return Function(
        f"log{base}({{0}})",
        lambda u: sp.log(u) / sp.log(base),
        interval=written_as(lambda u: divide(Call("log", u), Call("log", sp.Integer(base)))),
        edges=(ZERO,),
        convexity="concave",
        increasing=True,
    )


FUNCTIONS: dict[str, Function] = {
    "exp": Function(
        "exp({0})",
        sp.exp,
        interval=enclosures.EXP,
        split=lambda u: (ONE, u),
        convexity="convex",
        increasing=True,
    ),
    "log": Function(
        "log({0})",
        sp.log,
        interval=enclosures.LOG,
        aliases=("ln",),
        edges=(ZERO,),
        convexity="concave",
        increasing=True,
    ),
    "expm1": Function(
        "expm1({0})",
        lambda u: sp.exp(u, evaluate=False) - 1,
        interval=monotone(np.expm1, onto=(-1, np.inf)),
        split=_split_expm1,
        convexity="convex",
        increasing=True,
    ),
    "log1p": Function(
        "log1p({0})",
        lambda u: sp.log(1 + u),
        interval=monotone(np.log1p, on=(-1, np.inf)),
        edges=(MINUS_ONE,),
        convexity="concave",
        increasing=True,
    ),
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "sqrt": Function(
        "sqrt({0})",
        sp.sqrt,
        interval=written_as(lambda u: Power(u, HALF)),
        edges=(ZERO,),
        convexity="concave",
        increasing=True,
        smooth=smooth_tip,
    ),
    "cbrt": Function(
        "cbrt({0})",
        lambda u: sp.sign(u) * sp.cbrt(sp.Abs(u)),
        lambda u: [multiply(sp.Rational(1, 3), power(Call("cbrt", u), -2))],
        interval=monotone(np.cbrt),
    ),
    **_real_powers(),
    **_trigonometric(),
    "sinc": Function(
        "sinc({0}/3.141592653589793)",
        sp.sinc,
        lambda u: [divide(subtract(Call("cos", u), Call("sinc", u)), u)],
        interval=special_enclosures.SINC,
        accurate=_accurate_sinc,
        oscillates=True,
        c="({0} == 0 ? 1.0 : sin({0})/{0})",
    ),
    "atan2": Function(
        "atan2({0}, {1})", sp.atan2, arity=2, aliases=("arctan2",), interval=enclosures.ATAN2
    ),
    # At a kink the slope is the mean of the two sides: sign(0) = 0 and step(0) = 1/2.
    "abs": Function(
        "abs({0})",
        sp.Abs,
        interval=enclosures.ABS,
        smooth=smooth_abs,
        convexity="convex",
        c="fabs({0})",
    ),
    "sign": Function(
        "sign({0})",
        sp.sign,
        interval=enclosures.SIGN,
        smooth=lambda width, u: subtract(multiply(TWO, smooth_step(width, u)), ONE),
        jump=lambda u: ZERO,
        c="(isnan({0}) ? NAN : (double)(({0} > 0) - ({0} < 0)))",
    ),
    "step": Function(
        "(0.5 + 0.5*sign({0}))",
        sp.Heaviside,
        interval=enclosures.STEP,
        smooth=smooth_step,
        jump=lambda u: ZERO,
        aliases=("heaviside",),
        c="(isnan({0}) ? NAN : 0.5 + 0.5*(({0} > 0) - ({0} < 0)))",
    ),
    "relu": Function(
        "maximum({0}, 0.0)",
        lambda u: sp.Max(u, 0),
        interval=written_as(lambda u: Call("max", u, ZERO)),
        smooth=lambda width, u: smooth_max(width, u, ZERO),
        convexity="convex",
        increasing=True,
        c="nan_max({0}, 0.0)",
    ),
    "floor": Function(
        "floor({0})",
        sp.floor,
        lambda u: [ZERO],
        interval=enclosures.FLOOR,
        smooth=smooth_floor,
        jump=nearest_whole,
    ),
    "ceil": Function(
        "ceil({0})",
        sp.ceiling,
        lambda u: [ZERO],
        smooth=lambda width, u: negative(smooth_floor(width, negative(u))),
        jump=nearest_whole,
        interval=enclosures.CEIL,
        aliases=("ceiling",),
    ),
    "mod": Function(
        "mod({0}, {1})",
        sp.Mod,
        lambda a, b: [ONE, negative(Call("floor", divide(a, b)))],
        arity=2,
        smooth=lambda width, a, b: subtract(a, multiply(b, smooth_floor(width, divide(a, b)))),
        jump=lambda a, b: multiply(b, nearest_whole(divide(a, b))),
        interval=enclosures.MOD,
        c="({0} - {1}*floor({0}/{1}))",
    ),
    "max": Function(
        "maximum({0}, {1})",
        sp.Max,
        interval=enclosures.MAX,
        convexity="convex",
        increasing=True,
        arity=None,
        smooth=smooth_max,
        c="nan_max({0}, {1})",
    ),
    "min": Function(
        "minimum({0}, {1})",
        sp.Min,
        interval=enclosures.MIN,
        convexity="concave",
        increasing=True,
        arity=None,
        smooth=lambda width, *args: negative(smooth_max(width, *map(negative, args))),
        c="nan_min({0}, {1})",
    ),
    # Its derivative chooses between the branches' derivatives; see `calculus.rule`.
    "where": Function(
        "where({0}, {1}, {2})",
        lambda condition, yes, no: sp.Piecewise((yes, condition), (no, True)),
        arity=3,
        smooth=smooth_where,
        interval=enclosures.WHERE,
        c="({0} ? {1} : {2})",
    ),
    "erf": Function("erf({0})", sp.erf, interval=special_enclosures.ERF),
    "erfc": Function(
        "erfc({0})",
        sp.erfc,
        split=_split_erfc,
        interval=special_enclosures.ERFC,
    ),
    "erfcx": Function(
        "erfcx({0})",
        lambda u: sp.exp(u**2, evaluate=False) * sp.erfc(u),
        lambda u: [subtract(multiply(TWO, u, Call("erfcx", u)), divide(TWO, _ROOT_PI))],
        accurate=lambda u: Call("where", *_far_erfcx(u), Call("erfcx", u)),
        interval=special_enclosures.ERFCX,
        c="(exp({0}*{0})*erfc({0}))",
    ),
    "gamma": Function(
        "gamma({0})",
        sp.gamma,
        c="tgamma({0})",
        split=_split_gamma,
        interval=special_enclosures.GAMMA,
    ),
    "factorial": Function(
        "gamma({0} + 1)",
        sp.factorial,
        interval=written_as(lambda u: Call("gamma", Plus(u, ONE))),
        c="tgamma({0} + 1)",
        split=lambda u: _split_gamma(Plus(u, ONE)),
    ),
    "loggamma": Function(
        "gammaln({0})",
        sp.loggamma,
        aliases=("lgamma", "gammaln"),
        c="lgamma({0})",
        interval=special_enclosures.LOGGAMMA,
    ),
    "polygamma": Function(
        "polygamma({0}, {1})",
        sp.polygamma,
        arity=2,
        orders=1,
        interval=special_enclosures.POLYGAMMA,
    ),
    "lambertw": Function(
        "real_lambertw({0})",
        sp.LambertW,
        # SymPy's W/(u*(1 + W)) is 0/0 at 0.
        lambda u: [
            divide(Call("exp", negative(Call("lambertw", u))), add(ONE, Call("lambertw", u)))
        ],
        interval=special_enclosures.LAMBERTW,
        edges=(negative(Call("exp", MINUS_ONE)),),
        convexity="concave",
        increasing=True,
    ),
    "besselj": Function(
        "jv({0}, {1})",
        sp.besselj,
        arity=2,
        orders=1,
        oscillates=True,
        expense=16,
        c="",
        interval=special_enclosures.BESSELJ,
    ),
    "besseli": Function(
        "iv({0}, {1})",
        sp.besseli,
        arity=2,
        orders=1,
        interval=special_enclosures.BESSELI,
        split=lambda n, u: (Call("scaled besseli", n, u), Call("abs", u)),
        c="",
    ),
    "voigt": Function(
        "voigt_profile({0}, abs({1}), {2})",
        Voigt,
        lambda *args: voigt_partials(ZERO, ZERO, *args),
        arity=3,
        widths=(1, 2),
        expense=64,
        aliases=("voigt_profile",),
        c="",
    ),
    "voigt_derivative": Function(
        "voigt_derivative({0}, {1}, {2}, {3}, {4})",
        VoigtDerivative,
        lambda *args: [ZERO, ZERO, *voigt_partials(*args)],
        arity=5,
        orders=2,
        c="",
    ),
    "sigmoid": Function(
        "(1/(1 + exp(-{0})))",
        lambda u: 1 / (1 + sp.exp(-u, evaluate=False)),
        # Not s*(1 - s), which loses every digit once s rounds to 1.
        lambda u: [multiply(Call("sigmoid", u), Call("sigmoid", negative(u)))],
        interval=monotone(lambda u: 1 / (1 + np.exp(-u)), onto=(0, 1)),
    ),
    "softplus": Function(
        "logaddexp(0, {0})",
        lambda u: sp.log(1 + sp.exp(u, evaluate=False)),
        lambda u: [Call("sigmoid", u)],
        interval=monotone(lambda u: np.logaddexp(0, u), onto=(0, np.inf)),
        c="(fmax({0}, 0) + log1p(exp(-fabs({0}))))",
        convexity="convex",
        increasing=True,
    ),
    # u/(u² + v²), the real part of 1/(u + iv), with no square to overflow (Smith, 1962).
    "over squares": Function(
        "divide(1.0, {0} + {1}*divide({1}, {0}))",
        lambda u, v: u / (u**2 + v**2),
        _over_squares_partials,
        arity=2,
        interval=written_as(lambda u, v: divide(u, Plus(Power(u, TWO), Power(v, TWO)))),
        c="(1/({0} + {1}*({1}/(double){0})))",
    ),
    # Only reports hold these, which `complex` lowers before anything is compiled.
    "re": Function("real({0})", sp.re),
    "im": Function("imag({0})", sp.im),
    "arg": Function("angle({0})", sp.arg),
    "conj": Function("conj({0})", sp.conjugate),
    "modulus": Function("abs({0})", lambda z: sp.Abs(z, evaluate=False)),
    # The next four cannot be typed. This is its second argument, unless the first is negative.
    "unless negative": Function(
        "where({0} < 0, nan, {1})",
        lambda u, value: value,
        lambda u, value: [ZERO, ONE],
        arity=2,
        edges=(ZERO,),
        c="({0} < 0 ? NAN : {1})",
    ),
    # The logarithm of the chance that a standard normal value is larger.
    "normal tail": Function(
        "log_ndtr(-{0})",
        lambda u: sp.log(sp.erfc(u / sp.sqrt(2)) / 2),
        lambda u: [negative(_normal_hazard(u))],
        c="log(erfc({0}/sqrt(2.0))/2)",
    ),
    # A shift that cancels in the formula around it, and so needs no derivative.
    "common shift": Function(
        "maximum({0}, {1})",
        sp.Max,
        lambda *args: [ZERO] * len(args),
        arity=None,
        c="nan_max({0}, {1})",
    ),
    # The condition of a `where` between two forms of one smooth function, which is no kink.
    "past seam": Function("({0} > {1})", sp.Gt, lambda u, seam: [ZERO, ZERO], arity=2),
    "<": _comparison("<", sp.Lt, enclosures.LESS),
    "<=": _comparison("<=", sp.Le, enclosures.LESS),
    ">": _comparison(">", sp.Gt, enclosures.GREATER),
    ">=": _comparison(">=", sp.Ge, enclosures.GREATER),
    "=": _comparison("==", sp.Eq, enclosures.EQUAL),
    "!=": _comparison("!=", sp.Ne, written_as(lambda u, v: subtract(ONE, Call("=", u, v)))),
    "and": _comparison("&", sp.And, enclosures.MIN),  # joins the links of a chain, `0 < x < 1`
}

# Forms that only compiled code holds.
INTERNAL: dict[str, Function] = {
    "mean": Function("mean({0})", sp.Id),
    "total": Function("sum({0})", sp.Id),
    "inner": Function("vecdot({0}, {1})", sp.Id, arity=2),
    "reciprocal": Function("(1.0/{0})", sp.Id),
    "or_zero": Function("where({0} != {0}, 0.0, {0})", sp.Id, c="(isnan({0}) ? 0.0 : {0})"),
    "scaled besseli": Function("ive({0}, {1})", sp.Id, arity=2, c=""),
    "pow": Function("pow({0}, {1})", sp.Pow, arity=2),
    "wrightomega": Function("wrightomega({0})", sp.Id),
    "unless_huge": Function("({0} + 0*({1}*1e160))", sp.Id, arity=2),
    "xlogy": Function(
        "where(({0} == 0) & ({1} == 0), 0.0, {0}*log({1}))",
        lambda x, y: x * sp.log(y),
        arity=2,
        c="({0} == 0 && {1} == 0 ? 0.0 : {0}*log({1}))",
    ),
}


REAL_POWERS = ("even power", "odd power")
PARTS = ("re", "im", "arg", "conj", "modulus")  # of a complex value


def orders_of(node: Expr) -> tuple[Expr, ...]:
    """Its arguments that have no derivative, as the order of a Bessel function has none."""
    is_function = isinstance(node, Call) and node.name in FUNCTIONS
    return node.args[: FUNCTIONS[node.name].orders] if is_function else ()


def is_comparison(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.name in FUNCTIONS and FUNCTIONS[expr.name].infix


SPELLINGS = {
    spelling: name
    for name, function in FUNCTIONS.items()
    if name.isidentifier() and not function.infix and name not in PARTS
    for spelling in (name, *function.aliases)
}


def source(template: str, name: str, args: list[str]) -> str:
    """Fill a source template in; one for two arguments is folded over more."""
    if name in FUNCTIONS and FUNCTIONS[name].arity is None:
        return reduce(template.format, args)
    return template.format(*args)
