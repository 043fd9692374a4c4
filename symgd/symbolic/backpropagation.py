"""Derivatives in terms of the quantities that a formula names, from the last to the first."""

from collections.abc import Callable
from functools import cached_property

from sympy import Expr

from .algebra import add, multiply, subtract
from .calculus import Derivatives
from .rewrites import as_sigmoid, stabilised
from .specification import Specification
from .tree import ONE, ZERO, Indexed, Integral, Sum, leaves, substitute, walk


class Backpropagation:
    """Reverse-mode differentiation of `root` (Rumelhart, Hinton and Williams, 1986), on symbols."""

    def __init__(
        self, root: Expr, specification: Specification, tidy: Callable[[Expr], Expr] = lambda e: e
    ) -> None:
        """`tidy` is applied to each slope before it is passed on."""
        self.specification, self._derive, self._tidy = specification, Derivatives(), tidy
        bodies = specification.quantities([root])
        indices = _indices(walk([root, *bodies.values()]))
        # One that differs from term to term of a sum is no single number, and is written out.
        inlined: dict[Expr, Expr] = {}
        self.bodies: dict[Expr, Expr] = {}  # what each quantity equals, after all that it needs
        for quantity, body in bodies.items():
            body = substitute(body, inlined)
            if _free(body, indices):
                inlined[quantity] = body
            else:
                self.bodies[quantity] = specification.lowered(body)
        self.root = specification.lowered(substitute(root, inlined))
        while self.root in self.bodies:  # a bare name adds no step
            self.root = self.bodies.pop(self.root)

    @cached_property
    def sources(self) -> dict[Expr, frozenset[Expr]]:
        """The variables and columns that each quantity depends on in the end."""
        found: dict[Expr, frozenset[Expr]] = {}
        for quantity, body in self.bodies.items():
            found[quantity] = frozenset().union(*(found.get(leaf, {leaf}) for leaf in leaves(body)))
        return found

    @cached_property
    def users(self) -> dict[Expr, list[Expr]]:
        """The quantities in whose own line each variable or quantity stands."""
        found: dict[Expr, list[Expr]] = {}
        for quantity, body in self.bodies.items():
            for leaf in leaves(body):
                found.setdefault(leaf, []).append(quantity)
        return found

    def local(self, quantity: Expr, variable: Expr) -> Expr:
        """The derivative of one line, its other names held. It reuses the line's value."""
        body = self.bodies[quantity]
        definition = self.specification.by_name.get(quantity.name)
        if definition and definition.logarithm is not None:
            return multiply(quantity, self._derive(definition.logarithm, variable))
        named = {body: quantity} if body.args and body not in leaves(body) else {}
        if (u := as_sigmoid(stabilised(body))) is not None:
            return multiply(quantity, subtract(ONE, quantity), self._derive(u, variable))
        return substitute(self._derive(body, variable), named)

    def direct(self, variable: Expr) -> Expr:
        return self._derive(self.root, variable)

    def total(self, variable: Expr) -> Expr:
        """The derivative of the root, along every path."""
        adjoints = self._adjoints
        return adjoints[variable] if variable in adjoints else self._tidy(self.gathered(variable))

    def gathered(self, variable: Expr) -> Expr:
        """The same as the chain rule gives it, not yet tidied."""
        return self._gathered(variable, self._adjoints)

    @cached_property
    def _adjoints(self) -> dict[Expr, Expr]:
        adjoints: dict[Expr, Expr] = {}
        for quantity in reversed(self.bodies):
            adjoints[quantity] = self._tidy(self._gathered(quantity, adjoints))
        return adjoints

    def _gathered(self, variable: Expr, adjoints: dict[Expr, Expr]) -> Expr:
        users = [user for user in self.users.get(variable, ()) if adjoints[user] is not ZERO]
        paths = (multiply(adjoints[user], self.local(user, variable)) for user in users)
        return add(self.direct(variable), *paths)


def _indices(nodes: list[Expr]) -> set[Expr]:
    return {node.args[1] for node in nodes if isinstance(node, Sum | Integral)}


def _free(expr: Expr, indices: set[Expr]) -> bool:
    """Whether it holds an entry of a vector, or the index of a sum around it."""
    nodes = walk([expr])
    own = _indices(nodes)
    return any(isinstance(node, Indexed) or node in indices - own for node in nodes)
