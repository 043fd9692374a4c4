"""General constraints: an interior-point method, finished by Newton steps on the active set."""
