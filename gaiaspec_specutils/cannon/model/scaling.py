"""Labels to and from the coordinates, of order one, in which the polynomials are written."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

#: Broadening, in km/s, at which rotation starts to dominate the instrument's profile.
BROADENING_KNEE = 25.0

#: Each warp with its inverse. Line shapes depend on the square of a small broadening and on the
#: logarithm of a large one. Lines narrower than the profile have a negative coordinate, read as 0.
WARPS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "linear": (lambda label: label, lambda warped: warped),
    "log": (np.log, np.exp),
    "broadening": (
        lambda label: np.log1p((label / BROADENING_KNEE) ** 2),
        lambda warped: BROADENING_KNEE * np.sqrt(np.expm1(np.maximum(warped, 0.0))),
    ),
}


@dataclass(frozen=True)
class Scaling:
    """``coordinate = (warp(label) - pivot) / scale``, for each label along the last axis."""

    names: tuple[str, ...]
    warps: tuple[str, ...]
    pivot: np.ndarray
    scale: np.ndarray

    def coordinates(self, labels: np.ndarray) -> np.ndarray:
        """The coordinates of labels."""
        return (self._each(labels, 0) - self.pivot) / self.scale

    def labels(self, coordinates: np.ndarray) -> np.ndarray:
        """The labels at coordinates."""
        return self._each(coordinates * self.scale + self.pivot, 1)

    def errors(self, coordinates: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """The labels' errors, given the coordinates' errors.

        Broadening takes the longer side of its interval, so that the error of an unresolved
        value reaches zero velocity.
        """
        labels = self.labels(coordinates)
        above = self.labels(self.coordinates(labels) + sigma) - labels
        below = labels - self.labels(coordinates - sigma)
        lopsided = np.array(self.warps) == "broadening"
        return np.where(lopsided, np.maximum(above, below), (above + below) / 2)

    def _each(self, values: np.ndarray, direction: int) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        result = values.copy()
        for i, warp in enumerate(self.warps):
            if warp != "linear":
                result[..., i] = WARPS[warp][direction](values[..., i])
        return result
