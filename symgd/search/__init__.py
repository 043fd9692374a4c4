"""Where to start: many descents at once, from starts that the formula and the data suggest."""
