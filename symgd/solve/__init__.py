"""Descent on any objective that gives its derivatives. Everything here is NumPy."""
