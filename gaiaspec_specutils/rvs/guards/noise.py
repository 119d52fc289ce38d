"""Spectra whose noise is not what their errors say."""

import numpy as np

from ...cannon.fit.coverage import BROADENING_LABELS
from ..chunk import ChunkFit

#: Smoothing that leaves the broadening below this many km/s has done no harm.
MIN_BROADENING = 6.0
#: Smoothed noise varies from bin to bin by less than these shares: of what the errors predict, and
#: of what the residuals' own size does. Real RVS spectra give 0.85 and more for the first.
MAX_ROUGHNESS, MAX_OWN_ROUGHNESS = 0.55, 0.7
#: The mean square of second differences of RVS noise in bins of 0.04 nm, over its variance.
_RVS_ROUGHNESS = 4.1
#: No real spectrum has a signal-to-noise ratio this high while missing by this many errors.
MAX_SNR, MAX_MISS = 2000.0, 8.0


def smoothed(chunk: ChunkFit, residuals: np.ndarray) -> np.ndarray:
    """The broad-lined stars whose noise is smoother than that of RVS.

    Another instrument's spectra may have been smoothed to the declared resolving power, so they
    are not tested.
    """
    grid, scaling = chunk.grid, chunk.grid.model.scaling
    flagged = np.zeros(len(residuals), bool)
    broadening = np.isin(scaling.names, BROADENING_LABELS)
    if grid.resolving_power is not None or grid.settings.bin_width < 0.03:
        return flagged
    speeds = scaling.labels(chunk.found.coordinates)[:, broadening]
    rows = np.flatnonzero((speeds > MIN_BROADENING).any(axis=1))
    if len(rows):
        miss = _in_errors(chunk, residuals, rows)
        differences = miss[:, 2:] - 2 * miss[:, 1:-1] + miss[:, :-2]
        roughness = _mean_square(differences, 60) / _RVS_ROUGHNESS
        size = _mean_square(miss, 16)
        flagged[rows] = (roughness < MAX_ROUGHNESS) & (roughness < MAX_OWN_ROUGHNESS * size)
        flagged[rows] &= size > 1e-3  # without noise there is nothing to tell by
    return flagged


def errors_too_small(chunk: ChunkFit, residuals: np.ndarray) -> np.ndarray:
    """The stars whose errors are so small that the model's own hide the misfit.

    That is what variances do in the place of standard deviations.
    """
    flagged = chunk.summary.values["snr"] > MAX_SNR
    if len(rows := np.flatnonzero(flagged)):
        miss = _in_errors(chunk, residuals, rows)
        flagged[rows] = _mean_square(miss, 4 * MAX_MISS**2) > MAX_MISS**2
    return flagged


def _in_errors(chunk: ChunkFit, residuals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The residuals over the errors as they were given; NaN in bins that were not fitted."""
    seen = chunk.seen
    variance = seen.variance[rows] / seen.noise_scale[rows, None].astype(np.float32)
    with np.errstate(invalid="ignore"):
        return residuals[rows] / np.sqrt(variance) + 0 * (variance + seen.scatter[rows])


def _mean_square(values: np.ndarray, ceiling: float) -> np.ndarray:
    """Of each row, without NaN, and with a ceiling for spikes."""
    squares = np.minimum(np.square(values), ceiling)
    known = squares >= 0
    return np.sum(squares, axis=1, where=known) / np.maximum(np.count_nonzero(known, axis=1), 1)
