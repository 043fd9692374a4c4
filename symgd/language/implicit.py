"""Lines that hold their own left side, directly or through others, and are solved for it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.algebra import divide, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.printing import brief
from ..symbolic.specification import Definition, Specification
from ..symbolic.structure import is_linear, tidied
from ..symbolic.tree import ONE, ZERO, Applied, Bound, Implicit, leaves, substitute, walk

_MOST_COUPLED = 2  # each more takes some fifty times as long


def _needs(definition: Definition) -> set[str]:
    nodes = walk([definition.right])
    own = {argument.name for argument in definition.left.args}
    return {node.name for node in nodes if node.is_Symbol or isinstance(node, Applied)} - own


def _unknowns(definitions: Sequence[Definition], observed: Collection[str]) -> list[str]:
    """Names without which no definition needs itself: measured ones if they will do."""
    needs = {definition.name: _needs(definition) for definition in definitions}
    plain = [definition.name for definition in definitions if definition.left.is_Symbol]
    found = [name for name in plain if name in needs[name]]
    while True:
        try:
            TopologicalSorter({k: v for k, v in needs.items() if k not in found}).prepare()
        except CycleError as error:
            circle = [name for name in plain if name in error.args[1]]
            if not circle:
                raise _circular(error.args[1][0]) from None
            found.append(min(circle, key=lambda name: name not in observed))
        else:
            return sorted(found, key=lambda name: name in observed)


def _circular(name: str, reason: str = "") -> InputError:
    return InputError(
        f"{name} is defined in terms of itself{reason}. Give the new value a new name. "
        "A line that begins with a sign continues the one above, unless that ends in ;."
    )


def without_circles(
    definitions: Sequence[Definition], observed: Collection[str] = ()
) -> tuple[Definition, ...]:
    """Each unknown as the solution of its line. Coupled ones are solved one inside the other."""
    by_name: dict[str, Definition] = {}
    for definition in definitions:
        if by_name.setdefault(definition.name, definition) is not definition:
            raise InputError(f"{definition.name} is defined twice. Rename one, or drop it.")
    unknowns = [sp.Symbol(name) for name in _unknowns(definitions, observed)]
    explicit = Specification(ONE, tuple(d for d in definitions if d.left not in unknowns))
    for k, unknown in enumerate(unknowns):
        typed, inlined = by_name[unknown.name].right, dict[Expr, Expr]()
        for quantity, body in explicit.quantities([typed]).items():
            if not {*walk([body := substitute(body, inlined)])}.isdisjoint(unknowns):
                inlined[quantity] = body
        right = substitute(typed, inlined)
        for inner in unknowns[:k]:
            right = substitute(right, {inner: by_name[inner.name].right})
        if unknown in walk([right]):
            variable = Bound(unknown.name, right)
            kind = Implicit.OBSERVED if unknown.name in observed else Implicit.DEFINED
            right = Implicit(kind, substitute(right, {unknown: variable}), variable)
        by_name[unknown.name] = replace(by_name[unknown.name], right=right, typed=typed)
    return tuple(by_name.values())


def notes_on(written: Specification) -> list[str]:
    """Which root each implicit line takes."""
    notes = []
    lines = (
        node for node in walk(d.right for d in written.definitions) if isinstance(node, Implicit)
    )
    for line in {line.args[1].name: line for line in lines}.values():
        name, is_observed = line.args[1].name, line.name == Implicit.OBSERVED
        note = f"{name} stands on both sides of its line, and is solved for"
        note += " in each row." if is_observed else "."
        if is_linear(line.args[0], line.args[1:]):
            note += (
                f" To take the {name} on the right as data, write 1*{name} on the left."
                * is_observed
            )
        elif is_observed:
            note += " Of several roots, it is the one nearest the observation."
        else:
            note += (
                " Of several roots, it is the smallest positive one, or else the negative one "
                f"nearest 0, which comes first if the right side is below {name} at 0 and at ∞."
            )
        notes.append(note)
    return notes


def solution(line: Implicit) -> Expr:
    """In closed form if the line is linear in its unknown."""
    from ..predictors.roots import root

    right, unknown = line.args
    name = unknown.name
    if leaves(right) <= {unknown}:
        raise _circular(name, " and nothing else")
    if not is_linear(right, [unknown]):
        is_observed = line.name == Implicit.OBSERVED
        label = f"{name}_model" if is_observed else name
        found = root(right, unknown, label, sp.Symbol(name) if is_observed else None)
        if found.predictor.depth > _MOST_COUPLED:
            raise InputError(
                f"{name} is one of over {_MOST_COUPLED} names whose lines hold each other. "
                "Solve a line for its name by hand, so that it no longer stands on both sides."
            )
        return found
    rest = tidied(substitute(right, {unknown: ZERO}))
    share = subtract(ONE, differentiate(right, unknown))
    if share is ZERO:
        raise _circular(name, f", and drops out of {name} = {brief(right, 40)}")
    if rest is ZERO:
        raise _circular(name, f", and only 0 solves {name} = {brief(right, 40)}")
    return rest if share is ONE else divide(rest, share)
