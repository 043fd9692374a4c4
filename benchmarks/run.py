"""Time every feature beside its peers, and print a Markdown table.

python benchmarks/run.py [GROUP ...]

Exits with 1 if a target is missed or an answer is worse than a peer's.
"""

import sys

import fits
import functions
import mixtures
import shell

CASES = fits.CASES | functions.CASES | shell.CASES | mixtures.CASES


def main(groups):
    if unknown := set(groups) - set(CASES):
        sys.exit(f"No group {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    print("| work | symgd | peer | its time | ratio | our answer |\n|---|---|---|---|---|---|")
    all_well = True
    for group in groups or CASES:
        for make in CASES[group]:
            lines, well = make().rows()
            print(*lines, sep="\n", flush=True)
            all_well &= well
    return all_well


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
