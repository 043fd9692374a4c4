"""Real solutions of systems of equations, by steps that each keep every solution."""
