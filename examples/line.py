"""The line through (10, 6) and (20, 11), by plain gradient descent and by the default method."""

import symgd

points = {"x": [10, 20], "y": [6, 11]}

# The sequential update moves m first, and then c with the new m.
descent = symgd.fit(
    "y = m*x + c", points, start={"m": 8, "c": 3}, rate=1e-4, update="sequential", max_steps=100
)
print(descent.to_text(explain=True))
print(f"After 100 steps the line predicts {descent.predict(x=10).value} at x = 10, and not 6.")

exact = symgd.fit("y = m*x + c", points)
print(f"The default method gives {exact.params}.")
