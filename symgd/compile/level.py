"""Formulas as sums of terms, at one level: any sums inside their functions are inputs here."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..symbolic.functions import is_comparison
from ..symbolic.overflow import at_risk
from ..symbolic.series import with_limits
from ..symbolic.structure import addends, monomials, shape_of
from ..symbolic.tree import Call, Plus, leaves, substitute, variables, walk
from .entries import Partials, Total, joined
from .grids import evaluated
from .kernel import constants
from .products import Linear, Quadratic
from .shapes import LONG, Shape

_ALIKE = 4  # fewer terms of one shape are quicker written out than as arrays
Part = Shape | Linear | Quadratic


class Placed(NamedTuple):
    """An expression, and where its inputs come from: the arguments of a `Shape`."""

    expr: Expr
    moving: dict[Expr, Indices]
    held: dict[Expr, Indices]
    data: dict[Expr, Floats]
    owners: Indices

    def only(self, expr: Expr) -> Placed:
        """For another expression in some of the same inputs."""
        used = variables(expr)
        moving, held, data = ({v: inputs[v] for v in used if v in inputs} for inputs in self[1:4])
        return Placed(expr, moving, held, data, self.owners)


class Level:
    """Up to an order, it gives the values, error bounds, slopes and second derivatives.

    The places below `size` are those of the point.
    """

    def __init__(self, pieces: list[Placed], count: int, size: int) -> None:
        self.count, self._parts = count, list(_parts(pieces, size))
        self.terms = sum(part.count for part in self._parts)
        self._total = Total(joined(part.owners for part in self._parts), count)

    @cached_property
    def slopes(self) -> Partials:
        return Partials.joined((part.slopes for part in self._parts), 1)

    @cached_property
    def second(self) -> Partials:
        return Partials.joined((part.second for part in self._parts), 2)

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        if len(self._parts) == 1:
            found = self._parts[0](inputs, order, careful)
        elif self._parts:
            each = [part(inputs, order, careful) for part in self._parts]
            found = [np.concatenate(same, axis=1) for same in zip(*each, strict=True)]
        else:
            found = [inputs[:, :0]] * (1 if order == Order.COST else 4)
        found[:2] = map(self._total, found[:2])
        return found


def _parts(pieces: list[Placed], size: int) -> Iterator[Part]:
    single, products = [], defaultdict(list)
    for piece in pieces:
        if len(piece.owners) == 1:
            single.append(piece)
        elif found := _products(piece, size):
            for arrays in found:
                products[len(arrays)].append(arrays)
        else:
            yield Shape(*_with_data_worked_out(piece.only(with_limits(piece.expr))))
    for kind, terms in ((Linear, products[3]), (Quadratic, products[4])):
        if terms and (part := kind(*map(np.concatenate, zip(*terms, strict=True)))).count:
            yield part
    yield from _written_out(single)


def _products(piece: Placed, size: int) -> list[list[np.ndarray]]:
    """The owners, places and factors of a sum's terms, if each is data times variables."""
    count = len(piece.owners)
    in_point = all(at[0] < size for at in piece.moving.values())
    if piece.held or not in_point or np.diff(piece.owners).all():
        return []
    found = []
    for factor, chosen in monomials(piece.expr, piece.moving):
        factors = evaluated(factor, {name: piece.data[name] for name in variables(factor)})
        arrays = [piece.owners, *(piece.moving[v] for v in chosen), np.asarray(factors, float)]
        found.append([np.broadcast_to(array, count) for array in arrays])
    return found


def _with_data_worked_out(piece: Placed) -> Placed:
    """Functions of data alone, such as `exp(-t[i])`, become data."""

    def is_data(node: Expr) -> bool:
        return leaves(node) <= piece.data.keys() and not is_comparison(node)

    if len(piece.owners) < LONG or not piece.data or at_risk(piece.expr):
        return piece
    symbols, data = dict[Expr, Expr](), dict(piece.data)
    for part in filter(is_data, walk([piece.expr], is_data)):
        if leaves(part) and any(isinstance(node, Call) for node in walk([part], data.__contains__)):
            values = evaluated(part, {name: data[name] for name in variables(part)})
            if np.isfinite(values).all():  # or else a kernel may find a limit, as of 0*log(0)
                symbols[part] = sp.Symbol(f"`data{len(symbols)}")
                data[symbols[part]] = np.atleast_1d(values).astype(float)
    return piece._replace(data=data).only(substitute(piece.expr, symbols))


def _written_out(pieces: list[Placed]) -> Iterator[Shape]:
    """The terms that stand in no range, those of one shape together."""
    alike, unlike = defaultdict(list), defaultdict(list)
    for k, piece in enumerate(pieces):
        for term in addends(with_limits(piece.expr)):
            shape, found, numbers = shape_of(term)
            kinds = tuple(0 if v in piece.moving else 1 if v in piece.held else 2 for v in found)
            sources = [piece[1 + kind][v][0] for kind, v in zip(kinds, found, strict=True)]
            alike[shape, kinds].append((k, term, sources, numbers))
    for (shape, kinds), terms in alike.items():
        if len(terms) < _ALIKE:
            for k, term, _, _ in terms:
                unlike[k].append(term)
            continue
        which, _, sources, numbers = zip(*terms, strict=True)
        inputs: list[dict[Expr, np.ndarray]] = [{}, {}, {}]
        for k, (kind, values) in enumerate(zip(kinds, zip(*sources, strict=True), strict=True)):
            inputs[kind][sp.Symbol(f"`v{k}")] = np.array(values)
        table = np.reshape(constants([n for row in numbers for n in row]), (len(terms), -1))
        inputs[2] |= {sp.Symbol(f"`n{k}"): values for k, values in enumerate(table.T.copy())}
        owners = np.array([pieces[k].owners[0] for k in which])
        order = owners.argsort(kind="stable")
        moving, held, data = ({v: at[order] for v, at in kind.items()} for kind in inputs)
        yield Shape(shape, moving, held, data, owners[order])
    for k, parts in sorted(unlike.items()):
        yield Shape(*pieces[k].only(Plus(*parts) if parts[1:] else parts[0]))
