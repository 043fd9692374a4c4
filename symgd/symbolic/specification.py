"""A problem as it was written, with the names and functions that it defines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sympy import Expr

from ..errors import InputError
from . import limits
from .printing import brief
from .rewrites import with_real_roots
from .tree import Applied, Call, Indexed, Sum, size, substitute, walk


@dataclass(frozen=True)
class Definition:
    """`left = right`. The left side says what kind it is: a name, or a function and its arguments.

    No definition depends on itself, so each can be written out in place.
    """

    left: Expr
    right: Expr

    @property
    def name(self) -> str:
        return self.left.name

    @property
    def expr(self) -> Expr:
        return Call("=", self.left, self.right)


@dataclass(frozen=True)
class Specification:
    goal: Expr  # the cost or, for a model, the comparison `left = right`
    definitions: tuple[Definition, ...] = ()
    constraints: tuple[Expr, ...] = ()  # each one comparison
    label: Expr | None = None  # the L of `L = cost`, or the f(x) of `f(x) = cost`

    @cached_property
    def by_name(self) -> dict[str, Definition]:
        return {definition.name: definition for definition in self.definitions}

    @property
    def intermediates(self) -> list[Definition]:
        """The definitions other than that of the cost's own name."""
        return [definition for definition in self.definitions if definition.left != self.label]

    @property
    def lines(self) -> list[Expr]:
        """What was typed as the formula."""
        own = [definition.expr for definition in self.intermediates]
        return [*own, self.goal if self.label is None else Call("=", self.label, self.goal)]

    def is_quantity(self, node: Expr) -> bool:
        """Whether it is a defined name, or a call of a defined function."""
        return isinstance(node, Applied) or (node.is_Symbol and node.name in self.by_name)

    def quantities_in(self, expr: Expr) -> Iterator[Expr]:
        return filter(self.is_quantity, walk([expr], lambda node: isinstance(node, Applied)))

    def quantities(self, roots: Iterable[Expr]) -> dict[Expr, Expr]:
        """Each quantity that these depend on and what it equals, after all that it needs."""
        done: dict[Expr, Expr] = {}
        work = 0
        for root in roots:
            path = [(root, root, self.quantities_in(root))]
            while path:
                needed = next((node for node in path[-1][2] if node not in done), None)
                if needed is None:
                    quantity, body, _ = path.pop()
                    done |= {quantity: body} if path else {}
                    continue
                body = self._body(needed)
                work += 10 + size(self.by_name[needed.name].right)
                if work > limits.LENGTH or getattr(body, "depth", 0) > limits.DEPTH:
                    raise _too_large()
                path.append((needed, body, self.quantities_in(body)))
        return done

    def _body(self, quantity: Expr) -> Expr:
        definition = self.by_name[quantity.name]
        wanted = definition.left.args
        if len(quantity.args) != len(wanted):
            raise InputError(
                f"{brief(quantity)} does not match its definition, {brief(definition.left)}. "
                f"Give it {len(wanted)} argument{'s' * (len(wanted) != 1)}."
            )
        return substitute(definition.right, dict(zip(wanted, quantity.args, strict=True)))

    def expanded(self, expr: Expr) -> Expr:
        """With every definition written out. Equal parts are shared, so each is worked out once."""
        if not self.definitions:
            return expr
        done: dict[Expr, Expr] = {}
        for quantity, body in [*self.quantities([expr]).items(), (None, expr)]:
            whole = done[quantity] = substitute(body, done)
            if size(whole) > limits.WRITTEN_PARTS or getattr(whole, "depth", 0) > limits.DEPTH:
                raise _too_large()
        for node in walk([whole]):
            name = node.args[isinstance(node, Sum)] if isinstance(node, Indexed | Sum) else None
            if name is not None and not name.is_Symbol:
                raise InputError(
                    f"A vector or an index is defined as {brief(name)}. It has to be a plain name; "
                    "for entries that follow a formula, write r[i] = ..."
                )
        return with_real_roots(whole)

    def rewritten(self, change: Callable[[Expr], Expr]) -> Specification:
        return replace(
            self,
            goal=change(self.goal),
            definitions=tuple(replace(d, right=change(d.right)) for d in self.definitions),
            constraints=tuple(map(change, self.constraints)),
        )


def _too_large() -> InputError:
    return InputError(
        f"With its definitions written out, the formula has over {limits.WRITTEN_PARTS:,} parts or "
        f"nests more than {limits.DEPTH} deep. Use fewer of them, or sum(...)."
    )
