"""What an array holds. These are one type to a checker; the names are for the reader."""

import numpy as np

Floats = np.ndarray
Mask = np.ndarray
Indices = np.ndarray
