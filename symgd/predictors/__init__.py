"""Functions with no closed form: integrals, roots, and states of differential equations."""
