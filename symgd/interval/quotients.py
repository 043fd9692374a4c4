"""Products that have a limit where their factors are 0 and infinite, as sin(u)/u has."""

from fractions import Fraction

from .tape import UNIT, Ratio, Tape, Value

type Powers = list[tuple[Value, Ratio]]  # the factors of a product, with their exponents

_FACTORS = 20  # beyond which a product stays whole


def product_with_limits(tape: Tape, factors: list[Value]) -> Value:
    """A factor that is 0 with its argument gives that up, if another factor then cancels."""
    operations = [tape.operations[factor.node] for factor in factors]
    if not any(name == "power" and exponent < 0 for name, _, exponent in operations):
        return tape.multiply(*factors)
    powers = [power for factor in factors for power in _powers(tape, factor)]
    signs = {base.node: exponent > 0 for base, exponent in powers if tape.holds[base.node]}
    found: Powers = []
    for base, exponent in powers:
        parts = _vanishing(tape, base.node) if exponent.denominator == 1 else []
        cancels = any(signs.get(part.node) == (e * exponent < 0) for part, e in parts)
        found += [(part, e * exponent) for part, e in parts] if cancels else [(base, exponent)]
    if found == powers:
        return tape.multiply(*factors)
    return tape.multiply(*(tape.power(*power) for power in found))


def _powers(tape: Tape, value: Value, outer: Ratio = 1) -> Powers:
    found: Powers = []
    waiting = [(value, outer)]
    while waiting:
        (factor, node), exponent = waiting.pop()
        name, args, detail = tape.operations[node]
        if factor != 1:
            found.append((Value(factor), exponent))
        if name == "product" and len(found) + len(waiting) < _FACTORS:
            waiting += [(Value(1, arg), exponent) for arg in args]
        elif name == "linear" and len(args) == 1:
            waiting.append((Value(detail[0], args[0]), exponent))
        elif name == "power" and detail.denominator == 1:
            waiting.append((Value(1, args[0]), exponent * detail))
        else:
            found.append((Value(1, node), exponent))
    return found


def _vanishing(tape: Tape, node: int) -> Powers:
    """sin(u), exp(u) - 1 or 1 - cos(u), as a power of u and what is not 0 there."""
    name, args, detail = tape.operations[node]
    scale = 1
    if name == "linear" and len(args) == 2 and args[0] == UNIT and detail[0] == -detail[1]:
        scale, (inner, args, _) = detail[1], tape.operations[args[1]]
        name = inner + "m1"
    if name not in ("sin", "expm1", "cosm1"):
        return []
    u = Value(1, args[0])
    if name == "cosm1":
        half = tape.call("sinc", u.times(Fraction(1, 2)))
        return [(Value(Fraction(-scale, 2)), 1), (half, 2), *_powers(tape, u, 2)]
    rest = tape.call("sinc" if name == "sin" else "exprel", u)
    return [(Value(scale), 1), (rest, 1), *_powers(tape, u)]
