"""Residual equivalent widths around the calcium triplet, and the emission in its cores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...cannon.fit.linearised import Linearised
from ...cannon.fit.single import GridFitter
from ...cannon.model.instrument import RVS, Windows
from ...cannon.model.profile import LIGHT_SPEED
from ..chunk import ChunkFit

#: Where chromospheric emission lies. Narrow windows take in less noise and less of the wings.
CORES: Windows = tuple((line - 0.15, line + 0.15) for line in RVS.lines)
#: The residual is interpolated across gaps of up to this many nm. A longer one masks its window.
MAX_GAP = 0.055
#: The windows follow a star's velocity in steps of this many km/s.
VELOCITY_STEP = 1.0
_VALUES_AT_ONCE = 40_000


@dataclass
class Widths:
    """Equivalent widths of the single-star residual, in nm: negative for emission, NaN if unknown.

    Attributes
    ----------
    windows, windows_error : (stars, windows)
    cores : (stars, 3)
    core, core_error : (stars,)
        The mean of those cores that were observed.
    chi2 : (stars,)
        Over the windows' pixels, taken as independent and without the model's scatter.
    core_weights : (stars, bins)
        Turns a change of the binned model into the change of ``core``.
    """

    windows: np.ndarray
    windows_error: np.ndarray
    cores: np.ndarray
    core: np.ndarray
    core_error: np.ndarray
    chi2: np.ndarray
    core_weights: np.ndarray


class _Sampling:
    """The pixels that some windows, and then the cores, take up in stars of one velocity."""

    def __init__(self, grid: GridFitter, windows: Windows, velocity: float) -> None:
        wavelength = grid.bins.pixel_wavelength
        low, high = np.transpose([*windows, *CORES])[..., None] * (1 + velocity / LIGHT_SPEED)
        edges = np.r_[wavelength[0], (wavelength[1:] + wavelength[:-1]) / 2, wavelength[-1]]
        overlap = np.maximum(np.minimum(edges[1:], high) - np.maximum(edges[:-1], low), 0)
        self.longest_gap = max(MAX_GAP, 1.5 * grid.bins.step)
        gaps = np.diff(wavelength) > self.longest_gap
        broken = (gaps & (wavelength[1:] > low) & (wavelength[:-1] < high)).any(axis=1)
        self.complete = ~broken & (overlap.sum(axis=1) > (high - low)[:, 0] - MAX_GAP / 2)

        used = np.flatnonzero(overlap.any(axis=0))
        self.pixels, self.wavelength = used + grid.bins.pixels.start, wavelength[used]
        self.pixel_weights = overlap[:, used]
        self.bin_weights = (grid.bins.mean(overlap) * grid.bins.size).astype(np.float32)
        self.inside = ((self.wavelength > low) & (self.wavelength < high))[: len(windows)].any(
            axis=0
        )
        self.continuum = grid.legendre(self.wavelength)


_sampling = lru_cache(maxsize=64)(_Sampling)


def residual_widths(chunk: ChunkFit, windows: Windows) -> Widths:
    """Measure every star that has data, in windows that follow its velocity."""
    count, grid = len(chunk.batch), chunk.grid
    widths = np.full((count, len(windows) + len(CORES)), np.nan)
    errors, chi2 = np.full((count, len(windows) + 1), np.nan), np.full(count, np.nan)
    core_weights = np.zeros((count, len(grid.bins)), np.float32)
    nodes = np.rint(chunk.found.velocity / VELOCITY_STEP) * VELOCITY_STEP
    for node in np.unique(nodes[np.isfinite(nodes)]):
        sampling = _sampling(grid, windows, float(node))
        group = np.flatnonzero(nodes == node)
        for rows in np.array_split(group, -(-len(group) * len(grid.bins) // _VALUES_AT_ONCE)):
            widths[rows], chi2[rows] = _measure(chunk, sampling, rows)
            seen = np.isfinite(widths[rows, len(windows) :])
            mean = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
            weights = np.empty((len(rows), len(windows) + 1, len(grid.bins)), np.float32)
            weights[:, :-1] = sampling.bin_weights[: len(windows)]
            weights[:, -1] = mean @ sampling.bin_weights[len(windows) :]
            errors[rows], core_weights[rows] = _propagate(chunk, rows, weights)

    measured, cores = np.split(widths, [len(windows)], axis=1)
    lines = np.isfinite(cores).sum(axis=1)
    core = np.nansum(cores, axis=1) / np.where(lines, lines, np.nan)
    errors[np.isnan(np.column_stack([measured, core]))] = np.nan
    chi2[np.isnan(measured).any(axis=1)] = np.nan
    return Widths(measured, errors[:, :-1], cores, core, errors[:, -1], chi2, core_weights)


def _measure(chunk: ChunkFit, sampling: _Sampling, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The widths in the windows and the cores, and the windows' chi-square."""
    batch, found, cells = chunk.batch, chunk.found[rows], np.ix_(rows, sampling.pixels)
    model = chunk.grid.spectra_at(found, sampling.wavelength)
    level = found.continuum @ sampling.continuum if len(sampling.continuum) else 1.0
    level = level * chunk.scale[rows, None]
    with np.errstate(all="ignore"):
        deficit, error = model - batch.flux[cells] / level, batch.error[cells] / level
        good = np.isfinite(deficit) & np.isfinite(error) & (batch.error[cells] > 0) & (level > 0)
        chi2 = np.sum((deficit / error) ** 2, axis=1, where=good & sampling.inside)

    complete = np.tile(sampling.complete, (len(rows), 1))
    for star in np.flatnonzero(~good.all(axis=1)):
        unbridged = _bridge(deficit[star], good[star], sampling)
        complete[star] &= ~sampling.pixel_weights[:, unbridged].any(axis=1)
    return np.where(complete, deficit @ sampling.pixel_weights.T, np.nan), chi2


def _bridge(values: np.ndarray, good: np.ndarray, sampling: _Sampling) -> np.ndarray:
    """Interpolate over bad pixels, in place. Returns those that lie too far from a good one."""
    wavelength = sampling.wavelength
    known = np.r_[0.0, wavelength[good], 2 * wavelength[-1]]
    values[:] = np.interp(wavelength, known, np.pad(values[good], 1))
    after = np.searchsorted(known, wavelength)
    distance = np.minimum(known[after] - wavelength, wavelength - known[after - 1])
    return distance > sampling.longest_gap / 2


def _propagate(chunk: ChunkFit, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The errors of weighted sums of the normalised residual, and the last sum's bin weights.

    Noise enters twice: in the window, and through the fit that the window is measured against.
    """
    grid, seen = chunk.grid, chunk.seen[rows]
    problem = grid.problem(seen)
    parameters, width = chunk.found[rows].parameters, problem.box.upper - problem.box.lower
    linear = Linearised.at(problem, parameters, np.arange(len(rows)), width)
    weights /= np.maximum(linear.level[:, None], 1e-3)
    absorbed = weights @ linear.jacobian.mT @ linear.steps.mT @ linear.steps @ linear.jacobian

    known = np.isfinite(seen.variance)
    typical = np.sum(seen.variance, axis=1, where=known) / known.sum(axis=1)
    noise = np.sqrt(np.where(known, seen.variance, typical[:, None].astype(np.float32)))
    response = (weights - absorbed * linear.root_weight[:, None] ** 2) * noise[:, None]
    neighbours = np.vecdot(response[..., 1:], response[..., :-1])
    variance = np.vecdot(response, response) + 2 * seen.correlation[:, None] * neighbours
    return np.sqrt(np.maximum(variance, 0)), weights[:, -1]
