"""To and from the ordinary SymPy expressions that users hold."""

from fractions import Fraction

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .algebra import divide, multiply, number, power
from .functions import FUNCTIONS, PARTS, REAL_POWERS
from .held import real_root, sigmoid
from .predictor import Predicted
from .printing import to_text
from .tree import (
    DRAWN,
    ONE,
    UNIT,
    Applied,
    At,
    Bound,
    Call,
    Implicit,
    Indexed,
    Integral,
    Numeral,
    Plus,
    Power,
    Slope,
    Sum,
    Times,
    fold,
    integral_over,
    size,
)

_NAMES = {function.sympy: name for name, function in FUNCTIONS.items()}
# SymPy's automatic evaluation takes exponential time on deeper nests and higher powers.
_TIDIED_DEPTH, _TIDIED_POWER = 12, 100


def to_sympy(expr: Expr, exact: bool = False, short: bool = False) -> Expr:
    """The same formula in SymPy's own classes, over symbols with no assumptions.

    With `exact`, a decimal is the ratio that it names. With `short`, a sigmoid and an odd root
    stay one function each, and a number stays in front of its bracket.
    """

    untidy: set[Expr] = set()

    def convert(node: Expr, args: list[Expr]) -> Expr:
        huge = isinstance(node, Power) and args[1].is_number and abs(args[1]) > _TIDIED_POWER
        if huge or getattr(node, "depth", 0) > _TIDIED_DEPTH or not untidy.isdisjoint(node.args):
            untidy.add(node)
        tidy = node not in untidy
        match node:
            case Numeral(name=text) if exact:
                return sp.Rational(text)
            case Numeral(name=text):
                return sp.Float(
                    text, max(15, sum(map(str.isdigit, text.split("e")[0].lstrip("0."))))
                )
            case Call(name="sigmoid") if short:
                return sigmoid(*args, evaluate=tidy)
            case Call(name=name) if short and (name == "cbrt" or name in REAL_POWERS):
                ratio = args[1] if args[1:] else sp.Rational(1, 3)
                if ratio.is_Rational:
                    return real_root(args[0], ratio.q, evaluate=tidy) ** ratio.p
                return FUNCTIONS[name].sympy(*args)
            case Times() if short and len(args) == 2 and args[0].is_Number and args[1].is_Add:
                return sp.Mul(*args, evaluate=False)
            case Plus() | Times() | Power():
                kind = {Plus: sp.Add, Times: sp.Mul, Power: sp.Pow}[type(node)]
                return kind(*args, evaluate=tidy)
            case Predicted():
                return to_sympy(node.predictor.for_sympy(node.args), exact, short)
            case Call(name=name) if name.startswith(DRAWN):
                return args[0] if name == DRAWN else sp.Function(name.removeprefix(DRAWN))(*args)
            case Integral():
                return sp.Integral(args[0], tuple(args[1:]))
            case Implicit():
                return args[1]
            case Bound(name=name):
                return sp.Symbol(name)
            case Applied(name=name):
                return sp.Function(name)(*args)
            case Slope():
                return sp.Derivative(*args)
            case At():
                return sp.Function(to_text(node.args[0]))(args[1])
            case Indexed():
                return sp.IndexedBase(args[0])[tuple(args[1:])]
            case Sum():
                return sp.Sum(args[0], tuple(args[1:]))
            case Call(name=name):
                function = FUNCTIONS[name].sympy
                # Evaluated, exp(x - 800.5) splits into factors that floats cannot hold.
                if isinstance(function, type) and (not tidy or name in ("exp", *PARTS)):
                    return function(*args, evaluate=False)
                return function(*args)
        return node

    return fold([expr], convert)[expr]


def from_sympy(expr: sp.Basic) -> Expr:
    """A SymPy expression or relation as a tree, its terms in the order that SymPy prints."""
    done: dict[sp.Basic, Expr] = {}

    def convert(node: sp.Basic, depth: int) -> Expr:
        if depth > limits.DEPTH:
            raise InputError(f"The formula nests more than {limits.DEPTH} deep. Flatten it.")
        if node not in done:
            is_limit = isinstance(node, sp.Integral)
            parts = [
                part if is_limit and part in (sp.oo, -sp.oo) else convert(part, depth + 1)
                for part in _parts(node)
            ]
            done[node] = _converted(node, parts)
            if size(done[node]) > limits.LENGTH:
                raise InputError(f"The formula has over {limits.LENGTH:,} parts. Shorten it.")
        return done[node]

    tree = convert(expr, 0)
    symbols = [node for node in done if node.is_Symbol]
    if len({symbol.name for symbol in symbols}) < len(symbols):
        raise InputError("Two different SymPy symbols have the same name. Rename one.")
    return tree


def _parts(node: sp.Basic) -> list[sp.Basic]:
    match node:
        case sp.Add():
            return node.as_ordered_terms() if len(node.args) < 100 else list(node.args)
        case sp.Indexed():
            return [node.base.label, *node.indices]
        case sp.Sum() | sp.Integral():
            return [node.function, *(part for limit in node.limits for part in limit)]
        case sp.Piecewise():
            return [part for pair in node.args for part in pair if part is not sp.true]
        case sp.Heaviside() if node.args[1] is sp.S.Half:
            return [node.args[0]]
    return list(node.args)


def _converted(node: sp.Basic, parts: list[Expr]) -> Expr:
    match node:
        case sp.Symbol():
            return sp.Symbol(node.name)
        case sp.Rational() if max(abs(node.p), node.q) < 2**53:
            return node
        case sp.Rational() | sp.Float() if abs(node) < 1e308:
            return number(Fraction(node.p, node.q) if node.is_Rational else float(node))
        case _ if node is UNIT:
            return node
        case sp.NumberSymbol():
            return node if node in (sp.pi, sp.E) else number(float(node))
        case sp.Add():
            return Plus(*parts)
        case sp.Mul():
            return multiply(*parts)
        case sp.Pow() if abs(node.exp) is sp.S.Half:
            return power(Call("sqrt", parts[0]), ONE if node.exp > 0 else -ONE)
        case sp.Pow():
            return Power(*parts)
        case sp.log() if len(parts) == 2:
            return divide(Call("log", parts[0]), Call("log", parts[1]))
        case sp.Heaviside() if len(parts) == 2:
            return Call("where", Call("=", parts[0], sp.S.Zero), parts[1], Call("step", parts[0]))
        case sigmoid():
            return Call("sigmoid", *parts)
        case real_root() if node.args[1].is_odd and node.args[1].is_Integer:
            return Call("odd power", parts[0], 1 / node.args[1])
        case sp.Indexed():
            return Indexed(*parts)
        case sp.Sum():
            total = parts[0]
            for k in range(1, len(parts), 3):
                total = Sum(total, *parts[k : k + 3])
            return total
        case sp.Integral() if all(len(limit) == 3 for limit in node.limits):
            total = parts[0]
            for k in range(1, len(parts), 3):
                total = integral_over(total, *parts[k : k + 3])
            return total
        case sp.Piecewise() if len(parts) % 2:
            chosen = parts[-1]
            for k in range(len(parts) - 3, -1, -2):
                chosen = Call("where", parts[k + 1], parts[k], chosen)
            return chosen
    name = _NAMES.get(node.func)
    if name is None or FUNCTIONS[name].arity not in (None, len(parts)):
        raise InputError(
            f"The SymPy expression holds {type(node).__name__}, which is not in the formula "
            "language. Write it with real numbers and the supported functions."
        )
    return Call(name, *parts)
