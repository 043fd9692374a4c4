"""Every tolerance, with its reason."""

import numpy as np

EPS = float(np.finfo(float).eps)
