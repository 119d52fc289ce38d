"""Colour, parallax and ``teff_gspphot`` as measurements of a model's coordinates.

Their points hold the coordinates and then the extinction in G, which colour and parallax share.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..cannon.model.scaling import Scaling
from ..catalog.names import name_key
from ..exceptions import InputError
from . import photometry_relations as relations
from .gaussian_update import Reading
from .photometry import Stars

#: The noise of BP - RP at the magnitudes of RVS stars.
COLOUR_NOISE = 0.005
_STEP = 1e-5
_DWARF_LOGG = 4.4


@dataclass(frozen=True)
class Atmosphere:
    """Finds Teff, log g and [Fe/H] among the labels of any model, by their places."""

    scaling: Scaling
    teff: int
    logg: int | None
    fe_h: int | None

    @classmethod
    def of(cls, scaling: Scaling) -> "Atmosphere":
        """[M/H] may stand for [Fe/H]. Only the temperature must be a label."""
        places = {name_key(name): i for i, name in enumerate(scaling.names)}
        if "teff" not in places:
            raise InputError(
                f"photometry needs a model with a teff label, not {', '.join(scaling.names)}"
            )
        return cls(scaling, places["teff"], places.get("logg"), places.get("feh", places.get("mh")))

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three labels at points; those of a typical dwarf where the model lacks them."""
        labels = self.scaling.labels(points[..., : len(self.scaling.names)])
        logg, fe_h = (
            np.full(labels.shape[:-1], typical) if place is None else labels[..., place]
            for place, typical in ((self.logg, _DWARF_LOGG), (self.fe_h, relations.TYPICAL_FE_H))
        )
        return labels[..., self.teff], logg, fe_h

    def linearised(
        self, relation: Callable[..., np.ndarray], points: np.ndarray, per_extinction: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value and gradient of a relation of the three labels, with extinction added."""
        axes = [place for place in (self.teff, self.logg, self.fe_h) if place is not None]
        steps = np.vstack([np.zeros(points.shape[1]), _STEP * np.eye(points.shape[1])[axes]])
        values = relation(*self(points + steps[:, None, :]))
        slope = np.zeros_like(points)
        slope[:, axes] = ((values[1:] - values[0]) / _STEP).T
        slope[:, -1] = per_extinction
        return values[0] + per_extinction * points[:, -1], slope


@dataclass(frozen=True)
class PhotometricMeasurements:
    """The three measurements of some stars. Each applies only in its range of ``spectral_teff``."""

    atmosphere: Atmosphere
    stars: Stars
    spectral_teff: np.ndarray

    def colour(self, points: np.ndarray) -> Reading:
        """BP - RP."""
        per_extinction = relations.REDDENING_PER_EXTINCTION
        predicted, slope = self.atmosphere.linearised(relations.colour, points, per_extinction)
        scatter = relations.colour_scatter(*self.atmosphere(points))
        noise = np.full(len(points), COLOUR_NOISE**2)
        variance = scatter**2 + self.stars.colour_error**2 + noise
        residual = self._within(relations.COLOUR_RANGE, self.stars.colour - predicted)
        return Reading(residual, slope, variance, noise)

    def parallax(self, points: np.ndarray) -> Reading:
        """G less the distance modulus. It says nothing to a model without gravity."""
        predicted, slope = self.atmosphere.linearised(relations.absolute_g, points, 1.0)
        scatter = relations.absolute_g_scatter(*self.atmosphere(points))
        residual = self._within(relations.MAGNITUDE_RANGE, self.stars.magnitude - predicted)
        if self.atmosphere.logg is None:
            residual[:] = np.nan
        variance = scatter**2 + self.stars.magnitude_error**2
        return Reading(residual, slope, variance, self.stars.magnitude_noise**2)

    def teff_gspphot(self, points: np.ndarray) -> Reading:
        """The corrected temperature, whose error is systematic."""
        predicted, slope = self.atmosphere.linearised(lambda teff, *_: teff, points, 0.0)
        variance = self.stars.teff_error**2
        return Reading(self.stars.teff - predicted, slope, variance, np.zeros(len(points)))

    def _within(self, limits: tuple[float, float], values: np.ndarray) -> np.ndarray:
        inside = (self.spectral_teff >= limits[0]) & (self.spectral_teff <= limits[1])
        return np.where(inside, values, np.nan)
