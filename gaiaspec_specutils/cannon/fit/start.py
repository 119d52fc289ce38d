"""Starting guesses good enough that most stars need one step on their real bins.

The spectrum is compressed to the few dozen directions in which the model can vary, with the same
weights for every star. There it is matched to the nearest anchor, and refined by the solver.
Preparing that is slow, so it is done on standard bins, to which spectra on other grids are moved.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..model.core import SpectralModel
from ..model.instrument import RVS
from .binning import Binning
from .grid import Grid
from .shifts import VelocitySearch, resampled
from .solver.descent import Box
from .solver.doppler import DopplerTable
from .solver.forward import Data
from .solver.kernels import VECTOR, as_vectors, matmul
from .solver.problem import Problem
from .solver.tables import SurfaceTable

#: Directions kept to follow the labels, and besides them to follow a small shift.
LABEL_DIRECTIONS, SHIFT_DIRECTIONS = 48, 12
#: The compressed spectrum can follow a shift of this many km/s.
MAX_SHIFT = 8.0
#: The noise per bin at which pixels are weighted against the model's scatter.
TYPICAL_NOISE = 0.008
#: The first, rough match looks at only this many anchors.
ROUGH_ANCHORS = 128
#: Anchors are compared in this many leading directions.
MATCHED_DIRECTIONS = 31
#: A second start, at least FAR away in coordinates, is tried where a coordinate's error is above
#: LOOSE, or where the misfit per direction is above BAD_MATCH.
FAR, LOOSE, BAD_MATCH = 1.0, 0.22, 1.6
#: A rival minimum that is worse by this much chi-square adds nothing to the errors.
RULED_OUT = 16.0
#: The standard bins cover the pieces of the band, this many nm long, in which a grid has pixels.
PIECE = 1.0
#: A grid that has this share of the pieces is served with all of them.
NEARLY_ALL = 0.85
_BLOCK = 60  # Stars matched at once, so that their arrays stay in the processor's cache.


@dataclass
class Guess:
    """Starting points: coordinates and velocity, and the coefficients of `Starter.legendre`.

    ``rival`` (stars, labels) is one standard deviation toward another minimum that fits nearly as
    well, and zero if none was found.
    """

    parameters: np.ndarray
    continuum: np.ndarray
    rival: np.ndarray


def starter_for(grid: Grid) -> "Starter":
    """The starter that serves a grid, and all that cover the same pieces of the band."""
    last = _piece(grid.model, np.array(grid.settings.band))[1]
    covered = np.bincount(_piece(grid.model, grid.bins.pixel_wavelength), minlength=last + 1) > 0
    covered |= covered.mean() > NEARLY_ALL
    return _starter(grid.model, grid.resolving_power, tuple(np.flatnonzero(covered).tolist()))


def _piece(model: SpectralModel, wavelength: np.ndarray) -> np.ndarray:
    return ((wavelength - model.settings.band[0]) / PIECE).astype(int)


@lru_cache(maxsize=6)
def _starter(
    model: SpectralModel, resolving_power: float | None, pieces: tuple[int, ...]
) -> "Starter":
    first, last = np.ceil(np.divide(model.settings.band, RVS.pixel))
    pixels = np.arange(first, last) * RVS.pixel
    return Starter(Grid(model, pixels[np.isin(_piece(model, pixels), pieces)], resolving_power))


class Starter:
    """Finds starting points for spectra, by way of one grid's bins."""

    def __init__(self, grid: Grid) -> None:
        model, table = grid.model, grid.forward.basis
        self._bins, self._max_velocity = grid.bins, model.settings.max_velocity
        self.legendre = replace(grid.legendre, terms=max(grid.legendre.terms, 1))
        continuum = self.legendre(grid.bins.wavelength)
        scatter = np.sqrt(np.median(grid.scatter, axis=0)) + grid.masked
        self._continuum = as_vectors(continuum)
        self._to_continuum = as_vectors(np.linalg.pinv(continuum * np.isfinite(scatter)))
        self._anchors = np.pad(model.domain.anchors, ((0, 0), (0, 1)))
        weights = model.surface(model.domain.anchors)
        basis = table.spectra(np.eye(len(model.basis)), np.zeros(1))[0]
        self._spectra = weights[:, 0] @ basis

        shape = TYPICAL_NOISE / np.hypot(TYPICAL_NOISE, scatter.astype(float))
        fewer, back = leading_components(weights[:, 0], basis * shape, LABEL_DIRECTIONS)
        slope = np.diff(table.spectra(back, np.array([-0.5, 0.5])), axis=0)[0]
        spanned = np.vstack([continuum, back @ basis, slope[:SHIFT_DIRECTIONS]])
        directions = np.linalg.qr((spanned * shape).T)[0]
        # The first direction is the flux level; the continuum's other terms are projected out.
        directions = np.delete(directions, np.s_[1 : len(continuum)], axis=1)
        directions *= np.sign(directions[:, 0].sum())
        compress = (directions * shape[:, None]).astype(np.float32)
        self._compress = as_vectors(compress)

        nodes = MAX_SHIFT * np.array([-0.95, -0.4, 0.4, 0.95])
        surface = replace(model.surface, coefficients=model.surface.coefficients @ fewer)
        self._forward = grid.forward._replace(
            surface=SurfaceTable.of(surface),
            basis=DopplerTable.through(nodes, table.spectra(back, nodes) @ compress),
            continuum=np.ones((1, directions.shape[1]), np.float32),
        )
        reach = min(MAX_SHIFT, self._max_velocity)
        self._box = Box.of_star(model.domain.lower, model.domain.upper, reach)
        # One polynomial for all stars folds back on itself, and has minima much further apart.
        self._distances = (FAR, 3 * FAR) if len(model.surface.regimes) == 1 else (FAR,)
        self._with_level = self._box.with_continuum(1)
        self._linearise(weights @ fewer, back @ basis @ compress, slope @ compress)

    def __call__(
        self, bins: Binning, flux: np.ndarray, variance: np.ndarray, frame: np.ndarray
    ) -> Guess:
        """Starting points for spectra in any bins, which lie near given velocities."""
        precision = np.sum(1 / (variance + np.float32(TYPICAL_NOISE / 4) ** 2), axis=1)
        precision /= len(self._bins)
        if frame.any() or not self._shares(bins):
            flux = np.where(np.isinf(variance), np.nan, flux)
            flux = variance = resampled(flux, bins.wavelength, self._bins.wavelength, frame)
        blocks = _blocks(len(flux))
        matches = (self._match(flux[block], ~np.isfinite(variance[block])) for block in blocks)
        data, continuum, anchor = map(np.concatenate, zip(*matches, strict=True))
        parameters, objective = self._refine(data, precision, anchor)

        # Where the labels are loosely held, or the match is bad, there may be a better minimum.
        loose = self._softness[anchor] > LOOSE * np.sqrt(precision)
        rows = np.flatnonzero(loose | (objective > BAD_MATCH * data.shape[1]))
        rival = np.zeros_like(parameters[:, 1:-1])
        for far in self._distances if len(rows) else ():
            some = (rows[block] for block in _blocks(len(rows)))
            distant = [self._distant_anchor(data[each], parameters[each], far) for each in some]
            there, misfit = self._refine(data[rows], precision[rows], np.concatenate(distant))
            gap = misfit - objective[rows]
            # A rival that is worse by n^2 in chi-square should lie about n errors away.
            share = np.maximum(1 / (2 + np.abs(gap)) - 1 / (2 + RULED_OUT), 0.0)
            offset = (there - parameters[rows])[:, 1:-1] * np.sqrt(share)[:, None]
            wider = np.vecdot(offset, offset) > np.vecdot(rival[rows], rival[rows])
            rival[rows[wider]], better = offset[wider], gap < 0
            parameters[rows[better]], objective[rows[better]] = there[better], misfit[better]
        parameters[:, -1] += frame
        return Guess(parameters[:, 1:], continuum * parameters[:, :1], rival)

    def velocity(self, bins: Binning, flux: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The velocities of spectra in any bins, however large, to about `SEARCH_STEP`."""
        weight = 1 / (variance + np.float32(0.01) ** 2)
        if not self._shares(bins):
            both = np.concatenate([np.where(weight > 0, flux, np.nan), weight])
            both = resampled(both, bins.wavelength, self._bins.wavelength, np.zeros(len(both)))
            flux, weight = both[: len(flux)], both[len(flux) :]
            weight = np.where(np.isnan(flux), 0, np.maximum(weight, 0))
        return self._search(flux, weight)

    @cached_property
    def _search(self) -> VelocitySearch:
        return VelocitySearch(self._bins.wavelength, self._spectra, self._max_velocity)

    def _shares(self, bins: Binning) -> bool:
        """Whether some bins are the standard ones."""
        own = self._bins.wavelength
        return len(bins) == len(own) and bool(np.abs(bins.wavelength - own).max() < 2e-4)

    def _match(self, flux: np.ndarray, bad: np.ndarray) -> tuple[np.ndarray, ...]:
        """The compressed, normalised spectra, their continua and their nearest anchors."""
        curve, filled = np.ones_like(flux), np.where(bad, np.float32(1), flux)
        data, gaps = matmul(filled, self._compress)[:, : len(self._matched)], np.flatnonzero(bad)
        for scores in self._scores:
            anchor = matmul(matmul(data, self._matched), scores).argmax(axis=1)
            template = self._spectra[anchor]
            np.divide(flux, template, out=filled).flat[gaps] = curve.flat[gaps]
            continuum = matmul(filled, self._to_continuum)[:, : len(self._continuum)]
            curve = np.maximum(matmul(continuum, self._continuum)[:, : flux.shape[1]], 0.05)
            np.divide(flux, curve, out=filled).flat[gaps] = template.flat[gaps]
            data = matmul(filled, self._compress)[:, : len(self._matched)]
        return data, continuum, anchor

    def _refine(
        self, data: np.ndarray, precision: np.ndarray, anchor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flux level and parameters that the solver reaches from anchors, and the misfit."""
        step = np.einsum("npk,nk->np", self._gain[anchor], _shapes(data) - self._shapes[anchor])
        step /= np.maximum(np.linalg.norm(step / self._box.reach, axis=1, keepdims=True), 1.0)
        start = np.column_stack([np.ones(len(data)), self._anchors[anchor] + step])
        variance = np.repeat(1 / precision[:, None], data.shape[1], axis=1)
        compressed = Data(
            np.ascontiguousarray(data), variance, np.zeros_like(data), np.zeros(len(data))
        )
        problem = Problem(self._forward, compressed, self._with_level)
        found = problem.minimise(start[:, None], tolerance=0.3, max_steps=8)
        return found.parameters[:, 0], (found.objective - found.last_gain)[:, 0]

    def _distant_anchor(self, data: np.ndarray, parameters: np.ndarray, far: float) -> np.ndarray:
        """The best-matching anchor among those ``far`` from what `_refine` found."""
        points = parameters[:, :-1].copy()
        points[:, 0], length = 1, np.sum(points[:, 1:] ** 2, axis=1, keepdims=True)
        near = matmul(points, self._closeness) > (length - far**2).astype(np.float32)
        scores = matmul(matmul(data, self._matched), self._scores[-1])
        scores[near] = -np.inf
        return scores.argmax(axis=1)

    def _linearise(self, weights: np.ndarray, basis: np.ndarray, slope: np.ndarray) -> None:
        """Store, for each anchor, the matrix that turns a difference in shape into a step."""
        spectra = weights[:, 0] @ basis
        self._shapes = shapes = _shapes(spectra)
        # The nearest anchor has the largest (shape . anchor - |anchor|^2 / 2), times the level.
        leading = np.linalg.svd(shapes, full_matrices=False)[2][:MATCHED_DIRECTIONS]
        self._matched = as_vectors(np.pad(leading.T, ((1, 0), (1, 0))))
        self._matched[0, 0] = 1
        # Anchors are repeated to fill whole vectors. Of equal scores, the first is taken.
        every = np.arange(len(shapes) + -len(shapes) % VECTOR) % len(shapes)
        points, anchors = (shapes @ leading.T)[every], self._anchors[every, :-1]
        scores = as_vectors(np.column_stack([-np.sum(points**2, axis=1) / 2, points])).T
        self._scores = as_vectors(scores[:, :ROUGH_ANCHORS]), as_vectors(scores)
        self._closeness = as_vectors(np.vstack([-np.sum(anchors**2, axis=1), 2 * anchors.T]))

        slopes = np.concatenate([weights[:, 1:] @ basis, weights[:, :1] @ slope], axis=1)
        level = spectra[:, :1, None]
        jacobian = (slopes[..., 1:] - slopes[..., :1] * shapes[:, None]) / level
        damping = np.diag((TYPICAL_NOISE / self._box.reach) ** 2) / level**2
        curvature = jacobian @ jacobian.mT
        gain = np.linalg.inv(curvature + damping) @ jacobian
        variance = np.einsum("nii->ni", np.linalg.inv(curvature + damping / 100))
        self._softness = np.sqrt(variance[:, :-1].max(axis=1)) / level[:, 0, 0]
        self._gain = gain.astype(np.float32)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, max(count, 1), _BLOCK)]


def _shapes(compressed: np.ndarray) -> np.ndarray:
    """Compressed spectra with their flux level divided out."""
    return compressed[:, 1:] / compressed[:, :1]


def leading_components(
    weights: np.ndarray, basis: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that take rows of weights of a basis to the few that matter most, and back."""
    lengths = np.linalg.qr(basis.T).R.T
    spread = (weights - weights.mean(axis=0)) @ lengths
    typical = weights / np.maximum(np.linalg.norm(spread, axis=1, keepdims=True), 1e-9)
    leading = np.linalg.svd(typical @ lengths, full_matrices=False)[2][:count]
    fewer = lengths @ leading.T
    back = np.linalg.lstsq(typical @ fewer, typical)[0]
    return fewer.astype(np.float32), back.astype(np.float32)
