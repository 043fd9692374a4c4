"""Exact mathematics, by SymPy on inputs whose size shows them to be safe."""
