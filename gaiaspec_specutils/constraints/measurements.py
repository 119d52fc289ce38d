"""Colour, parallax and ``teff_gspphot`` as measurements of any model's labels."""

from collections.abc import Callable

import numpy as np

from ..cannon.model.scaling import WARPS, Scaling
from ..catalog.labels import label_of
from ..exceptions import InputError
from ..stellar import relations
from ..stellar.isochrones import gravity
from ..stellar.observables import REDDENING_LAW_ERROR, Star
from .companions import luminosity_excess, overluminous
from .gaussian_update import Linearised, Posterior, projected
from .photometry import COLOUR_ERRORS, Stars

#: The temperatures at which the colour is calibrated, in K.
COLOUR_RANGE = (3300.0, 7500.0)
#: Allowance in G for the light of a companion that shows no sign, in mag.
HIDDEN_LIGHT = 0.08
#: Steps in the fields of `Star` for derivatives. They are wide, to span the grid's nodes.
_STEPS = np.array([30.0, 0.05, 0.05, 0.01, 0.01])
_DWARF_LOGG = 4.4


class PhotometricModel:
    """The measurements of some stars, given the posterior from their spectra.

    Its points hold the labels' coordinates and then the nuisance parameters of `Star` that are
    not labels. [M/H] may stand for [Fe/H], and only the temperature must be a label.

    Attributes
    ----------
    prior
        The spectra's posterior with those parameters added.
    nuisance_lower : (stars, parameters)
        Their lower bounds.
    """

    def __init__(self, scaling: Scaling, spectral: Posterior, stars: Stars) -> None:
        self.scaling, self.stars = scaling, stars
        self.axes = {label_of(name).name: axis for axis, name in enumerate(scaling.names)}
        if "teff" not in self.axes:
            raise InputError(
                f"photometry needs a model with a teff label, not {', '.join(scaling.names)}"
            )
        if "m_h" in self.axes:
            self.axes.setdefault("fe_h", self.axes["m_h"])
        self.fits_extinction = "extinction_g" in self.axes
        self.start = self.star(spectral.mean)

        zero, given = np.zeros(len(stars)), stars.extinction_given == 1
        scatter = relations.colour_scatter(*self.start[:3])
        nuisance = {"colour_offset": (zero, scatter**2, zero, zero - np.inf)}
        if not self.fits_extinction:
            value, variance = (
                np.nan_to_num(stars.extinction),
                np.fmin(stars.extinction_error**2, 1e3),
            )
            nuisance["extinction_g"] = (
                value,
                variance,
                given * variance,
                np.where(given, -np.inf, 0),
            )
        self.axes |= {name: len(scaling.names) + i for i, name in enumerate(nuisance)}
        mean, variance, noise, self.nuisance_lower = np.transpose([*nuisance.values()], (1, 2, 0))
        self.prior = Posterior(
            np.hstack([spectral.mean, mean]),
            _extended(spectral.covariance, variance),
            _extended(spectral.noise, noise),
        )

    def star(self, points: np.ndarray) -> Star:
        """The star at points; a typical unreddened dwarf in whatever they do not say."""
        count = len(self.scaling.names)
        values = np.hstack([self.scaling.labels(points[:, :count]), points[:, count:]])
        typical = {"logg": _DWARF_LOGG, "fe_h": relations.TYPICAL_FE_H}
        return Star._make(
            values[:, self.axes[name]]
            if name in self.axes
            else np.full(len(points), typical.get(name, 0.0))
            for name in Star._fields
        )

    def colour(self, points: np.ndarray) -> Linearised:
        """BP - RP."""
        star, predicted, slope = self._linearised(Star.colour, points)
        reddening = star.extinction_g * star.colour_terms()[1]
        variance = self.stars.colour_error**2 + (REDDENING_LAW_ERROR * reddening) ** 2
        residual = self._within(COLOUR_RANGE, self.stars.colour - predicted)
        return Linearised(residual, slope, variance, np.full(len(points), COLOUR_ERRORS[0] ** 2))

    def parallax(self, points: np.ndarray) -> Linearised:
        """The gravity that the luminosity and the grid's mass imply, less the label, is zero."""
        stars = self.stars
        magnitude = stars.g - stars.modulus if "logg" in self.axes else np.nan * stars.g

        def mismatch(star: Star) -> np.ndarray:
            log_luminosity = star.log_luminosity(magnitude)
            log_mass = relations.log_mass(star.teff, log_luminosity, star.fe_h)
            return gravity(log_mass, star.teff, log_luminosity) - star.logg

        star, predicted, slope = self._linearised(mismatch, points)
        variance = self._luminosity_variance(star) + 0.16 * (stars.g_error**2 + HIDDEN_LIGHT**2)
        scatter = relations.log_mass_scatter(star.teff, star.log_luminosity(magnitude), star.fe_h)
        residual = self._within(relations.TEFF_RANGE, -predicted)
        return Linearised(residual, slope, variance + scatter**2, 0.16 * stars.modulus_noise**2)

    def teff_gspphot(self, points: np.ndarray) -> Linearised:
        """The corrected temperature, whose error is systematic."""
        _, predicted, slope = self._linearised(lambda star: star.teff, points)
        variance = self.stars.teff_error**2
        return Linearised(self.stars.teff - predicted, slope, variance, np.zeros(len(points)))

    def extinction_g(self, points: np.ndarray) -> Linearised:
        """The user's extinction, for a model that has it as a label."""
        _, predicted, slope = self._linearised(lambda star: star.extinction_g, points)
        value = np.where(self.stars.extinction_given == 1, self.stars.extinction, np.nan)
        variance = self.stars.extinction_error**2
        return Linearised(value - predicted, slope, variance, variance)

    def overluminous(self, found: Posterior) -> np.ndarray:
        """Whether each star is too bright for a single dwarf with these labels."""
        magnitude = self.stars.g - self.stars.modulus

        def above_dwarfs(star: Star) -> np.ndarray:
            return luminosity_excess(star.teff, star.log_luminosity(magnitude), star.fe_h)

        star, excess, slope = self._linearised(above_dwarfs, found.mean)
        variance = projected(found.covariance, slope) + self._luminosity_variance(star)
        if "fe_h" not in self.axes:
            richer = star._replace(fe_h=star.fe_h + relations.FE_H_SPREAD)
            variance += (above_dwarfs(richer) - excess) ** 2
        return overluminous(excess, variance, star.teff, star.fe_h)

    def _luminosity_variance(self, star: Star) -> np.ndarray:
        """Of log L, from the distance and the bolometric correction."""
        return 0.16 * (self.stars.modulus_error**2 + relations.correction_scatter(star.teff) ** 2)

    def _linearised(
        self, function: Callable[[Star], np.ndarray], points: np.ndarray
    ) -> tuple[Star, np.ndarray, np.ndarray]:
        """The star at points, a function of it, and that function's gradient."""
        star = self.star(points)
        nudged = np.array(star)[:, None] + np.diag(_STEPS, 1)[:-1, :, None]
        value, *others = function(Star(*nudged))
        slope = np.zeros_like(points)
        for name, start, step, other in zip(Star._fields, star, _STEPS, others, strict=True):
            if (axis := self.axes.get(name)) is None:
                continue
            if axis < len(self.scaling.names):
                warp = WARPS[self.scaling.warps[axis]][0]
                step = (warp(start + step) - warp(start)) / self.scaling.scale[axis]
            slope[:, axis] = (other - value) / step
        return star, value, slope

    def _within(self, limits: tuple[float, float], values: np.ndarray) -> np.ndarray:
        inside = (self.start.teff >= limits[0]) & (self.start.teff <= limits[1])
        return np.where(inside, values, np.nan)


def _extended(covariance: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A covariance with more dimensions, which are independent."""
    more = variances.shape[1]
    extended = np.pad(np.asarray(covariance, float), ((0, 0), (0, more), (0, more)))
    np.einsum("nii->ni", extended)[:, -more:] = variances
    return extended
