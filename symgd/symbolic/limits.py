"""How large a formula may be. Each limit lies well above real use."""

LENGTH = 200_000  # characters typed, or nodes of a SymPy expression
DEPTH = 100  # operations nested in one another
DIGITS = 400  # characters in one number
TERMS = 10_000_000  # terms of all sums and families together
VARIABLES = 10_000_000  # counting each entry of an array
MEMBERS = 5_000_000  # constraints, counting each member of a family
ENTRIES = 25_000_000  # of the Jacobian, and of the Hessian's upper triangle, term by term
WRITTEN_PARTS = 500_000  # nodes of a formula once its definitions are written out
WRITTEN_OUT = 2_000  # terms of a sum in a model, which is written out
SWELL = 1_500_000  # pieces put together while one set of derivatives is taken
PRINTED = 5_000_000  # nodes of a derivative that is written as one formula
PRINTED_HESSIAN = 100  # variables whose second derivatives are written out
STATES = 200  # of differential equations
SENSITIVITIES = 4_000  # those states times their parameters
INPUT_ROWS = 100_000  # of a column that drives them, at each of which the integrator stops
DENSE_FIT = 10_000  # parameters of one fit
DENSE = 3_000  # parameters, for a method that couples every pair of them
