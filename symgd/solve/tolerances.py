"""Every tolerance, with its reason."""

import numpy as np

EPS = float(np.finfo(float).eps)
STEEPEST = 1e120  # stands for an infinite slope; its square is still finite
