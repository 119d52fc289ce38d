"""The model's basis at the many velocities that the stars of binaries take.

`Templates` serves stars that share a few velocities. Companions spread over hundreds of km/s, so
here the basis is tabulated more coarsely, and interpolated with a cubic.
"""

import numpy as np

from ...cannon.fit.single import GridFitter
from ...cannon.model.profile import LIGHT_SPEED
from ...cannon.model.templates import interpolate

#: The spacing of the table, km/s. Interpolation then errs by 1e-4 in the deepest narrow lines.
NODE_STEP = 3.0
#: Lagrange's cubics through the nodes -1, 0, 1 and 2, as (power of the offset, node).
_CUBICS = np.linalg.inv(np.vander(np.arange(-1.0, 3.0), increasing=True))


class ShiftedBasis:
    """Binned spectra at any velocity up to a limit. The table is filled as it is needed."""

    def __init__(self, grid: GridFitter, max_velocity: float) -> None:
        self._grid, self.bins = grid, len(grid.bins)
        self._zero = int(max_velocity / NODE_STEP) + 3
        self._basis = np.asfortranarray(grid.basis, np.float32)
        self._table = np.empty((2 * self._zero + 1, len(grid.basis), self.bins), np.float32)
        self._filled = np.zeros(len(self._table), bool)

    def at_nodes(self, weights: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Each spectrum at each velocity ``nodes * NODE_STEP``: (nodes, spectra, bins)."""
        self._fill(nodes + self._zero)
        return np.array([weights @ self._table[node] for node in nodes + self._zero])

    def __call__(self, weights: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """Spectra, then their derivatives by each label and velocity: (stars, 2 + labels, bins).

        ``weights`` is what a `Surface` returns: (stars, 1 + labels, components).
        """
        below, offset = np.divmod(velocity / NODE_STEP, 1.0)
        first = below.astype(int) + self._zero - 1
        self._fill(first[:, None] + np.arange(4))
        powers = np.vander(offset, 4, increasing=True)
        value = (powers @ _CUBICS).astype(np.float32)
        slope = (powers[:, :3] * np.arange(1, 4) @ _CUBICS[1:] / NODE_STEP).astype(np.float32)
        between = np.column_stack([1 - offset, offset]).astype(np.float32)

        # Derivatives by label need less care, and are interpolated between two nodes only.
        count, rows, components = weights.shape
        cubic = np.stack([value, slope], axis=1)[..., None] * weights[:, :1, None]
        linear = between[:, None, :, None] * weights[:, 1:, None]
        result = np.empty((count, rows + 1, self.bins), np.float32)
        for node in np.unique(first):
            stars = np.flatnonzero(first == node)
            four = self._table[node : node + 4].reshape(4 * components, -1)
            two = four[components:-components]
            product = cubic[stars].reshape(-1, len(four)) @ four
            result[stars, ::rows] = product.reshape(len(stars), 2, -1)
            product = linear[stars].reshape(-1, len(two)) @ two
            result[stars, 1:-1] = product.reshape(len(stars), rows - 1, -1)
        return result

    def _fill(self, indices: np.ndarray) -> None:
        bins = self._grid.bins
        for index in np.unique(indices[~self._filled[indices]]):
            rest = bins.pixel_wavelength / (1 + (index - self._zero) * NODE_STEP / LIGHT_SPEED)
            self._table[index] = bins.mean(
                interpolate(self._grid.model.wavelength, self._basis, rest)
            )
            self._filled[index] = True
