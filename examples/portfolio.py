"""The least risky portfolio that gains 7% a year, with at most 30% in any one asset.

assets.csv is made up. Each asset moves by beta times the market, whose standard deviation is 15%,
and has a risk of its own besides.
"""

from pathlib import Path

import symgd

result = symgd.minimize(
    "(15*sum(beta[i]*w[i], i = 1..n))^2 + sum((risk[i]*w[i])^2, i = 1..n)",
    data=Path(__file__).with_name("assets.csv"),
    bounds={"w": (0, 0.3)},
    subject_to=["sum(w[i], i = 1..n) = 1", "sum(gain[i]*w[i], i = 1..n) >= 7"],
)
print(result)
