"""How often a fit with no start is as good as one started from the truth.

python benchmarks/no_start.py [FITS_PER_FAMILY] [SEED]
"""

import sys
import time

import numpy as np
from families import FAMILIES, draw

import symgd


def main(count=20, seed=0):
    good = total = 0
    times = []
    for index, name in enumerate(FAMILIES):
        for case in range(count):
            formula, truth, data = draw(name, np.random.default_rng([seed, index, case]))
            informed = symgd.fit(formula, data, start=truth, search="local")
            began = time.perf_counter()
            blind = symgd.fit(formula, data)
            times.append(time.perf_counter() - began)
            right = blind.rss <= informed.rss * (1 + 1e-6) and blind.success >= informed.success
            good, total = good + right, total + 1
            if not right:
                print(
                    f"  {name} {case}: {blind.verdict}, "
                    f"rss {blind.rss / informed.rss:.4g} times that from the truth"
                )
        print(
            f"{name:18} median {np.median(times[-count:]):.2f} s, "
            f"slowest {max(times[-count:]):.2f} s",
            flush=True,
        )
    print(f"{good} of {total} as good ({good / total:.1%}), median {np.median(times):.2f} s")
    return good >= 0.98 * total


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
