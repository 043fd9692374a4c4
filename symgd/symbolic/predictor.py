"""Functions with no closed form, which a formula holds like any other.

A `Predicted` node applies a `Predictor` to arguments. The predictor keeps its own formulas out of
sight, in placeholders, so the node is differentiated, substituted into and compiled with no
knowledge of its kind.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol, Self

from sympy import Expr

from .functions import FUNCTIONS
from .tree import Call, Node, rewrite, walk

type Evaluate = Callable[..., Sequence[Any]]  # arrays that broadcast, to a value for each formula


class Compiler(Hashable, Protocol):
    def __call__(
        self,
        exprs: Sequence[Expr],
        inputs: Sequence[Expr | tuple],
        arrays: Sequence[Expr] = (),
        floats: bool = False,
    ) -> Evaluate: ...


class Predictor(ABC):
    """Each kind is a frozen dataclass, since it is compared, hashed and pickled."""

    tolerance: float  # of its values, as a share of their size
    rule = "derivative of a numerical solution"  # what a derivation calls its `partial`
    expense: float = 16  # about how many times as long as a closed form it takes

    @abstractmethod
    def partial(self, args: tuple[Expr, ...], k: int) -> Expr:
        """The derivative for argument k."""

    @abstractmethod
    def written(self, args: tuple[Expr, ...]) -> Expr:
        """What reports show in its place."""

    @abstractmethod
    def likeness(self, args: tuple[Expr, ...]) -> Expr:
        """A closed form with its arguments in like roles, from which a search reads scales."""

    def for_sympy(self, args: tuple[Expr, ...]) -> Expr:
        """What stands in its place in the expressions that users get."""
        return self.written(args)

    def kinks(self, args: tuple[Expr, ...]) -> list[Expr]:
        """Closed forms that are 0 where its derivatives jump."""
        return []

    def vanishes(self, args: tuple[Expr, ...]) -> bool:
        """Whether it is plainly 0 at these arguments."""
        return False

    def observation(self, args: tuple[Expr, ...]) -> Expr | None:
        """The measured column among its arguments that chooses one of several values."""
        return None

    @property
    def family(self) -> Hashable:
        """Those of one family that have the same arguments are worked out together."""
        return self

    @abstractmethod
    def compiled(self, members: Sequence[Self], compile_: Compiler) -> Evaluate:
        """From the arguments to the values of these members, NaN where there is none."""


class Predicted(Node, Expr):
    predictor: Predictor

    def __new__(cls, predictor: Predictor, *args: Expr) -> Any:
        node = cls._shared("", args, predictor)
        node.predictor = predictor
        return node

    def __getnewargs__(self) -> tuple:
        return (self.predictor, *self.args)

    @property
    def func(self) -> Callable[..., Expr]:
        return partial(Predicted, self.predictor)


def predicted_in(exprs: Iterable[Expr]) -> list[Predicted]:
    return [node for node in walk(exprs) if isinstance(node, Predicted)]


def expense_of(expr: Expr, columns: Iterable[Expr]) -> float:
    """That of its dearest part. One that is the same in all rows counts as a usual predictor."""
    calls = (node for node in walk([expr]) if isinstance(node, Call) and node.name in FUNCTIONS)
    predicted = (
        (Predictor if node.leaves.isdisjoint(columns) else node.predictor).expense
        for node in predicted_in([expr])
    )
    return max([1.0, *predicted, *(FUNCTIONS[call.name].expense for call in calls)])


def observations_in(exprs: Iterable[Expr]) -> list[Expr]:
    found = (node.predictor.observation(node.args) for node in predicted_in(exprs))
    return [column for column in dict.fromkeys(found) if column is not None]


def likeness(expr: Expr) -> Expr:
    """With a closed form in the place of each predicted value."""

    def closed(node: Expr) -> Expr:
        return likeness(node.predictor.likeness(node.args)) if isinstance(node, Predicted) else node

    return rewrite(expr, closed)
