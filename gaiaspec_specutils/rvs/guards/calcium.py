"""Calcium lines that were overwritten, and light that was added to every line or taken away."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...cannon.fit.linearised import Linearised
from ...cannon.model.instrument import RVS
from ...cannon.model.profile import LIGHT_SPEED
from ...catalog.flags import MASKING, any_of
from ..chunk import ChunkFit

#: Cores that miss the model by this share of their depth are worth a closer look.
SUSPECT_FILLING = 0.04
#: Overwritten pixels are looked for within this many nm of the lines. Their bins miss the model by
#: the second, as a share of the mean flux.
_FILL_REACH, _FILL_MISS = 0.15, 0.03
#: A constant or straight fill has no second differences, and a cubic one no fourth: their order,
#: how many must vanish in a row, and below what share of the noise they do.
_SMOOTH_RUNS = ((2, 3, 0.03), (4, 3, 0.1))
#: An offset is flagged beyond this share of the continuum and this many errors, in quadrature.
#: Real stars without one scatter by 0.03.
MIN_OFFSET, OFFSET_ERRORS = 0.07, 2.2
#: In place of the first for other instruments, whose scattered light and profiles are not known.
OTHER_MIN_OFFSET = 0.12
#: Prior widths that only keep the linearised fit finite.
_LOOSE = 3.0


def core_filling(chunk: ChunkFit, residuals: np.ndarray) -> np.ndarray:
    """The share of the calcium lines' central depth that the data lack; NaN without data."""
    wavelength, found = chunk.grid.bins.wavelength, chunk.found
    centres = np.outer(1 + np.nan_to_num(found.velocity) / LIGHT_SPEED, RVS.lines)
    bins = (np.searchsorted(wavelength, centres)[:, :, None] + (-2, -1, 0, 1)).reshape(-1, 12)
    inside = (bins >= 0) & (bins < len(wavelength))
    at = np.arange(len(bins))[:, None], np.where(inside, bins, 0)
    good = inside & np.isfinite(chunk.seen.variance[at])
    with np.errstate(invalid="ignore", divide="ignore"):
        return (residuals[at] * good).sum(axis=1) / ((1 - found.model[at]) * good).sum(axis=1)


def filled_lines(chunk: ChunkFit, residuals: np.ndarray, filling: np.ndarray) -> np.ndarray:
    """The stars with a stretch at a calcium line that has no noise, and is not the star's."""
    flags, wavelength = chunk.summary.flags, chunk.grid.bins.wavelength
    filled = np.zeros(len(filling), bool)
    suspect = (np.abs(filling) > SUSPECT_FILLING) | any_of(flags, MASKING)
    rows = np.flatnonzero(suspect & ~flags["no_data"])
    if not len(rows):
        return filled
    # A spoiled fit can have any velocity, so the lines are also looked for at rest.
    frames = wavelength / (1 + chunk.found.velocity[rows, None] / LIGHT_SPEED), wavelength
    near = np.zeros((len(rows), len(wavelength)), bool)
    for rest, line in product(frames, RVS.lines):
        near |= np.abs(rest - line) < _FILL_REACH
    noise = np.sqrt(chunk.seen.variance[rows])
    amiss = near & np.isfinite(noise) & (np.abs(residuals[rows]) > _FILL_MISS)
    flux = np.where(np.isfinite(noise), chunk.seen.flux[rows], np.nan)
    for order, run, share in _SMOOTH_RUNS:
        middle = slice(order // 2, -(order // 2))
        limit = share * np.minimum(noise[:, middle], 0.01)
        vanishes = (np.abs(np.diff(flux, order)) < limit) & amiss[:, middle]
        filled[rows] |= np.any(sliding_window_view(vanishes, run, axis=1).all(axis=2), axis=1)
    return filled


def flux_offset(
    chunk: ChunkFit, residuals: np.ndarray, filling: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The chi-square that an offset gains where all lines are too shallow, or too deep; else 0.

    Lower abundances mimic that in weak lines but not in strong ones. Activity fills the calcium
    cores alone, so the cores and the fitted lines must both show it.
    """
    gain = np.zeros(len(filling))
    wanted = wanted & ~any_of(chunk.summary.flags, MASKING)
    rows = np.flatnonzero(wanted & (np.abs(filling) > SUSPECT_FILLING))
    if not len(rows):
        return gain
    parameters, seen = chunk.found[rows].parameters, chunk.seen[rows]
    width = np.full(parameters.shape[1], _LOOSE)
    fit = Linearised.at(chunk.grid.problem(seen), parameters, np.arange(len(rows)), width)
    change = ((1 - fit.spectra) * fit.level * fit.root_weight)[:, None]
    change = (change - change @ fit.directions.mT @ fit.directions)[:, 0]
    information = np.vecdot(change, change) + 1e-6
    offset = np.vecdot(change, residuals[rows] * fit.root_weight) / information
    error = np.sqrt((1 + 2 * seen.correlation) / information)
    least = MIN_OFFSET if chunk.grid.resolving_power is None else OTHER_MIN_OFFSET
    shown = offset * np.sign(filling[rows]) > np.hypot(least, OFFSET_ERRORS * error)
    deep = filling[rows] < -least  # which no activity explains, so less evidence will do
    shown |= deep & (-offset > np.hypot(least / 2, error))
    gain[rows] = np.where(shown, offset**2 * information, 0)
    return gain
