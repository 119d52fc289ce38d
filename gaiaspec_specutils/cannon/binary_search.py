"""The best pair of dwarfs for stars that have been fitted as single."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .binary import BinaryStar, PairModel
from .binary_scan import scan
from .estimates import Estimates
from .fit import GridFitter, Observations
from .rows import Rows
from .solver import minimise

#: After so many steps, starts that trail the star's best by this much chi-square are dropped.
STAGES = ((3, 6.0), (5, 2.0), (40, 0.0))
TOLERANCE = 0.02


@dataclass
class PairFit(Rows):
    """The best pair for each star, the hotter one first.

    Attributes
    ----------
    parameters : (stars, terms + parameters)
        The continuum's, then those of `PairModel`, with velocities from the single star's.
    gram : (stars, terms + parameters + 1, terms + parameters + 1)
        The Gram matrix there, without the penalty.
    gain : (stars,)
        By how much the pair lowers the single star's chi-square, penalties included.
    """

    parameters: np.ndarray
    gram: np.ndarray
    gain: np.ndarray


class PairSearch:
    """The binary fit of some stars, with the weights of their single-star fit."""

    def __init__(
        self, grid: GridFitter, pairs: PairModel, seen: Observations, found: Estimates
    ) -> None:
        self.pairs, self.found = pairs, found
        self.single = grid.problem(seen)
        self.problem = grid.problem(seen, BinaryStar(pairs, found.velocity))
        self.box = self.problem.box(pairs.box)

    @cached_property
    def single_objective(self) -> np.ndarray:
        """The single stars' chi-square, with its penalty."""
        return self.single(self.found.parameters, np.arange(len(self.found)))[0][:, -1, -1]

    def __call__(self) -> PairFit:
        starts = scan(self.pairs, self.single, self.found.parameters)
        parameters = self._hotter_first(self.descend(starts))
        penalised, gram = self.problem(parameters, np.arange(len(parameters)))
        return PairFit(
            parameters,
            gram,
            np.maximum(self.single_objective - penalised[:, -1, -1], 0.0).astype(float),
        )

    def descend(self, starts: np.ndarray) -> np.ndarray:
        """The best end of each star's starts, (stars, starts, parameters)."""
        objective = np.full(starts.shape[:2], np.inf)
        going = np.ones(objective.shape, bool)
        for steps, margin in STAGES:
            star = np.nonzero(going)[0]
            if not len(star):
                break
            found = minimise(
                lambda points, rows, star=star: self.problem(points, star[rows])[:1],
                starts[going],
                self.box,
                tolerance=TOLERANCE,
                max_steps=steps,
            )
            starts[going], objective[going] = found.parameters, found.objective
            going[going] = ~found.converged
            going &= objective <= objective.min(axis=1, keepdims=True) + margin
        return starts[np.arange(len(starts)), objective.argmin(axis=1)]

    def _hotter_first(self, parameters: np.ndarray) -> np.ndarray:
        inner = parameters[:, len(self.problem.continuum) :]
        first, second = inner[:, self.pairs.places].transpose(1, 0, 2)
        swap = second[:, self.pairs.teff] > first[:, self.pairs.teff]
        inner[swap] = self.pairs.join(second[swap], first[swap])
        return parameters
