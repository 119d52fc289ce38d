"""A model for spectra whose resolving power is known only roughly.

Lines broader than declared pass for rotation. Sharper ones need a broadening below zero, so the
model is continued in a straight line past the end of its polynomials.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from .core import SpectralModel
from .density import Density
from .profile import gaussian_width
from .regimes import Regimes
from .scaling import BROADENING_KNEE
from .surface import Surface

#: The error of the broadening allows for this relative error in the resolving power.
TYPICAL_ERROR = 0.1
#: The variance of a rotational profile, over the square of its velocity.
ROTATION_VARIANCE = 0.23
#: The straight line takes over across this much of the coordinate, just below zero velocity.
_OVERLAP = 0.2


@lru_cache(maxsize=4)
def with_free_width(model: SpectralModel, resolving_power: float, sharpest: float) -> SpectralModel:
    """The model, able to fit lines that are sharper or broader than this resolving power gives.

    The true resolving power may be ``sharpest`` times as high. With one, or without a broadening
    label, the model is returned as it is.
    """
    scaling, domain = model.scaling, model.domain
    if sharpest <= 1 or "broadening" not in scaling.warps:
        return model
    axis = scaling.warps.index("broadening")
    zero = -scaling.pivot[axis] / scaling.scale[axis]
    # What the profile's whole variance would add to the coordinate of a slow rotator.
    profile = gaussian_width(resolving_power) ** 2 / ROTATION_VARIANCE
    profile /= BROADENING_KNEE**2 * scaling.scale[axis]

    surface, source = _continued(model.surface, axis, zero)
    lower, floor = domain.lower.copy(), model.floor[source]
    lower[axis] -= profile * (1 - sharpest**-2)
    floor[:, axis] = np.maximum(floor[:, axis], min(2 * TYPICAL_ERROR * profile, 1.0))
    density = _flat_along(domain.density, axis, np.median(domain.anchors, axis=0))
    return replace(
        model,
        surface=surface,
        scatter=model.scatter[source],
        floor=floor,
        domain=replace(domain, lower=lower, density=density),
    )


def _continued(surface: Surface, axis: int, start: float) -> tuple[Surface, np.ndarray]:
    """The surface, linear in one coordinate below ``start``, and each regime's original."""
    regimes, terms = surface.regimes, surface.polynomial.terms
    lowest = np.flatnonzero(~(regimes.side[:, regimes.axis == axis] > 0).any(axis=1))
    source = np.r_[np.arange(len(regimes)), lowest]
    side = np.r_[np.isin(np.arange(len(regimes)), lowest), np.full(len(lowest), -1)]
    divided = Regimes(
        np.append(regimes.axis, axis),
        np.vstack([regimes.overlap, [start - _OVERLAP, start]]),
        np.column_stack([regimes.side[source], side]),
    )

    # About the new centre, each term gives its value and its slope to two terms of lower power.
    offset = start - surface.centre[lowest, axis, None]
    linear = np.zeros_like(surface.coefficients[lowest])
    for term, old in zip(terms, surface.coefficients[lowest].swapaxes(0, 1), strict=True):
        power, rest = term.count(axis), tuple(i for i in term if i != axis)
        linear[:, terms.index(rest)] += old * offset**power
        if power:
            linear[:, terms.index(tuple(sorted((*rest, axis))))] += (
                old * power * offset ** (power - 1)
            )
    centre = surface.centre[source]
    centre[len(regimes) :, axis] = start
    return Surface(
        surface.degree, divided, centre, np.vstack([surface.coefficients, linear])
    ), source


def _flat_along(density: Density, axis: int, typical: np.ndarray) -> Density:
    """The density that holds at a typical value of one coordinate, for all values of it."""
    covariances = np.broadcast_to(
        density.covariances, (len(density.means), *density.covariances.shape[1:])
    )
    lever, variance = covariances[:, axis], covariances[:, axis, axis, None]
    offset = typical[axis] - density.means[:, [axis]]
    given = covariances - lever[:, :, None] * (lever / variance)[:, None]
    given[:, axis, axis] = wide = 1e4
    weights = (
        density.weights * (np.sqrt(wide / variance) * np.exp(-(offset**2) / variance / 2))[:, 0]
    )
    return Density(np.maximum(weights, 1e-30), density.means + lever * offset / variance, given)
