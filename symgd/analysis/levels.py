"""What it costs the errors of a fit that the noise levels of its outputs are estimated.

A level from few values is too low on average, and weighs its output by chance. The covariance
allows for both to first order (Kenward and Roger, 1997), and each interval takes its own degrees of
freedom (Satterthwaite, 1946).
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..compile.fit import Fit
from ..solve.objective import Order
from ..symbolic.tree import ONE


@dataclass(frozen=True)
class Levels:
    shares: Floats  # each level's part of the information, in units that make the sum the identity
    cells: Floats

    @classmethod
    def of(cls, fit: Fit, point: Floats, columns: Floats) -> Levels:
        """The products of the columns are the inverse of the information."""
        model, rows, roots, cells = fit.model, fit.source.rows, [], []
        for level in model.levels:
            own = fit.rows(fit.row(model.at_level(level, model.signal)))
            roots.append(own(point[None], Order.GAUSS_NEWTON).curvature.data[0] @ columns)
            cells.append(rows * fit.mean(model.at_level(level, ONE), point))
        return cls(np.array([root.T @ root * rows / 2 for root in roots]), np.array(cells))

    @property
    def _freedoms(self) -> Floats:
        """Its values, less what the parameters take of them."""
        return np.fmax(self.cells - np.linalg.trace(self.shares), 0.1)

    @property
    def inflation(self) -> Floats:
        """The root of what stands between the columns in the covariance."""
        shares = self.shares
        each = self.cells[:, None, None] * shares + 4 * (shares - shares @ shares)
        return np.linalg.cholesky(np.tensordot(1 / self._freedoms, each, 1))

    def freedom(self, directions: Floats) -> Floats:
        """Of each quantity, given its gradient times the columns."""
        parts = np.einsum("qi,kij,qj->qk", directions, self.shares, directions)
        parts = np.fmax(parts * self.cells / self._freedoms, 1e-300)
        return 1 / ((parts / parts.sum(axis=1, keepdims=True)) ** 2 @ (1 / self._freedoms))
