"""Two dwarfs in one spectrum, as a forward model for the solver."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...cannon.fit.problem import LABEL_REACH, VELOCITY_REACH
from ...cannon.fit.single import GridFitter
from ...cannon.fit.solver import Box
from ...cannon.model.scaling import WARPS
from ...cannon.model.templates import Block
from ...stellar import main_sequence
from .shifts import ShiftedBasis

#: The labels that each star has for itself. The rest, its chemistry, is shared.
BROADENING_LABELS = ("vbroad", "vsini")
OWN_LABELS = ("teff", "logg", *BROADENING_LABELS)
#: Neither star may have a lower log g: their fluxes follow the main sequence.
MIN_LOGG = 3.5
#: Each star lies within this many km/s of the velocity of the single-star fit.
MAX_OFFSET = 200.0
#: Values per block of pairs, so that a block's Jacobian stays near the processor.
_BLOCK_VALUES = 40_000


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
    places : (2, labels + 1) int
        Where each star's coordinates and velocity stand among the parameters.
    box, star_box : Box
        The bounds of a pair's parameters, and of either star's coordinates and velocity.
    """

    def __init__(self, grid: GridFitter) -> None:
        self.model = grid.model
        self.shifted = ShiftedBasis(grid, grid.settings.max_velocity + 2 * MAX_OFFSET)
        names = self.model.scaling.names
        self.teff, self.logg = names.index("teff"), names.index("logg")
        self.broadening = [i for i, name in enumerate(names) if name in BROADENING_LABELS]
        self.own = np.flatnonzero([*(name in OWN_LABELS for name in names), True])
        self.places = np.tile(np.arange(len(names) + 1), (2, 1))
        self.places[1, self.own] = len(names) + 1 + np.arange(len(self.own))

        lower = np.append(self.model.domain.lower, -MAX_OFFSET)
        upper = np.append(self.model.domain.upper, MAX_OFFSET)
        coolest, hottest = self.coordinate(self.teff, np.array(main_sequence.TEFF_RANGE))
        lower[self.teff] = max(lower[self.teff], coolest)
        upper[self.teff] = min(upper[self.teff], hottest)
        lower[self.logg] = max(lower[self.logg], self.coordinate(self.logg, np.array(MIN_LOGG)))
        reach = np.append(np.full(len(names), LABEL_REACH), VELOCITY_REACH)
        self.star_box = Box(lower, upper, reach)
        self.box = Box(*(self.join(each, each) for each in (lower, upper, reach)))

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

    def temperatures(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both stars' Teff, (pairs, 2), and its derivative by their coordinate."""
        coordinates, step = parameters[:, self.places[:, self.teff]], 1e-6
        teff = self.label(self.teff, coordinates)
        return teff, (self.label(self.teff, coordinates + step) - teff) / step

    def shares(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both stars' shares of the light, and the second's derivative by each Teff coordinate."""
        teff, slope = self.temperatures(parameters)
        flux = np.exp(main_sequence.log_flux(teff))
        shares = flux / flux.sum(axis=1, keepdims=True)
        slope *= main_sequence.log_flux_slope(teff) * shares.prod(axis=1, keepdims=True) * [-1, 1]
        return shares.astype(np.float32), slope.astype(np.float32)


@dataclass(frozen=True)
class BinaryStar:
    """The `Forward` of pairs. Velocities are counted from each row's ``frame``, in km/s."""

    pairs: PairModel
    frame: np.ndarray

    def __call__(self, parameters: np.ndarray, rows: np.ndarray) -> Iterator[Block]:
        pairs = self.pairs
        stars = parameters[:, pairs.places]
        velocity = stars[..., -1] + self.frame[rows, None]
        shares, share_slopes = pairs.shares(parameters)
        weights = pairs.model.surface(stars[..., :-1].reshape(2 * len(rows), -1))
        weights = weights.reshape(len(rows), 2, *weights.shape[1:])
        weights *= shares[:, :, None, None]

        shared = np.flatnonzero(pairs.places[0] == pairs.places[1])
        order = np.argsort(velocity[:, 1])
        size = max(1, _BLOCK_VALUES // pairs.shifted.bins)
        for start in range(0, len(order), size):
            block = order[start : start + size]
            both = pairs.shifted(
                weights[block].reshape(-1, *weights.shape[2:]), velocity[block].ravel()
            )
            first, second = both[::2].transpose(1, 0, 2), both[1::2].transpose(1, 0, 2)
            slopes = np.empty((parameters.shape[1], *first.shape[1:]), np.float32)
            slopes[: len(first) - 1] = first[1:]
            slopes[len(first) - 1 :] = second[1 + pairs.own]
            slopes[shared] += second[1 + shared]
            contrast = second[0] / shares[block, 1:] - first[0] / shares[block, :1]
            for place, slope in zip(
                pairs.places[:, pairs.teff], share_slopes[block].T, strict=True
            ):
                slopes[place] += slope[:, None] * contrast
            yield block, first[0] + second[0], slopes

    def densities(self, parameters: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        domain = self.pairs.model.domain
        for places in self.pairs.places[:, :-1]:
            log_density, gradient = domain.density(parameters[:, places])
            slope = np.zeros_like(parameters)
            slope[:, places] = -gradient
            yield domain.density_limit - log_density, slope
