"""Among the sums of a model, those that multiply a matrix of data by a vector of parameters."""

from collections.abc import Collection

from sympy import Expr

from .algebra import subtract
from .tree import Indexed, RowProduct, Sum, Times, exact, walk


def paired_entries(node: Expr) -> tuple[Expr, ...]:
    """The two entries of `sum(w[j]*x[j], j = ...)`, or none for anything else."""
    if not (type(node) is Sum and isinstance(node.args[0], Times)):
        return ()
    factors, index = node.args[0].args, node.args[1]
    if len(factors) != 2 or not all(isinstance(f, Indexed) and len(f.args) == 2 for f in factors):
        return ()
    in_step = all(exact(subtract(factor.args[1], index)) is not None for factor in factors)
    return factors if in_step else ()


def matrix_product(node: Expr, columns: Collection[str]) -> RowProduct | None:
    arrays = sorted(
        (entry.args[0] for entry in paired_entries(node)), key=lambda a: a.name in columns
    )
    return RowProduct(*arrays) if [a.name in columns for a in arrays] == [False, True] else None


def matrix_products(expr: Expr, columns: Collection[str]) -> dict[Expr, RowProduct]:
    return {node: found for node in walk([expr]) if (found := matrix_product(node, columns))}
