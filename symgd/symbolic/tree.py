"""SymPy expressions that stay as they are written.

SymPy's own constructors reorder terms, multiply out `1000*(x - 1.7e9)` and cancel `x/x`, which
costs the user's order, digits and domain. These subclasses never evaluate. Equal nodes are one
object, so a formula is a graph whose shared parts are visited once.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import sympy as sp
from sympy import Expr

ZERO, ONE, MINUS_ONE, TWO = sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.Integer(2)
HALF = sp.S.Half
UNIT = sp.I  # the imaginary one
DRAWN = "~"  # the line `x ~ right` is `x = right`, with a call of this name around the right side

_nodes: WeakValueDictionary[tuple, Any] = WeakValueDictionary()
_nodes_lock = threading.RLock()


class Node:
    """What every node knows about the expression below it."""

    args: tuple[Expr, ...] = ()  # set on each node, which is quicker than SymPy's property
    name: str
    leaves: frozenset[Expr]  # the symbols and vector entries that it depends on
    size: int  # nodes when written out, counting repeats
    depth: int

    is_commutative = True
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __new__(cls, *args: Expr) -> Any:
        return cls._shared("", args)

    def _eval_derivative(self, variable: Expr) -> Expr:
        raise TypeError("SymPy's algorithms do not know these nodes. Convert with to_sympy first.")

    @classmethod
    def _shared(cls, name: str, args: tuple[Expr, ...], kind: Hashable = None) -> Any:
        with _nodes_lock:
            node = _nodes.get((cls, name, kind, args))
            if node is None:
                node = _nodes[cls, name, kind, args] = sp.Basic.__new__(cls, *args)
                node.name, node.args = name, args
                node.leaves, node.size, node.depth = _summary(args)
            return node


def _summary(args: tuple[Expr, ...]) -> tuple[frozenset[Expr], int, int]:
    found: set[Expr] = set()
    count, depth = 1, 0
    for arg in args:
        if isinstance(arg, Node):
            found |= arg.leaves
            count, depth = count + arg.size, max(depth, arg.depth + 1)
        else:
            count, depth = count + 1, max(depth, 1)
            if arg.is_Symbol:
                found.add(arg)
    return frozenset(found), count, depth


class Named(Node, Expr):
    """A node that its name tells apart from others with the same arguments."""

    def __new__(cls, name: str, *args: Expr) -> Any:
        return cls._shared(name, args)

    def __getnewargs__(self) -> tuple:
        return (self.name, *self.args)

    @property
    def func(self) -> Callable[..., Expr]:
        return partial(type(self), self.name)


class Plus(Node, sp.Add):
    """Terms in the order written. `a - b` is `Plus(a, Times(-1, b))`."""


class Times(Node, sp.Mul):
    """Factors in the order written. `a/b` is `Times(a, Power(b, -1))`."""


class Power(Node, sp.Pow):
    """A base and an exponent."""


class Call(Named):
    """A function or comparison from the table in `functions`."""


class Numeral(Named):
    """A positive decimal number, whose name is its text with every digit typed."""


class Indexed(Node, Expr):
    """`x[i + 1, j]`: an array and its indices. Derivatives treat it as one variable."""

    def __new__(cls, array: sp.Symbol, *indices: Expr) -> Any:
        # An entry of the row x[i] is x[i, j].
        node = cls._shared("", (*(array.args if isinstance(array, Indexed) else [array]), *indices))
        node.leaves = frozenset([node])
        return node


class RowProduct(Indexed):
    """In a compiled model, a vector of parameters times a row of a matrix, as one variable."""

    @property
    def vector(self) -> sp.Symbol:
        return self.args[0]

    @property
    def matrix(self) -> sp.Symbol:
        return self.args[1]


class Applied(Named):
    """`g(m, s)`: a function that the user defines. Until it is expanded, it is one variable."""

    def __new__(cls, name: str, *args: Expr) -> Any:
        node = cls._shared(name, args)
        node.leaves = frozenset([node])
        return node


class Slope(Named):
    """A derivative not yet taken: of the first argument, by the others. Its name is d or ∂."""


class At(Node, Expr):
    """`A(0)`: a state of differential equations or a derivative of one, and a time."""


class Sum(Node, Expr):
    """`sum(term, index = first..last)`, with its arguments in that order."""


class Product(Sum):
    """`prod(term, index = first..last)`, which is multiplied out as soon as it is read."""


class For(Sum):
    """`constraint for index = first..last`. It binds its index as a sum does, and adds nothing."""


class Bound(Node, Expr):
    """The variable of one integral or implicit line, distinct from all others of its name."""

    def __new__(cls, name: str, scope: Hashable = None) -> Any:
        node = cls._shared(name, (), scope)
        node.scope, node.leaves = scope, frozenset([node])
        return node

    def __getnewargs__(self) -> tuple:
        return self.name, self.scope


class Integral(Node, Expr):
    """`integral(term, variable = low..high)` as it is written. A limit may be SymPy's infinity."""

    def __new__(cls, term: Expr, variable: Expr, low: Expr, high: Expr) -> Any:
        node = cls._shared("", (term, variable, low, high))
        node.leaves = (leaves(term) - {variable}) | leaves(low) | leaves(high)
        return node


class Implicit(Named):
    """The value of a variable at which a right side equals it. Its name says which kind it is."""

    DEFINED, OBSERVED = "defined", "observed"

    def __new__(cls, kind: str, right: Expr, variable: Expr) -> Any:
        node = cls._shared(kind, (right, variable))
        node.leaves = leaves(right) - {variable}
        return node


def integral_over(term: Expr, name: sp.Symbol, low: Expr, high: Expr) -> Expr:
    variable = Bound(name.name, term)
    return Integral(substitute(term, {name: variable}), variable, low, high)


type Range = tuple[sp.Symbol, Expr, Expr]  # an index, its first value and its last


def for_each(expr: Expr, ranges: Sequence[Range]) -> Expr:
    for limits in reversed(ranges):
        expr = For(expr, *limits)
    return expr


def family_of(expr: Expr) -> tuple[Expr, tuple[Range, ...]]:
    """The general member of a family, and its ranges. Any other formula has none."""
    ranges = []
    while isinstance(expr, For):
        ranges.append(expr.args[1:])
        expr = expr.args[0]
    return expr, tuple(ranges)


def negated(expr: Expr) -> Expr:
    """The expression with a minus sign in front, and otherwise as written."""
    if expr.is_Integer and expr.p > 0:
        return -expr
    return Times(MINUS_ONE, *(expr.args if isinstance(expr, Times) else [expr]))


def difference(left: Expr, right: Expr) -> Expr:
    """`left - right`, with both sides as written."""
    return left if right is ZERO else Plus(left, negated(right))


def leaves(expr: Expr) -> frozenset[Expr]:
    if isinstance(expr, Node):
        return expr.leaves
    return frozenset([expr] if expr.is_Symbol else [])


def size(expr: Expr) -> int:
    return expr.size if isinstance(expr, Node) else 1


def is_call(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Call) and expr.name in names


def drawn_from(right: Expr) -> Expr | None:
    """What follows the ~, if this is the right side of such a line."""
    return right.args[0] if is_call(right, DRAWN) else None


def holds_drawn(*roots: Expr) -> bool:
    """Whether a ~ or a distribution stands in them, which has no value."""
    return any(isinstance(node, Call) and node.name.startswith(DRAWN) for node in walk(roots))


def exact(expr: Expr) -> Fraction | int | None:
    """The value of a plain or negated number, or None for anything else."""
    if isinstance(expr, Numeral):
        return Fraction(expr.name)
    if isinstance(expr, Times) and len(expr.args) == 2 and expr.args[0] is MINUS_ONE:
        value = exact(expr.args[1])
        return None if value is None else -value
    if isinstance(expr, sp.Rational):
        return expr.p if expr.q == 1 else Fraction(expr.p, expr.q)
    return None


def walk(roots: Iterable[Expr], closed: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """Each distinct node once, left to right, arguments first. Closed nodes are not entered."""
    seen, order = set(), []
    parents, waiting = [], [iter(roots)]
    while waiting:
        for node in waiting[-1]:
            if node not in seen:
                seen.add(node)
                if isinstance(node, Node) and not (closed and closed(node)):
                    parents.append(node)
                    waiting.append(iter(node.args))
                    break
                order.append(node)
        else:
            waiting.pop()
            if parents:
                order.append(parents.pop())
    return order


def fold[T](roots: Iterable[Expr], visit: Callable[[Expr, list[T]], T]) -> dict[Expr, T]:
    """`visit(node, results of its arguments)` for every node, with no recursion."""
    done: dict[Expr, T] = {}
    for node in walk(roots):
        done[node] = visit(node, [done[arg] for arg in node.args])
    return done


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, from the leaves up."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        return change(node if tuple(args) == node.args else node.func(*args))

    return fold([expr], visit)[expr]


def substitute(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    if not values:
        return expr
    done: dict[Expr, Expr] = {}
    for node in walk([expr], values.__contains__):
        if node in values or not node.args:
            done[node] = values.get(node, node)
        else:
            done[node] = node.func(*[done[arg] for arg in node.args])
    return done[expr]


def variables(*roots: Expr) -> list[Expr]:
    """The symbols and vector entries, in order of first appearance."""
    nodes = walk(roots, lambda node: isinstance(node, Indexed))
    return [node for node in nodes if node.is_Symbol or isinstance(node, Indexed)]


def names(*roots: Expr) -> list[str]:
    """The user's names in order of first appearance, without the indices of sums."""
    nodes = list(walk(roots))
    indices = {node.args[1] for node in nodes if isinstance(node, Sum)}
    return [node.name for node in nodes if node.is_Symbol and node not in indices]
