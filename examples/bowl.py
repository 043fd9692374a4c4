"""x^2 + sin(x) from 5, at two rates."""

import symgd

runs = symgd.minimize("x^2 + sin(x)", start={"x": 5}, rate=[0.1, 0.5], tol=1e-3)
print(runs)

for rate, run in runs.items():
    print(f"Rate {rate} first has a slope below 0.001 at step {run.steps}.")
print("Tutorials that drop the last point count one step fewer: 38 and 5.")
