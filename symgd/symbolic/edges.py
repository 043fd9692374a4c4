"""Where a formula's domain ends, or its value jumps: the arguments that are 0 there."""

from collections.abc import Callable, Collection

from sympy import Expr

from .algebra import multiply
from .functions import FUNCTIONS, is_comparison
from .predictor import Predicted
from .tree import ZERO, Call, Indexed, Power, Sum, difference, exact, fold, is_call, leaves, walk

Anchors = Callable[[Expr], tuple[Expr, Expr]]  # a part's value at a point, and a small step away


def _edges(node: Expr) -> list[tuple[Expr, Expr]]:
    """Each argument of the operation that has an edge, and its value there."""
    if isinstance(node, Power):
        power = exact(multiply(node.args[1]))
        return [(node.args[0], ZERO)] if power is None or (power > 0 and power % 1) else []
    if is_comparison(node) and node.name not in ("and", "=", "!="):
        return [(difference(*node.args), ZERO)]
    if not isinstance(node, Call):
        return []
    function = FUNCTIONS[node.name]
    ends = [function.jump(*node.args)] if function.jump else function.edges
    return [(node.args[0], end) for end in ends]


def edges_of(expr: Expr, moving: Collection[Expr]) -> list[Expr]:
    """Those that stand in no sum."""
    nodes = walk([expr], lambda node: isinstance(node, Sum | Indexed))
    found = [difference(*edge) for node in nodes for edge in _edges(node)]
    found += [k for n in nodes if isinstance(n, Predicted) for k in n.predictor.kinks(n.args)]
    return [edge for edge in dict.fromkeys(found) if not leaves(edge).isdisjoint(moving)]


def kept_positive(expr: Expr) -> list[Expr]:
    """The variables that are themselves under a root or a logarithm, outside any branch or sum."""

    def visit(node: Expr, below: list[list[Expr]]) -> list[Expr]:
        if isinstance(node, Sum) or is_call(node, "where"):
            return []
        is_root = isinstance(node, Power) and not leaves(node.args[1]) and bool(_edges(node))
        ends_at_zero = is_root or (isinstance(node, Call) and FUNCTIONS[node.name].edges == (ZERO,))
        own = (
            [node.args[0]]
            if ends_at_zero and (node.args[0].is_Symbol or isinstance(node.args[0], Indexed))
            else []
        )
        return list(dict.fromkeys(own + [variable for found in below for variable in found]))

    return fold([expr], visit)[expr]


def is_near(edge: Expr, anchors: Anchors) -> Expr:
    at, beside = anchors(edge)
    return Call("<=", Call("abs", at), Call("abs", difference(at, beside)))


def pinned(expr: Expr, moving: Collection[Expr], anchors: Anchors) -> Expr:
    """With each argument that is within the step of its edge held exactly on it."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        for argument, end in _edges(node):
            if leaves(argument).isdisjoint(moving):
                continue
            if is_comparison(node):
                args = [difference(*args), ZERO]
            args[0] = Call("where", is_near(difference(argument, end), anchors), end, args[0])
        return node.func(*args) if args else node

    return fold([expr], visit)[expr]
