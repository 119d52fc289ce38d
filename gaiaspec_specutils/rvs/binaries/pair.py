"""Two dwarfs in one spectrum, as a forward model for the solver."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...cannon.fit.coverage import BROADENING_LABELS
from ...cannon.fit.grid import Grid
from ...cannon.fit.solver.descent import Box
from ...cannon.fit.solver.doppler import observed_basis
from ...cannon.fit.solver.forward import Brightness
from ...cannon.fit.solver.problem import Problem
from ...cannon.fit.solver.tables import SurfaceTable
from ...cannon.fit.start import leading_components
from ...cannon.model.core import SpectralModel
from ...cannon.model.scaling import WARPS
from ...stellar import main_sequence

#: The labels that each star has for itself. The rest, its chemistry, is shared.
OWN_LABELS = ("teff", "logg", *BROADENING_LABELS)
#: Neither star may have a lower log g: their fluxes follow the main sequence.
MIN_LOGG = 3.5
#: Each star lies within this many km/s of the velocity of the single-star fit.
MAX_OFFSET = 200.0
#: The rough model, on which starts are compared, has this many components.
ROUGH_COMPONENTS = 64
#: They describe the model's dwarfs, scattered by this much in each coordinate to reach odd ones.
_SCATTER = 0.15


@lru_cache(maxsize=4)
def _dwarf_components(
    model: SpectralModel, resolving_power: float | None
) -> tuple[SurfaceTable, np.ndarray]:
    """The surface of the few components that describe dwarfs, and their weights of the basis."""
    domain, scaling = model.domain, model.scaling
    gravity = scaling.labels(domain.anchors)[:, scaling.names.index("logg")]
    dwarfs = domain.anchors[gravity >= min(MIN_LOGG, np.median(gravity))]
    dwarfs = np.random.default_rng(0).normal(dwarfs, _SCATTER).clip(domain.lower, domain.upper)
    masked = np.zeros(len(model.wavelength), bool)
    for low, high in model.settings.masked:
        masked |= (model.wavelength > low) & (model.wavelength < high)
    basis = observed_basis(model, resolving_power).values[:, ~masked][:, ::3]
    fewer, back = leading_components(model.surface(dwarfs)[:, 0], basis, ROUGH_COMPONENTS)
    surface = replace(model.surface, coefficients=model.surface.coefficients @ fewer)
    return SurfaceTable.of(surface), back


class PairModel:
    """What all pairs on one grid share. The model must have ``teff`` and ``logg``.

    A pair's parameters are one star's coordinates and velocity, then the other's own coordinates
    and velocity. Either may be the brighter.

    Attributes
    ----------
    teff, logg : int
        Positions among the labels.
    broadening : list of int
        The same; empty if the model has no such label.
    own, shared : int arrays
        The positions that each star has for itself, velocity included, and the others.
    places : (2, labels + 1) int
        Where each star's coordinates and velocity stand among the parameters.
    box, star_box : Box
        The bounds of a pair's parameters, and of either star's coordinates and velocity.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid, self.model, self.terms = grid, grid.model, len(grid.continuum)
        names = self.model.scaling.names
        self.teff, self.logg = names.index("teff"), names.index("logg")
        self.broadening = [i for i, name in enumerate(names) if name in BROADENING_LABELS]
        self.own = np.flatnonzero([*(name in OWN_LABELS for name in names), True])
        self.shared = np.flatnonzero([name not in OWN_LABELS for name in names])
        self.places = np.tile(np.arange(len(names) + 1), (2, 1))
        self.places[1, self.own] = len(names) + 1 + np.arange(len(self.own))

        lower, upper = self.model.domain.lower.copy(), self.model.domain.upper.copy()
        coolest, hottest = self.coordinate(self.teff, np.array(main_sequence.TEFF_RANGE))
        lower[self.teff] = max(lower[self.teff], coolest)
        upper[self.teff] = min(upper[self.teff], hottest)
        lower[self.logg] = max(lower[self.logg], self.coordinate(self.logg, np.array(MIN_LOGG)))
        self.star_box = Box.of_star(lower, upper, MAX_OFFSET)
        self.box = Box(*(self.join(each, each) for each in self.star_box))

        teff, step = np.linspace(lower[self.teff], upper[self.teff], 2048, retstep=True)
        log_flux = main_sequence.log_flux(self.label(self.teff, teff))
        self._brightness = Brightness(self.teff, float(teff[0]), float(step), log_flux)
        surface, back = _dwarf_components(self.model, grid.resolving_power)
        self.rough = grid.forward._replace(surface=surface, basis=grid.forward.basis.combined(back))

    def problem(self, single: Problem, frame: np.ndarray) -> Problem:
        """The same spectra as pairs, whose velocities are counted from ``frame``."""
        forward = single.forward._replace(places=self.places, brightness=self._brightness)
        data = single.data._replace(frame=np.array(frame, float))
        return Problem(forward, data, self.box.with_continuum(self.terms))

    def hotter_first(self, parameters: np.ndarray) -> np.ndarray:
        """The same pairs, given with their continua, with the hotter star first."""
        first, second = parameters[:, self.terms + self.places].transpose(1, 0, 2)
        swap, result = second[:, self.teff] > first[:, self.teff], parameters.copy()
        result[swap, self.terms :] = self.join(second[swap], first[swap])
        return result

    def join(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The parameters of pairs, from each star's coordinates and velocity."""
        return np.concatenate([first, second[..., self.own]], axis=-1)

    def coordinate(self, index: int, values: np.ndarray) -> np.ndarray:
        """Values of one label as coordinates."""
        scaling = self.model.scaling
        return (WARPS[scaling.warps[index]][0](values) - scaling.pivot[index]) / scaling.scale[
            index
        ]

    def label(self, index: int, coordinates: np.ndarray) -> np.ndarray:
        """The inverse of `coordinate`."""
        scaling = self.model.scaling
        return WARPS[scaling.warps[index]][1](
            coordinates * scaling.scale[index] + scaling.pivot[index]
        )

    def speed(self, stars: np.ndarray) -> np.ndarray:
        """The broadening, in km/s, of rows of coordinates; zero if the model has none."""
        return sum((self.label(i, stars[:, i]) for i in self.broadening), np.zeros(len(stars)))

    def temperatures(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both stars' Teff, (pairs, 2), and its derivative by their coordinate."""
        coordinates, step = parameters[:, self.places[:, self.teff]], 1e-6
        teff = self.label(self.teff, coordinates)
        return teff, (self.label(self.teff, coordinates + step) - teff) / step

    def shares(self, parameters: np.ndarray) -> np.ndarray:
        """Both stars' shares of the light, (pairs, 2)."""
        flux = np.exp(self.log_flux(parameters[:, self.places[:, self.teff]]))
        return flux / flux.sum(axis=1, keepdims=True)

    def log_flux(self, teff: np.ndarray) -> np.ndarray:
        """The logarithm of a dwarf's flux at coordinates of Teff, constant beyond the bounds."""
        _, first, step, table = self._brightness
        return np.interp((teff - first) / step, np.arange(len(table)), table)
