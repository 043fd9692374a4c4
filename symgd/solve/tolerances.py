"""The tolerances that verdicts rest on, each with its reason.

None has units. A cost is measured against its *noise*, the bound on its rounding error that is
derived with it. A distance is measured against the variable's own size. The settings of a single
method, such as how fast a trust region grows, stand beside that method.
"""

import numpy as np

EPS = float(np.finfo(float).eps)

# Multiples of the noise.
NEGLIGIBLE = 16  # a predicted reduction below this is none; the bound ignores small factors
SIGNIFICANT = 64  # two costs differ, with room for the errors of both
CLEAR = 1e3  # an effect stands well clear of rounding, such as the force on a bound
PROBE_RISE = 4096  # enough to measure, and too little to leave the quadratic model

# Shares of a cost.
SAME_COST = 1e-11  # two finished runs that are this close ended equally well
ROUGH_COST = 1e-8  # likewise for the ends of a search, which have about half the digits

# Shares of a variable's size.
HALF_DIGITS = 1e-8  # how closely costs alone can place a minimum: the root of EPS
DUST = 1e-13  # of the largest size that it has had: what rounding leaves of a true zero
RESOLVED = 1e-4  # a fit determines a parameter if noise blurs it by less than this

# Growth of a variable, as a multiple of its start.
FAR = 1e40  # no choice of units explains this, so the run stops
RUNAWAY = 1e4  # after this, a run that found no optimum is taken to be leaving for good

# Scaled curvature, whose diagonal is 1.
SINGULAR = 1e-14  # an eigenvalue below this is rounding
WEAK = 1e-12  # below this a Hessian has too few digits left, and only a fit's factor has some

# The precision of a model's values, as a share of their size.
INEXACT = 1e-12  # above this, its errors are those of a numerical method, and swamp all rounding

# The range of floats.
STEEPEST = 1e120  # stands for an infinite slope
HUGE = 1e140  # its square is about to overflow, and the square of its inverse to underflow
ABYSS = -1e200  # a cost below this, and FAR times its start, has no lower limit
ALIKE = 1e-6  # the share of a distance from the origin by which equal ones may differ
