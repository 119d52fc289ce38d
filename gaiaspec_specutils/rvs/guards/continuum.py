"""Spectra that were divided by a continuum that dips into the calcium lines.

A running median, a clipped spline and a narrow upper envelope all do. The wings are then too weak,
which passes for a low metallicity or gravity. The test gives the continuum a bump at each line.
"""

import numpy as np

from ...cannon.fit.coverage import is_broadening
from ...cannon.fit.estimates import Estimates, standard_errors
from ...cannon.fit.solver.kernels import as_vectors, f32, kernel, products, vectors
from ...cannon.model.instrument import RVS
from ...cannon.model.profile import LIGHT_SPEED
from ...catalog.flags import MASKING, any_of
from ..chunk import ChunkFit, Labels
from ..verdicts import fit_flags, total_covariance
from .calcium import SUSPECT_FILLING

#: The bumps are Gaussians of these standard deviations in nm, with the wings' relative strengths.
_WIDTHS, _STRENGTHS = np.array([0.35, 0.8, 1.6]), np.array([0.35, 1.0, 0.8])
#: Their height is taken this many nm from the strongest line.
_WING = 0.5
#: Stars whose velocities round to the same multiple of this, in km/s, share their bumps.
_VELOCITY_STEP = 40.0
#: A star is fitted again if, with the labels held, a bump would gain this much chi-square.
_SUSPECT_GAIN = 5.0
#: A star is flagged if it passes any (gain in chi-square, height, move of a label in errors).
_LIMITS = ((20.0, 0.02, 1.0), (40.0, 0.005, 1.3), (60.0, 0.035, 0.0))
#: Labels that move by more than this many errors are replaced by those with the bumps.
_FAR = 2.0
#: Other instruments have ripples of their own, so their gains count this much less.
_RIPPLE_ALLOWANCE = 2.0
#: Below this [Fe/H], lost wings may have led the first fit far astray. The second starts afresh.
_ASTRAY_FE_H = -1.5
#: Wings, at these nm from a line, are flattened if they have less than this share of a depth that
#: should be at least that.
_WINGS, _FLATTENED, _MIN_DEPTH = (0.3, 0.6), 0.5, 0.08
#: The second fit is followed to its end only if its first steps gain this much.
_ROUGH_GAIN = 0.6 * min(gain for gain, _, _ in _LIMITS)


def renormalised(
    chunk: ChunkFit, residuals: np.ndarray, filling: np.ndarray, rival_gain: np.ndarray
) -> tuple[np.ndarray, Labels]:
    """The stars that need the bumps, and every star's labels, repaired where they were far off.

    The bumps must gain more chi-square than another kind of damage would, ``rival_gain``.
    """
    grid, flags = chunk.grid, chunk.summary.flags
    flagged, labels = np.zeros(len(filling), bool), chunk.labels
    if not len(grid.continuum):
        return flagged, labels
    astray = any_of(flags, MASKING) | _metal_poor(chunk)
    suspect = astray | (np.abs(filling) > SUSPECT_FILLING)
    frames = np.round(np.nan_to_num(chunk.found.velocity) / _VELOCITY_STEP) * _VELOCITY_STEP
    for frame in np.unique(frames):
        bumps = _bumps(grid.bins.wavelength / (1 + frame / LIGHT_SPEED))
        rows = np.flatnonzero((frames == frame) & (rival_gain < np.inf) & ~flags["no_data"])
        if not grid.measures_noise:
            gain = _gain_with_labels_held(chunk, residuals, rows, bumps)
            rows = rows[suspect[rows] | (gain > _SUSPECT_GAIN)]
        if not len(rows):
            continue
        start = chunk.found[rows]
        start.coordinates[astray[rows]] = 0
        rough = grid.refit(chunk.seen[rows], start, bumps, _ROUGH_GAIN)
        promising = _gain(start, rough) > _ROUGH_GAIN
        promising &= start.chi2 - rough.chi2 > rival_gain[rows]
        if len(rows := rows[promising]):
            flagged[rows], far, better = _refitted(chunk, rows, start[promising], bumps)
            if far.any():
                labels = labels[np.arange(len(labels))] if labels is chunk.labels else labels
                labels[rows[far]] = better[far]
    rows = np.flatnonzero((filling > 2 * SUSPECT_FILLING) & (rival_gain < np.inf) & ~flagged)
    if len(rows):
        flagged[rows] = _wings_flattened(chunk, rows)
    return flagged, labels


def _wings_flattened(chunk: ChunkFit, rows: np.ndarray) -> np.ndarray:
    """Whether the two strong lines have cores in absorption, and wings level with the continuum.

    The fit takes such wings for emission and masks them, so that the bumps go unseen. Emission
    that fills the wings would stand above the continuum in the cores.
    """
    grid, found, seen = chunk.grid, chunk.found[rows], chunk.seen[rows]
    rest = grid.bins.wavelength / (1 + found.velocity[:, None] / LIGHT_SPEED)
    distance = np.abs(rest[:, :, None] - RVS.lines[1:]).min(axis=2)
    level, weight = found.continuum @ grid.continuum, 1 / seen.variance

    def depth(flux: np.ndarray, inner: float, outer: float) -> np.ndarray:
        weights = weight * (distance >= inner) * (distance < outer)
        return np.vecdot(weights, 1 - flux / level) / (weights.sum(axis=1) + 1e-6)

    wings, expected = depth(seen.flux, *_WINGS), depth(found.model, *_WINGS)
    in_absorption = depth(seen.flux, 0, 0.1) > _MIN_DEPTH
    return in_absorption & (expected > _MIN_DEPTH) & (wings < _FLATTENED * expected)


def _metal_poor(chunk: ChunkFit) -> np.ndarray:
    scaling = chunk.grid.model.scaling
    if "fe_h" not in scaling.names:
        return np.zeros(len(chunk.found), bool)
    return scaling.labels(chunk.found.coordinates)[:, scaling.names.index("fe_h")] < _ASTRAY_FE_H


def _bumps(wavelength: np.ndarray) -> np.ndarray:
    """The three terms at rest-frame wavelengths."""
    distance = (wavelength[:, None] - RVS.lines) / _WIDTHS[:, None, None]
    return (np.exp(-0.5 * np.minimum(distance**2, 50)) @ _STRENGTHS).astype(np.float32)


def _gain_with_labels_held(
    chunk: ChunkFit, residuals: np.ndarray, rows: np.ndarray, bumps: np.ndarray
) -> np.ndarray:
    """What the bumps would take from chi-square, to first order. It is less than a refit gains."""
    terms, grams = as_vectors(np.vstack([bumps, bumps[:1]])), np.empty((len(rows), 4, 4))
    _grams(
        residuals,
        chunk.seen.variance,
        chunk.seen.scatter,
        rows,
        terms,
        vectors(bumps.shape[1]),
        grams,
    )
    curvature, slope = grams[:, :3, :3] + np.eye(3), grams[:, :3, 3:]
    return np.sum(slope * np.linalg.solve(curvature, slope), axis=(1, 2))


@kernel
def _grams(
    residuals: np.ndarray,
    variance: np.ndarray,
    scatter: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
) -> None:
    """The weighted products of some terms, with each row's residuals in the place of the last."""
    for n, row in enumerate(rows):
        for j in range(residuals.shape[1]):
            weight[j] = f32(1) / (variance[row, j] + scatter[row, j])
            terms[-1, j] = residuals[row, j]
        products(terms, weight, out[n])


def _gain(first: Estimates, second: Estimates) -> np.ndarray:
    """The fall of chi-square, in units of what is left for each degree of freedom."""
    return (first.chi2 - second.chi2) / (second.chi2 / second.dof + 0.02)


def _refitted(
    chunk: ChunkFit, rows: np.ndarray, start: Estimates, bumps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Labels]:
    """Which of these stars need the bumps, which move far with them, and the labels with them."""
    model, seen, first = chunk.grid.model, chunk.seen[rows], chunk.found[rows]
    found = chunk.grid.refit(seen, start, bumps)
    gain = _gain(first, found) / (1 if chunk.grid.resolving_power is None else _RIPPLE_ALLOWANCE)
    height = found.continuum[:, -3:] @ _bumps(np.array([RVS.lines[1] + _WING]))[:, 0]
    errors = standard_errors(chunk.labels.covariance[rows])
    moves = np.abs(found.coordinates - first.coordinates) / errors
    move = np.max(moves, axis=1, where=~is_broadening(model.scaling), initial=0)
    needed = np.any([(gain > g) & (height > h) & (move >= m) for g, h, m in _LIMITS], axis=0)
    if not needed.any():
        return needed, needed, chunk.labels[rows]
    # A star of another kind also gains by the bumps, but is still not fitted well.
    unknown = np.full(len(rows), np.inf)
    failed = any_of(fit_flags(model, found, unknown, unknown), MASKING)
    needed &= ~(failed & any_of(chunk.summary.flags, MASKING)[rows])
    covariances = total_covariance(model, found), found.covariance_stat[:, :-1, :-1]
    return needed, needed & (move > _FAR), Labels(found.coordinates, *covariances)
