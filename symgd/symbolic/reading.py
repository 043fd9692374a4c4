"""Settle what each name means: a constant, a column, a fixed value or a parameter."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Expr

from ..errors import InputError, did_you_mean
from .algebra import add, multiply
from .calculus import differentiate
from .convert import from_sympy
from .functions import is_comparison
from .grammar import Parsed, parse
from .losses import read_loss
from .printing import brief, chain
from .problem import Constraint, Model, Problem, Verb
from .tree import (
    MINUS_ONE,
    ONE,
    TWO,
    Call,
    Indexed,
    Power,
    Sum,
    Times,
    difference,
    is_call,
    leaves,
    names,
    rewrite,
    substitute,
    walk,
)

type Formula = str | sp.Basic


def parsed(formula: Formula, allow_heading: bool = True) -> Parsed:
    if isinstance(formula, str):
        return parse(formula, allow_heading)
    if not isinstance(formula, sp.Basic):
        kind = type(formula).__name__
        raise InputError(f"A formula is a string or a SymPy expression, not a {kind}.")
    expr = from_sympy(formula)
    return Parsed(expr, quoted=frozenset(names(expr)))


def with_constants(source: Parsed, claimed: Collection[str]) -> Expr:
    """`pi`, and `e` where it is raised to a power, unless the user has claimed the name."""
    e = sp.Symbol("e")
    constants = {"pi": sp.pi}
    if any(isinstance(node, Power) and node.args[0] == e for node in walk([source.expr])):
        constants["e"] = sp.E
    taken = {*claimed, *source.quoted, *source.heading}
    meant = {sp.Symbol(name): value for name, value in constants.items() if name not in taken}
    return substitute(source.expr, meant)


def refuse_unknown(given: Iterable[str], known: Collection[str], role: str) -> None:
    for name in given:
        if name not in known:
            listed = ", ".join(list(known)[:12]) + (", ..." if len(known) > 12 else "")
            raise InputError(
                f"{role} names {name}, which is not among the parameters ({listed})."
                + did_you_mean(str(name), known)
            )


@lru_cache(maxsize=128)
def read_function(
    verb: Verb,
    formula: Formula,
    declared: frozenset[str] = frozenset(),
    fixed: tuple[str, ...] = (),
    subject_to: tuple[Formula, ...] = (),
) -> Problem:
    """A formula to minimise or maximise. Declared names have a start, a bound or a value."""
    source = parsed(formula)
    expr = with_constants(source, declared)
    if is_call(expr, "=") and expr.args[0].is_Symbol and expr.args[0] not in leaves(expr.args[1]):
        expr = expr.args[1]  # `cost = ...` only names the formula
    if is_comparison(expr):
        raise InputError(
            f"{verb} takes an expression, and {brief(expr)} is a comparison. Give constraints "
            "with subject_to, and fit a model to data with fit."
        )
    constraints = _constraints(subject_to, declared)
    roots = [expr, *(constraint.expr for constraint in constraints)]
    if any(is_call(node, "dot") for node in walk(roots)):
        raise InputError("dot(w, x) needs the data of a fit. Here, write sum(w[i]*x[i], i = 1..n).")
    used = sorted(names(*roots), key=_natural_order)
    _refuse_run_together(used, used, {*declared, *source.quoted, *source.heading})
    return _problem(verb, expr, used, fixed, constraints)


def is_model(formula: Formula) -> bool:
    return is_call(parsed(formula).expr, "=")


def columns_by_custom(
    formula: Formula, wrt: Collection[str], declared: Collection[str]
) -> list[str]:
    """With no data to look at: the left side and x, t, x1, x2..., or all but the chosen names."""
    used, on_left, _, letters = model_names(formula)
    customary = [name for name in used if re.fullmatch(r"[xXt](_?[1-9]\d*)?", name)]
    inputs = [name for name in customary if name not in (*wrt, *declared)] or [
        x for x in letters if x == "x"
    ]
    if wrt and not inputs:
        inputs = [name for name in used if name not in (*wrt, *declared, "pi", "e")]
    return list(dict.fromkeys([*on_left, *inputs]))


def with_respect_to(problem: Problem, chosen: tuple[str, ...]) -> Problem:
    """The same problem with all other names held constant."""
    if not chosen:
        return problem
    refuse_unknown(chosen, problem.parameters, "wrt")
    rest = [name for name in problem.parameters if name not in chosen]
    return replace(problem, parameters=chosen, fixed=(*problem.fixed, *rest))


@lru_cache(maxsize=128)
def model_names(formula: Formula) -> tuple[list[str], list[str], list[str], list[str]]:
    """A model's names: all, those on the left, those in `dot`, and the letters of its words."""
    source = parsed(formula)
    left, right = _sides(source, source.expr)
    dotted = [name for node in walk([right]) if is_call(node, "dot") for name in names(node)]
    words = [name for name in names(right) if _is_run_of_letters(name, source)]
    on_left = [name for name in names(left) if name not in ("pi", "e") or left.is_Symbol]
    return names(left, right), on_left, dotted, list(dict.fromkeys("".join(words)))


@lru_cache(maxsize=128)
def read_model(
    verb: Verb,
    formula: Formula,
    columns: tuple[str, ...],
    rows: int | None = None,
    declared: frozenset[str] = frozenset(),
    fixed: tuple[str, ...] = (),
    subject_to: tuple[Formula, ...] = (),
    loss: str = "squares",
    sigma: str | None = None,
    x_sigma: tuple[tuple[str | None, str], ...] = (),
) -> Problem:
    source = parsed(formula)
    left, right = _sides(source, with_constants(source, {*declared, *columns}))
    notes = []
    if not set(names(right)) & set(columns):
        words = [
            name
            for name in names(right)
            if _is_run_of_letters(name, source)
            and name not in declared
            and set(name) & (set(columns) - set(names(left)))
        ]
        right = _as_products(right, words)
        notes += [f"{word} is read as {'*'.join(word)}." for word in words]
    used = names(left, right)
    parameters = [name for name in used if name not in columns]
    for name in declared.intersection(columns):
        raise InputError(f"{name} is a column, so it takes no start, bound or value. Rename one.")
    _refuse_run_together(parameters, used, {*declared, *source.quoted})
    for node in walk([left, right]):
        if isinstance(node, Indexed) and node.args[0].name in columns:
            raise InputError(f"A model describes one row. Write {node.args[0]} with no index.")
        if is_call(node, "dot") and [
            arg.is_Symbol and arg.name in columns for arg in node.args if arg.is_Symbol
        ] not in ([True, False], [False, True]):
            raise InputError(
                f"{brief(node)} needs a vector of parameters and a matrix of data, such as "
                "dot(w, x) with the columns x1, x2, ..."
            )
    inputs = tuple(name for name in names(right) if name in columns)
    model = _model(left, right, used, parameters, inputs, loss, sigma, x_sigma)
    constraints = _constraints(subject_to, declared)
    for constraint in constraints:
        refuse_unknown(names(constraint.expr), parameters, f"The constraint {constraint}")
    notes += [model.loss.reading] if model.loss.reading else []
    return _problem(
        verb, Call("=", left, right), parameters, fixed, constraints, model, rows, notes
    )


def _model(
    left: Expr,
    right: Expr,
    used: list[str],
    parameters: list[str],
    inputs: tuple[str, ...],
    loss_text: str,
    sigma: str | None,
    x_sigma: tuple[tuple[str | None, str], ...],
) -> Model:
    moving = {leaf for leaf in leaves(right) if names(leaf)[0] in parameters}
    loss, signal, prediction = read_loss(loss_text, right, moving)
    if (sigma or x_sigma) and not loss.of_residual:
        raise InputError(f"sigma and x_sigma weigh residuals, so they cannot go with {loss.name}.")
    uncertain = []
    for name, errors in x_sigma:
        if name not in inputs and (name is not None or len(inputs) != 1):
            raise InputError(
                f"x_sigma must say which of the model's columns ({', '.join(inputs)}) has the "
                f"errors {errors}, as in x={errors}."
            )
        uncertain.append((name or inputs[0], errors))
    spreads = [sp.Symbol(sigma)] if sigma else []
    spreads += [multiply(differentiate(right, sp.Symbol(x)), sp.Symbol(dx)) for x, dx in uncertain]
    residual, spread = difference(left, right), spreads[0] if spreads else ONE
    if uncertain:  # the effective variance: an error in x counts as much as the slope makes of it
        spread = Call("sqrt", add(*(Power(part, TWO) for part in spreads)))
    if spreads:
        residual = Times(residual, Power(spread, MINUS_ONE))
    columns = [name for name in names(residual) if name not in parameters]
    return Model(
        left,
        right,
        tuple(columns),
        loss,
        residual,
        spread,
        residual if loss.of_residual else signal,
        prediction,
        inputs,
        sigma,
        tuple(uncertain),
        scale_name=next(
            n for n in ("δ" + "_" * k for k in range(99)) if n not in (*used, *columns)
        ),
    )


def _problem(
    verb: Verb,
    formula: Expr,
    used: list[str],
    fixed: tuple[str, ...],
    constraints: tuple[Constraint, ...],
    model: Model | None = None,
    rows: int | None = None,
    notes: Sequence[str] = (),
) -> Problem:
    refuse_unknown(fixed, used, "fixed")
    roots = [formula, *(constraint.expr for constraint in constraints)]
    vectors = _vectors(roots, used)
    counts = {
        name for node in walk(roots) if isinstance(node, Sum) for name in names(*node.args[2:])
    }
    if verb == "derive":  # the limit of a sum may stay a symbol
        fixed = (*fixed, *(name for name in used if name in counts and name not in fixed))
    parameters = tuple(name for name in used if name not in fixed)
    if not parameters:
        raise InputError(f"{brief(formula)} has no free parameter. Give it a name that can vary.")
    for name in counts.intersection(parameters):
        raise InputError(f"{name} is the limit of a sum. Give it a value with fixed, or a number.")
    return Problem(
        verb, formula, parameters, fixed, vectors, constraints, model, rows, tuple(notes)
    )


def _vectors(roots: list[Expr], used: list[str]) -> frozenset[str]:
    """The names that have entries, none of which may also stand alone."""

    def holds_vector(node: Expr) -> bool:
        return isinstance(node, Indexed) or is_call(node, "dot")

    outer = list(walk(roots, holds_vector))
    vectors = {node.args[0].name for node in walk(roots) if isinstance(node, Indexed)}
    vectors |= {name for node in outer if is_call(node, "dot") for name in names(node)}
    for node in outer:
        if node.is_Symbol and node.name in vectors:
            raise InputError(f"{node} is a vector, and also stands alone. Index it, or rename one.")
    _refuse_stray_indices(roots)
    return frozenset(vectors.intersection(used))


def _refuse_stray_indices(roots: list[Expr]) -> None:
    indices = {node.args[1] for node in walk(roots) if isinstance(node, Sum)}
    free: dict[Expr, set[Expr]] = {}
    bound: dict[Expr, set[Expr]] = {}
    for node in walk(roots if indices else []):
        free[node] = set().union(*(free[arg] for arg in node.args), {node} & indices)
        bound[node] = set().union(*(bound[arg] for arg in node.args))
        if isinstance(node, Sum):
            term, index, first, last = node.args
            if index in bound[node]:
                raise InputError(f"Two nested sums share the index {index}. Rename one.")
            free[node] = (free[term] - {index}) | free[first] | free[last]
            bound[node].add(index)
    for index in set().union(*(free.get(root, ()) for root in roots)):
        raise InputError(f"{index} is the index of a sum, and stands outside it too. Rename one.")


def _sides(source: Parsed, expr: Expr) -> tuple[Expr, Expr]:
    if source.heading and not is_comparison(expr):
        return sp.Symbol(source.heading[0]), expr
    if not is_call(expr, "="):
        raise InputError(
            f"A model has one '=' with the measured column on its left, as in y = m*x + c. "
            f"This is {brief(expr)}."
        )
    return expr.args


def _constraints(formulas: Iterable[Formula], declared: Collection[str]) -> tuple[Constraint, ...]:
    found = []
    for formula in formulas:
        expr = with_constants(parsed(formula, False), declared)
        links = chain(expr) if is_comparison(expr) else []
        if not links or any(link.name == "!=" for link in links):
            raise InputError(f"The constraint {brief(expr)} needs =, <= or >=, as in x + y <= 10.")
        # The best point may lie on the boundary, so < is read as <=.
        found += [
            Constraint(link.args[0], link.name.rstrip("=") + "=", link.args[1]) for link in links
        ]
    return tuple(found)


def _is_run_of_letters(name: str, source: Parsed) -> bool:
    return 2 <= len(name) <= 3 and name.isalpha() and name not in source.quoted and name != "pi"


def _as_products(expr: Expr, words: list[str]) -> Expr:
    """`ax^2` as `a*x^2`: a power belongs to the last letter."""
    products = {sp.Symbol(word): Times(*map(sp.Symbol, word)) for word in words}
    split = set(products.values())

    def change(node: Expr) -> Expr:
        if isinstance(node, Power) and node.args[0] in split and node.args[1] is not MINUS_ONE:
            *front, last = node.args[0].args
            split.add(product := Times(*front, Power(last, node.args[1])))
            return product
        if isinstance(node, Times):
            return Times(*(f for arg in node.args for f in (arg.args if arg in split else [arg])))
        return products.get(node, node)

    return rewrite(expr, change)


def _refuse_run_together(parameters: list[str], used: list[str], claimed: Collection[str]) -> None:
    letters = {name for name in used if len(name) == 1}
    for name in parameters:
        if len(name) == 2 and name not in claimed and set(name) <= letters:
            raise InputError(
                f"{name} could be the product {name[0]}*{name[1]} or a name of its own. "
                f"Write {name[0]}*{name[1]}, or `{name}` in backticks, or give {name} a start."
            )


def _natural_order(name: str) -> list[tuple[int, str]]:
    """x2 before x10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part) if k % 2 else 0, part) for k, part in enumerate(parts)]
