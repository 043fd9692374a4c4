"""Every critical point of a formula, its kind, and the extremes over a region."""
