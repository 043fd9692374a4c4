"""Each part of a formula, from the leaves up, as the shortest of a few equal candidates."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import product

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ...symbolic.algebra import multiply
from ...symbolic.specification import Specification
from ...symbolic.tree import (
    Call,
    Plus,
    Sum,
    Times,
    difference,
    is_call,
    leaves,
    size,
    substitute,
    variables,
    walk,
)
from .arranging import in_customary_order, plus
from .checking import agrees
from .factored import Algebra, Form
from .length import OPERATION, Length
from .polynomials import Budget, TooLarge, atoms_of, shared, summed
from .reading import Reader, is_closed
from .writing import Writer

_LARGEST, _DEEPEST = 800, 30  # nodes of a formula that is tried at all, and their nesting
_NESTED_SUMS, _MOST_NAMES, _MOST_TERMS = 4, 60, 8


def shortened(expr: Expr, written: Specification, own: Mapping[Expr, int], work: int) -> Expr:
    if not _is_small(expr):
        return expr
    budget = Budget(work)
    found = _Simplifier(own, written.by_name, {}, budget).whole(expr)
    found = found if found is expr or agrees(found, expr) else expr
    if not (meanings := _meanings(found, written)):
        return found
    # Names may cancel through what they stand for, but 1 - h^2 is not to become sech(z)^2.
    opened = _Simplifier(own, written.by_name, meanings, budget).whole(found)
    is_plainer = opened is not found and _functions(opened) <= _functions(found)
    return opened if is_plainer and agrees(*map(written.expanded, (opened, found))) else found


def _meanings(expr: Expr, written: Specification) -> dict[Expr, Expr]:
    """What its names stand for, and others that could stand in it, unless they are too large."""
    with suppress(InputError, KeyError):  # a name that only a report defines stays closed
        if 0 < len(written.definitions) <= _MOST_NAMES:
            others = written.quantities([written.goal]).items()
            fitting = [q for q, body in others if q.is_Symbol and leaves(body) <= leaves(expr)]
            if _is_small(written.expanded(Plus(expr, *fitting))):
                return written.quantities([expr, *fitting])
    return {}


def _is_small(expr: Expr) -> bool:
    if size(expr) > _LARGEST or getattr(expr, "depth", 0) > _DEEPEST:
        return False
    return len({node.args[1] for node in walk([expr]) if isinstance(node, Sum)}) <= _NESTED_SUMS


def _functions(expr: Expr) -> set[str]:
    return {node.name for node in walk([expr]) if isinstance(node, Call)}


class _Simplifier:
    def __init__(
        self,
        own: Mapping[Expr, int],
        defined: Collection[str],
        meanings: Mapping[Expr, Expr],
        budget: Budget,
    ) -> None:
        self._own, self._meanings, self._length = own, meanings, Length(own)
        self._algebra, self._defined = Algebra(budget), defined
        self._read = Reader(self._algebra, meanings)
        raises_e = sp.E in own
        self._writer = Writer(self._read, self._length, raises_e)

    def whole(self, expr: Expr) -> Expr:
        present = [leaf for leaf in variables(expr) if leaf in self._own]
        for leaf in sorted(present, key=self._own.__getitem__):  # numbered in the formula's order
            self._algebra.number_of("tree", leaf)
        self._read.prepare(walk([expr, *self._meanings.values()], is_closed))
        expr = self._with_complements(expr)
        self._read(expr)
        if self._algebra.budget.left < 0:
            return expr
        for name in self._meanings:
            self._writer.learn(self._read(name), name)
        nodes = walk([expr], is_closed)
        for node in nodes:
            self._writer.learn(self._read(node), node)
        factors = {arg for node in nodes if isinstance(node, Times) for arg in node.args}
        done: dict[Expr, Expr] = {}
        for node in nodes:
            tree = self._rebuilt(node, done)
            if node.args and (node not in factors or isinstance(node, Plus)):
                tree = self._improved(node, tree, done, node is expr)
            done[node] = tree
            self._writer.learn(self._read(node), tree)
        return in_customary_order(done[expr], self._own, self._defined)

    def _with_complements(self, expr: Expr) -> Expr:
        """Beside σ(u), σ(-u) is written 1 - σ(u)."""
        calls = {self._read(n.args[0]): n for n in walk([expr], is_closed) if is_call(n, "sigmoid")}
        complements = {
            call: difference(sp.S.One, calls[u.scaled(-1)])
            for u, call in calls.items()
            if u.scaled(-1) in calls and ("sigmoid", (u,)) not in self._algebra.numbers
        }
        return substitute(expr, complements)

    def _rebuilt(self, node: Expr, done: dict[Expr, Expr]) -> Expr:
        if is_call(node, "where"):
            apart = (
                _Simplifier(self._own, self._defined, {}, self._algebra.budget)
                for _ in node.args[1:]
            )
            return Call(
                "where", node.args[0], *map(_Simplifier.whole, apart, node.args[1:], strict=True)
            )
        if isinstance(node, Plus) and node.args[0].is_Rational and node not in self._own:
            return plus(done[arg] for arg in node.args)  # y - 1 for -1 + y
        if is_closed(node) or (args := tuple(done[arg] for arg in node.args)) == node.args:
            return node
        if isinstance(node, Plus | Times):
            return plus(args) if isinstance(node, Plus) else multiply(*args)
        return node.func(*args)

    def _improved(self, node: Expr, tree: Expr, done: dict[Expr, Expr], is_root: bool) -> Expr:
        if is_closed(node):
            return tree
        # A part that the user wrote stays recognisable, unless it collapses.
        length = self._length(tree)
        if node in self._own and not is_root:
            length //= 2
        elif tree is node:  # and what was derived stays, unless a whole operation goes
            length -= OPERATION // 2
        best = self._writer.best(self._candidates(node, done, length))
        return best if best is not None and self._length(best) <= length else tree

    def _candidates(self, node: Expr, done: dict[Expr, Expr], length: int) -> Iterator[Expr | None]:
        writer, form = self._writer, self._read(node)
        if writer.least_length(form) <= length:
            yield writer.shortest(form)
        if node in self._own:
            return
        if not isinstance(node, Plus):
            if len(terms := self._multiplied_out(node)) > 1:  # as in logarithmic differentiation
                like = summed((term.powers, term.number) for term in terms)
                yield writer.added(Form(count, powers) for powers, count in like.items())
            return
        groups = self._groups(node.args)
        if 1 < len(groups) < len(node.args):
            yield plus(self._added(group, done) for group in groups)
        terms = [self._read(term) for term in node.args]
        if common := shared(term.powers for term in terms):
            rests = (self._algebra.times(term, Form(1, common), -1) for term in terms)
            if (inside := writer.added(rests)) is not None:
                yield writer.beside(Form(1, common), inside)

    def _multiplied_out(self, node: Expr) -> list[Form]:
        """Its terms, with every bracket opened that the user did not write."""
        if node in self._own or not isinstance(node, Plus | Times):
            return [self._read(node)]
        parts = list(map(self._multiplied_out, node.args))
        if isinstance(node, Plus):
            return [term for part in parts for term in part]
        if math.prod(map(len, parts)) > _MOST_TERMS:
            raise TooLarge
        return [reduce(self._algebra.times, factors) for factors in product(*parts)]

    def _added(self, terms: list[Expr], done: dict[Expr, Expr]) -> Expr:
        tree = plus(done[term] for term in terms)
        return self._improved(Plus(*terms), tree, done, False) if terms[1:] else tree

    def _groups(self, terms: tuple[Expr, ...]) -> list[list[Expr]]:
        """The terms that share a function or a divisor, and those that are polynomials."""
        algebra = self._algebra
        groups: list[tuple[set, list[Expr]]] = []
        for term in terms:
            marks: set = set()
            for atom, exponent in self._read(term).powers:
                inner = atoms_of(algebra.brackets[atom]) if atom in algebra.brackets else [atom]
                marks |= {
                    algebra.atoms[a].parts[0] for a in inner if algebra.atoms[a].kind != "tree"
                }
                marks |= {atom} if exponent < 0 else set()
            marks = marks or {None}
            joined = [group for group in groups if group[0] & marks]
            if joined:
                joined[0][0].update(marks, *(group[0] for group in joined))
                joined[0][1].extend([*(t for group in joined[1:] for t in group[1]), term])
            groups = [g for g in groups if g not in joined[1:]] + [(marks, [term])] * (not joined)
        return [members for _, members in groups]
