"""A derivation as a Python module, whose functions `scipy.optimize.minimize` accepts."""

import re
from inspect import getsource
from typing import Any

from ...codegen.program import Language, Program
from ...symbolic.special import HELPERS, NAMESPACE, SPECIAL
from . import Style


class _Python(Language):
    """All rows of a model are worked out at once, as arrays."""

    assignment = "{} = {}"
    loop = "for {} in range({}, {}):"
    loop_end = ()
    addition = "{} += {}"
    row_addition = "{} += mean({})"
    cell = "{}"
    matrix_cell = "{}[:, {}]"
    hessian_cell = "h[{}, {}]"
    as_real = "float64({})"
    as_whole = "round({})"


def render(derivation: Any, style: Style) -> str:
    program = Program(derivation, _Python())
    size, names = program.layout.size, ["p", *(name for name, _ in program.arguments)]
    undefined = f" + where(isnan(value({', '.join(names)})), float('nan'), 0.0)"
    zero = undefined if program.has_domain else ""
    results = {
        "value": ("cost", "0.0"),
        "gradient": ("g", f"zeros({size}){zero}"),
        "hessian": ("h", f"zeros(({size}, {size})){zero}"),
    }
    code, flat = "", {name for name, kind in program.arguments if kind == "array"}
    for function, (unpacking, work) in program.bodies().items():
        result, empty = results[function]
        arrays = [f"{name} = asarray({name}, float){'.ravel()' * (name in flat)}" for name in names]
        body = [*arrays, *unpacking, f"{result} = {empty}", *work, f"return {result}"]
        code += f'\n\n\n@errstate(all="ignore")\ndef {function}({", ".join(names)}):'
        code += "".join(f"\n    {line}" for line in body)
    words = re.findall(r"\w+(?=\()|(?<=, )nan(?=,)", code)
    called = set(words) & NAMESPACE.keys() - {"gradient", "round"}
    helpers = {helper.__name__: helper for helper in HELPERS if helper.__name__ in called}
    code = "".join(f"\n\n\n{getsource(helper).rstrip()}" for helper in helpers.values()) + code
    modules = {"numpy": called - {*SPECIAL, *helpers}, "scipy.special": called & {*SPECIAL}}
    imports = [
        f"from {module} import {', '.join(sorted(used))}"
        for module, used in modules.items()
        if used
    ]
    return "\n".join([*(f"# {line}".rstrip() for line in program.comments()), "", *imports]) + code
