"""A smooth division of label space into overlapping regimes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Regimes:
    """Weights that sum to one everywhere, and have no jump in value or slope.

    Attributes
    ----------
    axis : (seams,) int
        The coordinate across which each seam lies.
    overlap : (seams, 2)
        Where each seam starts and ends.
    side : (regimes, seams) int
        -1 if the regime lies below the seam, +1 if above, 0 if the seam does not bound it.
    """

    axis: np.ndarray
    overlap: np.ndarray
    side: np.ndarray

    @classmethod
    def single(cls) -> "Regimes":
        """One regime that covers everything."""
        return cls(np.zeros(0, int), np.zeros((0, 2)), np.zeros((1, 0), int))

    def __len__(self) -> int:
        return len(self.side)

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """Each regime's weight, (points, regimes)."""
        crossed = self._crossed(coordinates)
        above = crossed**2 * (3 - 2 * crossed)
        shares = np.log(np.maximum(np.concatenate([1 - above, above], axis=1), 1e-30))
        weights = np.exp(shares @ self._sides)
        return np.where(weights > 1e-7, weights, 0.0)

    def log_slopes(self, coordinates: np.ndarray, regime: np.ndarray) -> np.ndarray:
        """The gradient of the logarithm of one regime's weight at each point."""
        side = self.side[regime]
        inside = self._crossed(coordinates)
        inside = np.where(side > 0, inside, 1 - inside)
        slope = 6 * (1 - inside) / np.maximum(inside * (3 - 2 * inside), 1e-30)
        slope *= side / (self.overlap[:, 1] - self.overlap[:, 0])
        return slope @ np.eye(coordinates.shape[1])[self.axis]

    @cached_property
    def _sides(self) -> np.ndarray:
        return np.hstack([self.side < 0, self.side > 0]).T.astype(float)

    def _crossed(self, coordinates: np.ndarray) -> np.ndarray:
        start, end = self.overlap.T
        return np.minimum(np.maximum((coordinates[:, self.axis] - start) / (end - start), 0.0), 1.0)
