"""Starting guesses good enough that most stars need one step on their real bins.

The spectrum is compressed to the few dozen directions in which the model can vary, with the same
weights for every star. There it is matched to the nearest anchor, and refined by the solver.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..model.core import SpectralModel
from ..model.templates import Templates
from .problem import Problem, SingleStar
from .solver import minimise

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


@dataclass
class Guess:
    """Starting points: coordinates and velocity, the continuum, and the anchor each came from.

    ``doubt`` (stars, labels) is one standard deviation toward a rival minimum that fits nearly as
    well, and zero if none was found.
    """

    parameters: np.ndarray
    continuum: np.ndarray
    anchor: np.ndarray
    doubt: np.ndarray


class Starter:
    """Finds starting points for rest-frame spectra on one grid of bins.

    Parameters
    ----------
    continuum : (terms, bins)
        At least a constant.
    scatter : (bins,)
        The model's typical error; infinite in bins that are not fitted.

    Attributes
    ----------
    spectra : (anchors, bins)
        The anchors' spectra.
    smoothness : (anchors, labels + 1)
        How alike neighbouring bins are in their pull on each parameter. The noise's correlation
        between bins matters in proportion.
    """

    def __init__(
        self, model: SpectralModel, templates: Templates, continuum: np.ndarray, scatter: np.ndarray
    ) -> None:
        self._anchors = np.pad(model.domain.anchors, ((0, 0), (0, 1)))
        self._continuum, self._fitted = continuum, np.isfinite(scatter)
        self._penalty = model.settings.penalty
        self._to_continuum = np.linalg.pinv(continuum * self._fitted)
        basis, slope = templates.table(0.0)
        weights = model.surface(model.domain.anchors)
        self.spectra = weights[:, 0] @ basis

        shape = TYPICAL_NOISE / np.hypot(TYPICAL_NOISE, scatter.astype(float))
        fewer, back = _leading_components(weights[:, 0], basis * shape)
        surface = replace(model.surface, coefficients=model.surface.coefficients @ fewer)
        spanned = np.vstack([continuum, back @ basis, back[:SHIFT_DIRECTIONS] @ slope])
        directions = np.linalg.qr((spanned * shape).T)[0]
        # The first direction is the flux level; the continuum's other terms are projected out.
        directions = np.delete(directions, np.s_[1 : len(continuum)], axis=1)
        directions *= np.sign(directions[:, 0].sum())
        self._compress = (directions * shape[:, None]).astype(np.float32)

        compressed = Templates(lambda velocity: back @ templates.table(velocity) @ self._compress)
        self._forward = SingleStar(surface, compressed, model.domain)
        self._box = self._forward.box(min(MAX_SHIFT, model.settings.max_velocity))
        self._linearise(weights @ fewer, directions)

    def __call__(self, flux: np.ndarray, variance: np.ndarray) -> Guess:
        """Starting points for binned spectra."""
        gaps = np.flatnonzero(np.isinf(variance) & self._fitted)
        curve = np.ones_like(flux)
        data = self._filled(flux.copy(), gaps, curve) @ self._compress
        for searched in (ROUGH_ANCHORS, None):
            anchor = (data @ self._matched @ self._scores[:, :searched]).argmax(axis=1)
            template = self.spectra[anchor]
            continuum = self._filled(flux / template, gaps, curve) @ self._to_continuum
            curve = np.maximum(continuum @ self._continuum, 0.05)
            data = self._filled(flux / curve, gaps, template) @ self._compress

        precision = np.mean(1 / (variance + np.float32(TYPICAL_NOISE / 4) ** 2), axis=1)
        parameters, objective = self._refine(data, precision, anchor)

        # Where the labels are loosely held, or the match is bad, there may be a better minimum.
        loose = self._softness[anchor] > LOOSE * np.sqrt(precision)
        rows = np.flatnonzero(loose | (objective > BAD_MATCH * data.shape[1]))
        doubt = np.zeros_like(parameters[:, 1:-1])
        if len(rows):
            rival = self._distant_anchor(data[rows], parameters[rows, 1:])
            there, objective_there = self._refine(data[rows], precision[rows], rival)
            gap = objective_there - objective[rows]
            # A rival that is worse by n^2 in chi-square should lie about n errors away.
            share = np.maximum(1 / (2 + np.abs(gap)) - 1 / (2 + RULED_OUT), 0.0)
            doubt[rows] = (there - parameters[rows])[:, 1:-1] * np.sqrt(share)[:, None]
            better = gap < 0
            parameters[rows[better]], anchor[rows[better]] = there[better], rival[better]
        return Guess(parameters[:, 1:], continuum * parameters[:, :1], anchor, doubt)

    def _refine(
        self, data: np.ndarray, precision: np.ndarray, anchor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flux level and parameters that the solver reaches from anchors, and the misfit."""
        step = np.einsum("npk,nk->np", self._gain[anchor], _shapes(data) - self._shapes[anchor])
        step /= np.maximum(np.linalg.norm(step / self._box.reach, axis=1, keepdims=True), 1.0)
        start = np.column_stack([np.ones(len(data)), self._anchors[anchor] + step])
        unit = np.ones((1, data.shape[1]), np.float32)
        problem = Problem(self._forward, data, np.sqrt(precision)[:, None], unit, self._penalty)
        found = minimise(problem, start, problem.box(self._box), tolerance=0.3, max_steps=8)
        return found.parameters, found.objective

    def _distant_anchor(self, data: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """The best-matching anchor among those far from given parameters."""
        anchors, points = (a[:, :-1].astype(np.float32) for a in (self._anchors, parameters))
        closeness = 2 * points @ anchors.T - np.sum(anchors**2, axis=1)
        near = closeness > np.sum(points**2, axis=1, keepdims=True) - FAR**2
        return np.where(near, -np.inf, data @ self._matched @ self._scores).argmax(axis=1)

    def _linearise(self, weights: np.ndarray, directions: np.ndarray) -> None:
        """Store, for each anchor, the matrix that turns a difference in shape into a step."""
        basis, slope = self._forward.templates.table(0.0)
        spectra = weights[:, 0] @ basis
        self._shapes = shapes = _shapes(spectra)
        # The nearest anchor has the largest (shape . anchor - |anchor|^2 / 2), times the level.
        leading = np.linalg.svd(shapes, full_matrices=False)[2][:MATCHED_DIRECTIONS]
        self._matched = np.pad(leading.T, ((1, 0), (1, 0)))
        self._matched[0, 0] = 1
        points = shapes @ leading.T
        self._scores = np.vstack([-np.sum(points**2, axis=1) / 2, points.T])

        slopes = np.concatenate([weights[:, 1:] @ basis, weights[:, :1] @ slope], axis=1)
        level = spectra[:, :1, None]
        jacobian = (slopes[..., 1:] - slopes[..., :1] * shapes[:, None]) / level
        damping = np.diag((TYPICAL_NOISE / self._box.reach) ** 2) / level**2
        curvature = jacobian @ jacobian.mT
        gain = np.linalg.inv(curvature + damping) @ jacobian
        variance = np.einsum("nii->ni", np.linalg.inv(curvature + damping / 100))
        self._softness = np.sqrt(variance[:, :-1].max(axis=1)) / level[:, 0, 0]
        self._gain = gain.astype(np.float32)
        neighbours = directions[1:, 1:].T @ directions[:-1, 1:]
        self.smoothness = np.sum(gain @ neighbours * gain, axis=2) / np.sum(gain**2, axis=2)

    @staticmethod
    def _filled(values: np.ndarray, gaps: np.ndarray, filling: np.ndarray) -> np.ndarray:
        values.flat[gaps] = filling.flat[gaps]
        return values


def _shapes(compressed: np.ndarray) -> np.ndarray:
    """Compressed spectra with their flux level divided out."""
    return compressed[:, 1:] / compressed[:, :1]


def _leading_components(weights: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that take weights of the basis to the few that matter most, and back."""
    lengths = np.linalg.qr(basis.T).R.T
    spread = (weights - weights.mean(axis=0)) @ lengths
    typical = weights / np.maximum(np.linalg.norm(spread, axis=1, keepdims=True), 1e-9)
    leading = np.linalg.svd(typical @ lengths, full_matrices=False)[2][:LABEL_DIRECTIONS]
    fewer = lengths @ leading.T
    back = np.linalg.lstsq(typical @ fewer, typical)[0]
    return fewer.astype(np.float32), back.astype(np.float32)
