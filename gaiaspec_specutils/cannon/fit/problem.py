"""The least-squares problem of fitting spectra: a forward model times a continuum."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..model.core import Domain
from ..model.surface import Surface
from ..model.templates import Block, Templates
from .solver import Box

#: Chi-square added at one dex below the density limit by the "wall" penalty.
WALL = 10.0
#: The kink of the paper's penalty is rounded over this many dex, where a solver would stall.
KINK = 0.02
#: See `Box.reach`: for a coordinate, and for a velocity in km/s.
LABEL_REACH, VELOCITY_REACH = 0.3, 6.0


class Forward(Protocol):
    """A model of normalised spectra."""

    def __call__(self, parameters: np.ndarray, rows: np.ndarray) -> Iterable[Block]:
        """The spectra and derivatives at these parameters, for these rows of the data."""

    def densities(self, parameters: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """For each star in the model, its dex below the density limit, and the gradient of that."""


@dataclass(frozen=True)
class SingleStar:
    """One star. Its parameters are the model's coordinates, then a velocity in km/s."""

    surface: Surface
    templates: Templates
    domain: Domain

    def __call__(self, parameters: np.ndarray, rows: np.ndarray) -> Iterable[Block]:
        return self.templates.blocks(self.surface(parameters[:, :-1]), parameters[:, -1])

    def densities(self, parameters: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        log_density, gradient = self.domain.density(parameters[:, :-1])
        slope = np.zeros_like(parameters)
        slope[:, :-1] = -gradient
        return [(self.domain.density_limit - log_density, slope)]

    def box(self, max_velocity: float) -> Box:
        """The bounds of the parameters."""
        return Box(
            np.append(self.domain.lower, -max_velocity),
            np.append(self.domain.upper, max_velocity),
            np.append(np.full(len(self.domain.lower), LABEL_REACH), VELOCITY_REACH),
        )


@dataclass(frozen=True)
class Problem:
    """Data and a model of them, in the form that `minimise` takes.

    The parameters are the continuum's coefficients, then those of the forward model.

    Attributes
    ----------
    flux, root_weight : (stars, bins) float32
        ``root_weight`` is one over the error; it may also be (stars, 1).
    continuum : (terms, bins) float32
        With no terms, the continuum is one.
    noise_share : (stars, bins) float32, optional
        The square root of the share of each bin's variance that is noise, not model error.
    """

    forward: Forward
    flux: np.ndarray
    root_weight: np.ndarray
    continuum: np.ndarray
    penalty: str = "wall"
    noise_share: np.ndarray | None = None

    def box(self, inner: Box) -> Box:
        """The forward model's bounds, with the continuum's in front."""
        free = np.full(len(self.continuum), np.inf)
        return Box(np.r_[-free, inner.lower], np.r_[free, inner.upper], np.r_[free, inner.reach])

    def __call__(self, parameters: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """The Gram matrices with the penalty, and without it.

        Given ``noise_share``, also those of the noise alone, and each star's largest residual.
        """
        terms, size = len(self.continuum), parameters.shape[1] + 1
        gram = np.empty((len(rows), size, size), np.float32)
        extras = [np.empty_like(gram), np.empty(len(rows), np.float32)]
        for stars, spectra, derivatives in self.forward(parameters[:, terms:], rows):
            root_weight = self.root_weight[rows[stars]]
            level = root_weight * self._level(parameters[stars])
            design = np.empty((size, *spectra.shape), np.float32)
            np.multiply(self.continuum[:, None], spectra * root_weight, out=design[:terms])
            np.multiply(derivatives, level, out=design[terms:-1])
            np.multiply(self.flux[rows[stars]], root_weight, out=design[-1])
            design[-1] -= spectra * level
            gram[stars] = _products(design)
            if self.noise_share is not None:
                extras[1][stars] = np.abs(design[-1]).max(axis=1)
                design *= self.noise_share[rows[stars]]
                extras[0][stars] = _products(design)
        grams = [self._penalised(gram, parameters[:, terms:]), gram]
        return grams if self.noise_share is None else grams + extras

    def spectra(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The model of the data, continuum included: (stars, bins)."""
        result = np.empty((len(rows), self.flux.shape[1]), np.float32)
        for stars, spectra, _ in self.forward(parameters[:, len(self.continuum) :], rows):
            result[stars] = spectra * self._level(parameters[stars])
        return result

    def _level(self, parameters: np.ndarray) -> np.ndarray | float:
        terms = len(self.continuum)
        return parameters[:, :terms].astype(np.float32) @ self.continuum if terms else 1.0

    def _penalised(self, gram: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """Add one residual for each star of the model that is below the density limit."""
        result = gram.copy()
        for excess, gradient in self.forward.densities(inner):
            out = np.flatnonzero(excess > 0)
            excess, plain = excess[out], gram[out]
            if self.penalty == "paper":
                rounded = np.minimum(excess, KINK)
                factor = rounded * (excess - rounded / 2) / KINK
                residual = np.sqrt(plain[:, -1, -1] * factor)
                slope = residual * rounded / (2 * KINK * factor)
                plain[:, -1, -1] = 0
                result[out] += plain * factor[:, None, None]
            else:
                residual, slope = np.sqrt(WALL) * excess, np.full(len(out), np.sqrt(WALL))
            row = np.zeros((len(out), gram.shape[1]))
            row[:, len(self.continuum) : -1] = slope[:, None] * gradient[out]
            row[:, -1] = -residual
            result[out] += row[:, :, None] * row[:, None, :]
        return result


def _products(design: np.ndarray) -> np.ndarray:
    """Each star's Gram matrix, from rows laid out as (rows, stars, bins)."""
    return design.transpose(1, 0, 2) @ design.transpose(1, 2, 0)
