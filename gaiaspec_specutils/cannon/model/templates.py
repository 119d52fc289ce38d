"""The model's basis on a spectrum's own bins, at any velocity."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby

import numpy as np

from .profile import LIGHT_SPEED

#: The basis is tabulated every so many km/s, and shifted linearly in between. Half a step
#: changes a line's width by a tenth of a per cent.
VELOCITY_STEP = 1.0
#: Values per block of stars, so that a block's Jacobian stays in the processor's cache.
BLOCK_VALUES = 40_000

#: Some of the stars asked for: their positions, their spectra (stars, bins), and the derivatives
#: of those by each parameter (parameters, stars, bins).
Block = tuple[np.ndarray, np.ndarray, np.ndarray]
#: From a velocity in km/s to the basis and its derivative by velocity, (2, components, bins).
Tabulator = Callable[[float], np.ndarray]


def interpolate(wavelength: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Local cubic interpolation along the last axis, held constant beyond the ends."""
    at = np.clip(at, wavelength[0], wavelength[-1])
    first = np.clip(np.searchsorted(wavelength, at) - 2, 0, len(wavelength) - 4)
    result = np.zeros((*values.shape[:-1], len(at)))
    for k in range(4):
        weight = np.ones(len(at))
        for other in {0, 1, 2, 3} - {k}:
            node = wavelength[first + other]
            weight *= (at - node) / (wavelength[first + k] - node)
        result += values[..., first + k] * weight
    return result


def doppler_tabulator(
    wavelength: np.ndarray,
    basis: np.ndarray,
    pixels: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray],
) -> Tabulator:
    """Tabulate a basis by shifting it, sampling it at the pixels and binning with ``reduce``."""

    def sample(velocity: float) -> np.ndarray:
        return reduce(interpolate(wavelength, basis, pixels / (1 + velocity / LIGHT_SPEED)))

    def tabulate(velocity: float) -> np.ndarray:
        half = VELOCITY_STEP / 2
        slope = (sample(velocity + half) - sample(velocity - half)) / VELOCITY_STEP
        return np.array([sample(velocity), slope], dtype=np.float32)

    return tabulate


class Templates:
    """Turns weights of basis spectra, and velocities, into binned spectra and their Jacobians."""

    def __init__(self, tabulate: Tabulator) -> None:
        self.table = lru_cache(maxsize=256)(tabulate)

    def blocks(self, weights: np.ndarray, velocity: np.ndarray) -> Iterator[Block]:
        """Spectra and their derivatives by each label and then velocity, a block at a time.

        ``weights`` is what a `Surface` returns: (stars, 1 + labels, components).
        """
        nodes = np.rint(velocity / VELOCITY_STEP) * VELOCITY_STEP
        offset = (velocity - nodes).astype(np.float32)
        if not len(nodes):
            return
        order = np.argsort(nodes, kind="stable")
        bins = self.table(float(nodes[0])).shape[2]
        size = max(1, BLOCK_VALUES // bins)
        for start in range(0, len(order), size):
            stars = order[start : start + size]
            factors = np.ascontiguousarray(weights[stars].transpose(1, 0, 2))
            rows = np.empty((len(factors) + 1, len(stars), bins), np.float32)
            first = 0
            for node, members in groupby(nodes[stars].tolist()):
                group = slice(first, first := first + len(list(members)))
                basis, slope = self.table(node)
                if group == slice(0, len(stars)):  # One product is quicker than one for each row.
                    np.matmul(factors.reshape(-1, len(basis)), basis, rows[:-1].reshape(-1, bins))
                else:
                    np.matmul(factors[:, group], basis, rows[:-1, group])
                np.matmul(factors[0, group], slope, rows[-1, group])
            rows[0] += offset[stars, None] * rows[-1]
            yield stars, rows[0], rows[1:]
