"""The start that `start="random"` stands for."""

from dataclasses import replace

import numpy as np

from ..compile.compiled import Compiled
from ..solve.objective import Order
from .options import Options

_DRAWS = 24  # to find a point where the formula has a value


def with_start_drawn(compiled: Compiled, options: Options) -> Options:
    """Evenly between two bounds; else from -1 to 1, moved to lie inside a single bound."""
    if not options.random_start:
        return options
    rng, box = np.random.default_rng(options.seed), compiled.bounds
    is_closed = np.isfinite(box.low) & np.isfinite(box.high)
    for attempt in range(_DRAWS):
        # Where that is outside the domain, positive values are likelier to do, and then larger.
        size = 10.0 ** (attempt // 4)
        low, high = -size * (attempt % 2 == 0), size
        shift = np.maximum(box.low - low, 0) + np.minimum(box.high - high, 0)
        lows, highs = np.where(is_closed, [box.low, box.high], [low + shift, high + shift])
        share = rng.random(compiled.layout.size)
        point = box.clip((1 - share) * lows + share * highs)
        if np.isfinite(compiled.objective()(point[None], Order.COST).cost[0]):
            break
    return replace(options, start=compiled.layout.named(point))
