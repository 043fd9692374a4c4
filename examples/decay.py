"""A nonlinear fit with no start values.

decay.csv is simulated: 5*exp(-t/2.5) + 0.8, with normal errors of the size in its dy column.
"""

from pathlib import Path

import symgd

result = symgd.fit(
    "y = a*exp(-t/tau) + b",
    Path(__file__).with_name("decay.csv"),
    sigma="dy",
    derived="half_life = tau*log(2)",
)
print(result)
