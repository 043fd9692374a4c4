"""A problem as it was written, with the names and functions that it defines."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import sympy as sp
from sympy import Expr

from ..errors import InputError
from . import limits
from .complex import holds_complex, lowered, restored
from .printing import brief, chain
from .rewrites import with_real_roots
from .tree import ONE, Applied, Call, Indexed, Plus, Sum, is_call, rewrite, size, substitute, walk


@dataclass(frozen=True)
class Definition:
    """`left = right`. The left side says what kind it is: a name, or a function and its arguments.

    No definition depends on itself, so each can be written out in place.
    """

    left: Expr
    right: Expr
    typed: Expr | None = None  # the right side of a line that had to be solved for its name
    logarithm: Expr | None = None  # of a density, whose derivatives are shortest by way of it

    @property
    def name(self) -> str:
        return self.left.name

    @property
    def expr(self) -> Expr:
        return Call("=", self.left, self.right)

    @property
    def line(self) -> Expr:
        return Call("=", self.left, self.right if self.typed is None else self.typed)


def _as_it_is(expr: Expr) -> Expr:
    return expr


@dataclass(frozen=True)
class Specification:
    goal: Expr  # the cost or, for a model, its observed lines `left = right`, joined by "and"
    definitions: tuple[Definition, ...] = ()
    constraints: tuple[Expr, ...] = ()  # each one comparison
    label: Expr | None = None  # the L of `L = cost`, or the f(x) of `f(x) = cost`
    is_provisional: bool = False  # dot and the like take one entry, until its length is known
    logarithm: str = ""  # what the user called the natural one
    # Lines that settle a name without giving its value, which therefore stays a name when expanded.
    equations: tuple[Expr, ...] = ()
    complex_columns: frozenset[str] = frozenset()
    lowered: Callable[[Expr], Expr] = _as_it_is  # turns what is written into what is computed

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
        own = [definition.line for definition in self.intermediates]
        last = self.observed if self.label is None else [Call("=", self.label, self.goal)]
        return [*own, *self.equations, *last]

    @property
    def observed(self) -> list[Expr]:
        return chain(self.goal) if is_call(self.goal, "and") else [self.goal]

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
        right = self._renamed(definition.right, {*walk(quantity.args)})
        return substitute(right, dict(zip(wanted, quantity.args, strict=True)))

    @cached_property
    def _symbols(self) -> frozenset[Expr]:
        return frozenset(node for node in walk([*self.lines, *self.constraints]) if node.is_Symbol)

    def _renamed(self, expr: Expr, outer: Collection[Expr]) -> Expr:
        """With another index for each sum whose own is one of these, which it would capture."""

        def change(node: Expr) -> Expr:
            if not (isinstance(node, Sum) and node.args[1] in outer):
                return node
            term, index, *ends = node.args
            taken = {*self._symbols, *outer, *walk([expr, term])}
            numbered = (sp.Symbol(f"{index}{k}") for k in count(2))
            own = next(symbol for symbol in numbered if symbol not in taken)
            return node.func(substitute(term, {index: own}), own, *ends)

        return rewrite(expr, change) if outer else expr

    def _unshadowed(self, node: Expr) -> Expr:
        if not isinstance(node, Sum):
            return node
        return node.func(self._renamed(node.args[0], node.args[1:2]), *node.args[1:])

    def expanded(self, expr: Expr) -> Expr:
        """`inlined`, and with each part of a complex value as a real formula."""
        return lowered(self.inlined(expr), self.complex_columns)

    @cached_property
    def holds_complex(self) -> bool:
        return holds_complex(*self.lines, columns=self.complex_columns)

    def restored(self, expr: Expr) -> Expr:
        """An expanded formula, with the complex values that it was lowered from."""
        if not self.holds_complex:
            return expr
        sides = (line.args if is_call(line, "=") else [line] for line in self.observed)
        typed = Plus(ONE, *(self.inlined(side) for pair in sides for side in pair))
        return restored(expr, typed, self.complex_columns)

    def inlined(self, expr: Expr) -> Expr:
        """With every definition written out. Equal parts are shared, so each is worked out once."""
        if not self.definitions:
            return self.lowered(expr)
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
        return self.lowered(with_real_roots(rewrite(whole, self._unshadowed)))

    def rewritten(self, change: Callable[[Expr], Expr]) -> Specification:
        return replace(
            self,
            goal=change(self.goal),
            definitions=tuple(replace(d, right=change(d.right)) for d in self.definitions),
            constraints=tuple(map(change, self.constraints)),
            equations=tuple(map(change, self.equations)),
        )


def _too_large() -> InputError:
    return InputError(
        f"With its definitions written out, the formula has over {limits.WRITTEN_PARTS:,} parts or "
        f"nests more than {limits.DEPTH} deep. Use fewer of them, or sum(...)."
    )
