"""Spectra whose noise is not what their errors say."""

import numpy as np

from ...cannon.fit.coverage import is_broadening
from ...cannon.fit.solver.kernels import f32, inner, kernel
from ..chunk import ChunkFit

#: Smoothing that leaves the broadening below this many km/s has done no harm.
MIN_BROADENING = 6.0
#: Smoothed noise varies from bin to bin by less than either pair of shares: of what the errors
#: predict, and of what the residuals' own size does. Real RVS spectra give 0.85 and more for the
#: first. The second pair is for bright stars, whose residuals are mostly the model's error.
MAX_ROUGHNESS = ((0.55, 0.75), (0.8, 0.45))
#: The mean square of second differences of RVS noise in bins of 0.04 nm, over its variance.
_RVS_ROUGHNESS = 4.1
#: The square of a second difference counts up to this, so that spikes do not.
_MAX_DIFFERENCE = 60.0
#: No real spectrum has a signal-to-noise ratio this high while missing by this many errors.
MAX_SNR, MAX_MISS = 2000.0, 8.0


def smoothed(chunk: ChunkFit, residuals: np.ndarray) -> np.ndarray:
    """The broad-lined stars whose noise is smoother than that of RVS.

    Another instrument's spectra may have been smoothed to the declared resolving power, so they
    are not tested.
    """
    grid, scaling = chunk.grid, chunk.grid.model.scaling
    flagged = np.zeros(len(residuals), bool)
    if grid.resolving_power is not None or grid.settings.bin_width < 0.03:
        return flagged
    speeds = scaling.labels(chunk.found.coordinates)[:, is_broadening(scaling)]
    rows = np.flatnonzero((speeds > MIN_BROADENING).any(axis=1))
    if len(rows):
        size, roughness = _mean_squares(chunk, residuals, rows, 16.0)
        for predicted, own in MAX_ROUGHNESS:
            flagged[rows] |= roughness < np.minimum(predicted, own * size)
        flagged[rows] &= size > 1e-3  # without noise there is nothing to tell by
    return flagged


def errors_too_small(chunk: ChunkFit, residuals: np.ndarray) -> np.ndarray:
    """The stars whose errors are so small that the model's own hide the misfit.

    That is what variances do in the place of standard deviations.
    """
    flagged = chunk.summary.values["snr"] > MAX_SNR
    if len(rows := np.flatnonzero(flagged)):
        flagged[rows] = _mean_squares(chunk, residuals, rows, 4 * MAX_MISS**2)[0] > MAX_MISS**2
    return flagged


def _mean_squares(
    chunk: ChunkFit, residuals: np.ndarray, rows: np.ndarray, ceiling: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the fitted residuals over the errors as given, and of their second differences.

    The first squares have a ceiling for spikes. The second are in units of those of RVS noise.
    """
    seen, out = chunk.seen, np.empty((2, len(rows)))
    miss = np.empty(residuals.shape[1], np.float32)
    _sum_squares(residuals, seen.variance, seen.scatter, seen.noise_scale, rows, ceiling, miss, out)
    return out[0], out[1] / _RVS_ROUGHNESS


@kernel
def _sum_squares(
    residuals: np.ndarray,
    variance: np.ndarray,
    scatter: np.ndarray,
    scale: np.ndarray,
    rows: np.ndarray,
    ceiling: float,
    miss: np.ndarray,
    out: np.ndarray,
) -> None:
    for n, row in enumerate(rows):
        for j in range(len(miss)):
            fitted = variance[row, j] + scatter[row, j] < np.inf
            value = residuals[row, j] * np.sqrt(f32(scale[row]) / variance[row, j])
            miss[j] = value if fitted else f32(np.nan)
        out[0, n] = _mean_square(miss, ceiling)
        for j in range(len(miss) - 2):
            miss[j] += miss[j + 2] - f32(2) * miss[j + 1]
        out[1, n] = _mean_square(miss[:-2], _MAX_DIFFERENCE)


@inner
def _mean_square(values: np.ndarray, ceiling: float) -> float:
    """Without NaN, and with a ceiling."""
    total, count, limit = f32(0), f32(0), f32(ceiling)
    for j in range(len(values)):
        square = values[j] * values[j]
        total += limit if square > limit else square if square >= 0 else f32(0)
        count += f32(square >= 0)
    return total / max(count, 1.0)
