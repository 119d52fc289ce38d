"""A slow, plain SciPy fit of one star, against which the batched solver is checked.

It shares only the model and the bins' weights with the solver: it shifts the model exactly,
differentiates numerically, and finds the continuum by linear least squares.
"""

import numpy as np
from astropy import units as u
from scipy.optimize import least_squares
from star_samples import LABELS

STEPS = np.array([20.0, 0.02, 0.01, 0.01, 0.2, 0.1])


def reference_fit(model, wavelength, flux, weight, start):
    """The labels and velocity, their errors, and chi-square, for one star's binned flux."""
    position = np.linspace(-1, 1, len(flux))
    continuum = np.polynomial.legendre.legvander(position, model.settings.continuum_degree)

    def residuals(points):
        labels = dict(zip((*LABELS, "velocity"), np.atleast_2d(points).T, strict=True))
        pixels = model(labels, wavelength=wavelength * u.nm).data
        result = []
        for spectrum in pixels.reshape(len(pixels), len(flux), -1).mean(axis=2):
            design = continuum * (spectrum * np.sqrt(weight))[:, None]
            target = flux * np.sqrt(weight)
            result.append(target - design @ np.linalg.lstsq(design, target)[0])
        return np.array(result)

    def jacobian(point):
        ahead, behind = residuals(point + np.diag(STEPS)), residuals(point - np.diag(STEPS))
        return ((ahead - behind) / (2 * STEPS[:, None])).T

    best = least_squares(lambda p: residuals(p)[0], start, jacobian, x_scale=STEPS, ftol=1e-6)
    return best.x, np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac))), 2 * best.cost
