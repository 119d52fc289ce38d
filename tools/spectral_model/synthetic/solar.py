"""What the synthesis still misses in the Sun, carried over to other stars."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .grid import Grid

#: Pixels at each end of the atlas that its smoothing spoils.
_EDGE = 8
#: The residual grows with the local line depth, but at most to this multiple of the Sun's.
_MAX_SCALE = 1.5


def solar_residual(path: Path) -> np.ndarray:
    """The observed Sun minus the synthetic one, at the atlas's resolution."""
    with np.load(path) as sun:
        residual = np.ravel(sun["observed"] - sun["smoothed"])
    residual[:_EDGE] = residual[-_EDGE:] = 0
    return residual


def corrected(grid: Grid, sun_path: Path) -> Grid:
    """Add the solar residual to every spectrum, scaled by its local line depth over the Sun's."""
    depth = gaussian_filter1d(1 - grid.flux, 6.0)
    solar_depth = gaussian_filter1d(1 - Grid.read(sun_path).flux[0], 6.0)
    ratio = np.maximum(depth, 0) / (solar_depth + 0.002)
    scale = _MAX_SCALE * np.tanh(ratio * np.arctanh(1 / _MAX_SCALE))
    return replace(grid, flux=(grid.flux + scale * solar_residual(sun_path)).astype(np.float32))
