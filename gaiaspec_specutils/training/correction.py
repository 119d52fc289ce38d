"""A regularised correction to a model, linear in the labels, from a few stars' residuals."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..cannon.model.core import SpectralModel

#: The prior's standard deviations that are tried, for the offset and for the slopes.
_WIDTHS = np.geomspace(1e-4, 0.1, 13)
#: However bright a star, it differs this much from others of its labels.
_PECULIARITY = 0.003
#: A regime gets the whole correction if it holds this many stars, and a share if fewer.
_FULL_STARS = 1.0


def corrected(
    model: SpectralModel, coordinates: np.ndarray, residual: np.ndarray, variance: np.ndarray
) -> SpectralModel:
    """The model as RVS sees it, with one more component for the offset and for each slope.

    Parameters
    ----------
    coordinates : (stars, labels)
    residual : (stars, pixels)
        Data minus model, on the model's pixels.
    variance : (stars,)
        Of a star's noise in one pixel.
    """
    surface, labels = model.surface, coordinates.shape[1]
    share = np.minimum(surface.regimes.weights(coordinates).sum(axis=0) / _FULL_STARS, 1.0)
    added = np.zeros((*surface.coefficients.shape[:2], 1 + labels))
    added[:, : 1 + labels] = np.eye(1 + labels)
    added[:, 0, 1:] = surface.centre - coordinates.mean(axis=0)
    added *= share[:, None, None]
    design = replace(surface, coefficients=added)(coordinates)[:, 0].astype(float)
    components = _ridge_fit(design, residual, 1 / (variance + _PECULIARITY**2))
    coefficients = np.concatenate([surface.coefficients, added], axis=2, dtype=np.float32)
    basis = np.vstack([model.observed_basis(), components], dtype=np.float32)
    return replace(
        model, surface=replace(surface, coefficients=coefficients), basis=basis, profile=None
    )


def _ridge_fit(design: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The coefficients under the prior that best predicts each row from the others."""
    root = np.sqrt(weight)[:, None]
    design, values = design * root, values * root
    gram, projections, squares = design.T @ design, design.T @ values, np.sum(values**2, axis=1)
    overlap, spread = values @ projections.T, projections @ projections.T

    def inverse(widths: tuple[float, float]) -> np.ndarray:
        return np.linalg.inv(gram + np.diag(np.repeat(widths, [1, len(gram) - 1]) ** -2.0))

    def left_out_error(widths: tuple[float, float]) -> float:
        lever = design @ inverse(widths)
        miss = squares + np.vecdot(lever, lever @ spread - 2 * overlap)
        return np.sum(miss / (1 - np.vecdot(lever, design)) ** 2)

    return inverse(min(product(_WIDTHS, _WIDTHS), key=left_out_error)) @ projections
