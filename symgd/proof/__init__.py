"""Bounds on the best cost, by branch and bound."""
