"""The model of an output that is drawn from a distribution."""

from collections.abc import Collection, Sequence

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from ..symbolic.algebra import negative
from ..symbolic.losses import SIGNAL, Drawn
from ..symbolic.printing import brief
from ..symbolic.problem import Model
from ..symbolic.tree import ONE, difference, drawn_from, names
from .weighing import Weighing

_LOSS = Drawn("likelihood", SIGNAL)


def refuse_misplaced_options(lines: Sequence[Expr], weighing: Weighing) -> None:
    """Those of a distribution and those of a residual do not go together. Nor do their lines."""
    plain = [line for line in lines if drawn_from(line.args[1]) is None]
    given = {"support": weighing.support, "censored": weighing.censored}
    if len(plain) == len(lines):
        for option in (option for option, value in given.items() if value):
            raise InputError(
                f"{option} applies to a distribution. Write the model as "
                f"{brief(plain[0].args[0])} ~ normal(..., s), or drop {option}."
            )
        return
    for left, right in (line.args for line in plain):
        raise InputError(
            f"Beside a distribution, every measured line needs one. Write {brief(left)} ~ "
            f"normal({brief(right, 40)}, s), with a new name for s."
        )
    if weighing.loss != "squares":
        raise InputError("A distribution scores each row itself, so it takes no loss. Drop it.")
    for option in (option for option in ("sigma", "x_sigma") if getattr(weighing, option)):
        raise InputError(
            f"A distribution says how each row scatters, so it takes no {option}. "
            "Put the uncertainty among its arguments, as in y ~ normal(a*x, dy)."
        )
    known = names(*(line.args[0] for line in lines))
    for option, pairs in given.items():
        for key in (key for key, _ in pairs if key is not None and key not in known):
            raise InputError(
                f"{option} names {key}, which stands on the left of no ~.{did_you_mean(key, known)}"
            )


def drawn_model(
    line: Expr, name: str, left: Expr, right: Expr, parameters: Collection[str], weighing: Weighing
) -> Model:
    """The sides are given with the definitions written out."""
    from .distributions import read_distribution  # plain fits need none of it

    for parameter in (other for other in names(left) if other in parameters):
        raise InputError(
            f"{parameter} stands on the left of ~, where only columns may. Check its spelling"
            + (", or move it to the right side." if left.args else ".")
        )

    def own[T](pairs: Sequence[tuple[str | None, T]]) -> T | None:
        return next((v for key, v in pairs if key is None or key in names(line.args[0])), None)

    marks = own(weighing.censored)
    censored = None if marks is None else sp.Symbol(marks)
    distribution = read_distribution(left, right, own(weighing.support), censored)
    if distribution is None:
        raise InputError(f"The right side of {name} ~ ... is no distribution of {name}. Write =.")
    signal, mean = negative(distribution.log_likelihood), distribution.mean
    inputs = [other for other in names(right) if other not in (*parameters, *names(left))]
    return Model(
        left,
        mean,
        tuple(dict.fromkeys([*names(left), *inputs, *filter(None, [marks])])),
        _LOSS,
        difference(left, mean),
        ONE,
        signal,
        mean,
        tuple(inputs),
        line=line,
        name=name,
        distribution=distribution,
    )
