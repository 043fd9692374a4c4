"""Derivatives on a tape, in reverse mode (Griewank and Walther, 2008).

Their ranges bound the slope between any two points of a box. So at a kink they hold the slopes of
both sides, and they are unknown where the box touches a jump or a pole, or leaves a domain.
"""

from functools import cache

from sympy import Expr

from ..symbolic.calculus import partial
from ..symbolic.functions import FUNCTIONS
from ..symbolic.tree import Call
from .operations import enclosure_of
from .recording import Recorder, placeholders
from .tape import ONE, ZERO, Tape, Value


def gradient(tape: Tape, value: Value) -> list[Value]:
    adjoints = {value.node: [Value(value.factor)]}
    for node in reversed(tape.below([value.node])):
        args = tape.operations[node].args
        if args and node in adjoints:
            adjoint = tape.add(adjoints.pop(node))
            for k, arg in enumerate(args):
                if tape.holds[arg]:
                    slope = tape.multiply(adjoint, _slope(tape, node, k))
                    adjoints.setdefault(arg, []).append(slope)
    return [tape.add(adjoints.get(tape.variable(k).node, ())) for k in range(tape.size)]


def _slope(tape: Tape, node: int, k: int) -> Value:
    name, args, detail = tape.operations[node]
    if name == "linear":
        return Value(detail[k])
    smooth = _partial(tape, node, k)
    if enclosure_of(name, detail).breaks is None:
        return smooth
    return tape.add([smooth, tape.record("break", args, (name, detail))])


def _partial(tape: Tape, node: int, k: int) -> Value:
    name, nodes, detail = tape.operations[node]
    args = [_taken_apart(tape, arg) for arg in nodes]
    match name:
        case "product":
            return Value(1, nodes[1 - k])
        case "power":
            return tape.power(Value(1, nodes[0]), detail - 1).times(detail)
        case "x log x":
            return tape.add([ONE, tape.call("log", tape.call("abs", *args))])
        case "sinc" | "exprel":
            return tape.record(name, nodes, (detail or 0) + 1)
        case "break":
            return Value(1, node)
        case "where":  # any factor will do for the condition, whose own slope is 0 or unknown
            return [ONE, args[0], tape.add([ONE, args[0].times(-1)])][k]
        case "power sign":
            return ZERO
        case "power domain":  # which no slope bounds
            return tape.power(ZERO, -1)
    if detail is not None:  # an order
        args, k = [Value(detail), *args], k + 1
    if FUNCTIONS[name].infix or k < FUNCTIONS[name].orders:
        return ZERO if FUNCTIONS[name].infix else tape.power(ZERO, -1)
    recorder = Recorder(tape, dict(zip(placeholders(len(args)), args, strict=True)))
    return recorder(_template(name, len(args), k))


def _taken_apart(tape: Tape, node: int) -> Value:
    name, args, detail = tape.operations[node]
    return Value(detail[0], args[0]) if name == "linear" and len(args) == 1 else Value(1, node)


@cache
def _template(name: str, arity: int, k: int) -> Expr:
    return partial(Call(name, *placeholders(arity)), k)
