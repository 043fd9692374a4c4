"""Formulas compiled to NumPy, and the objectives that evaluate them."""
