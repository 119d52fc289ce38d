"""The best pair of dwarfs for stars that have been fitted as single.

Several starts race each other on a rough model. Stars that show any sign of a companion get more
starts, and are then fitted with the whole model.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...cannon.fit.estimates import Estimates
from ...cannon.fit.grid import Observations
from ...cannon.fit.solver.problem import TOLERANCE
from ...cannon.rows import Rows
from .pair import PairModel
from .scan import scan
from .splits import FIRST_SPLITS, IN_VELOCITY, other_gravity, splits

#: A start is tried if it is expected to gain this share of what the star's best start is.
WORTH_TRYING = 0.25
#: A gain in chi-square above this, well below any threshold, is a sign of a companion.
SIGN = 10.0
#: A rough minimum stands if the whole model has the same chi-square there, to within this.
AGREEMENT = 0.5
#: The quick look ends with this much chi-square left to gain.
QUICK_TOLERANCE = 0.5
MAX_STEPS = 40


@dataclass
class PairFit(Rows):
    """The best pair for each star, the hotter one first.

    Attributes
    ----------
    parameters : (stars, terms + parameters)
        The continuum's, then those of `PairModel`, with velocities from the single star's.
    gram : (stars, terms + parameters + 1, terms + parameters + 1)
        The Gram matrix there, without the penalty.
    model : (stars, bins)
        The pair's flux, with its continuum.
    objective, gain : (stars,)
        Chi-square with the penalties, and by how much it lies below the single star's.
    """

    parameters: np.ndarray
    gram: np.ndarray
    model: np.ndarray
    objective: np.ndarray
    gain: np.ndarray


class PairSearch:
    """The binary fit of some stars, with the weights of their single-star fit.

    Attributes
    ----------
    problem
        Of the pairs, with the whole model.
    single_objective : (stars,)
        The single stars' chi-square, with its penalty.
    """

    def __init__(self, pairs: PairModel, seen: Observations, found: Estimates) -> None:
        self.pairs, self.found = pairs, found
        whole = pairs.grid.problem(seen)
        self.problem = pairs.problem(whole, found.velocity)

        # What the rough model lacks for the single star is taken out of the data too.
        single = replace(whole, forward=pairs.rough)
        there = single(found.parameters)
        flux = seen.flux - found.model + there.model
        self._single = replace(single, data=single.data._replace(flux=flux))
        self._rough = pairs.problem(self._single, found.velocity)
        self.single_objective = found.chi2 + there.objective - there.gram[:, -1, -1]

    def shows_split_lines(self) -> np.ndarray:
        """A quick look for pairs whose lines pass for those of one broader star."""
        halves = splits(self.pairs, self.found.parameters)[:, IN_VELOCITY]
        found = self._rough.minimise(halves, tolerance=QUICK_TOLERANCE, max_steps=MAX_STEPS)
        objective = np.fmin.reduce(found.objective - found.last_gain, axis=1)
        return self.single_objective - objective > SIGN

    def __call__(self) -> PairFit:
        """Search. A star that no pair improves on gains nothing, as two copies of it would."""
        banked, expected = scan(self.pairs, self._single, self.found.parameters)
        every, bright = np.arange(len(self.found)), expected == np.inf
        expected[bright] = -np.inf
        promising = expected >= WORTH_TRYING * expected.max(axis=1, initial=0.0, keepdims=True)
        halves = splits(self.pairs, self.found.parameters)
        first = np.arange(halves.shape[1]) < FIRST_SPLITS + np.zeros((len(every), 1))
        starts = np.hstack([banked, halves])
        leader, objective = self._race(every, starts, np.hstack([promising, first]))

        signs = self.single_objective - objective > SIGN
        if len(rows := np.flatnonzero(signs)):
            again = np.stack([leader[rows], other_gravity(self.pairs, leader[rows])], axis=1)
            tried = np.hstack([np.ones((len(rows), 2), bool), bright[rows], ~first[rows]])
            leader[rows], objective[rows] = self._race(
                rows, np.hstack([again, starts[rows]]), tried
            )
        fit = self._fit(every, leader)
        if len(rows := np.flatnonzero(signs | ~(np.abs(fit.objective - objective) < AGREEMENT))):
            self._polish(fit, rows)
        return fit

    def _race(
        self, rows: np.ndarray, starts: np.ndarray, tried: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best point that each star's starts reach on the rough model, and its objective."""
        baseline = self.single_objective[rows]
        found = self._rough[rows].minimise(starts, tried, baseline, max_steps=MAX_STEPS)
        objective = np.nan_to_num(found.objective - found.last_gain, nan=np.inf)
        best = np.arange(len(rows)), objective.argmin(axis=1)
        return self.pairs.hotter_first(found.parameters[best]), objective[best]

    def _polish(self, fit: PairFit, rows: np.ndarray) -> None:
        """Move some fits to the whole model's minimum."""
        found = self.problem[rows].minimise(fit.parameters[rows, None], max_steps=MAX_STEPS)
        fit[rows] = self._fit(rows, found.parameters[:, 0])
        # The last step is not evaluated, and may have run into the density's penalty.
        worse = ~(fit.objective[rows] < found.objective[:, 0] + TOLERANCE)
        if worse.any():
            fit[rows[worse]] = self._fit(rows[worse], found.point[worse, 0])

    def _fit(self, rows: np.ndarray, parameters: np.ndarray) -> PairFit:
        parameters = self.pairs.hotter_first(parameters)
        there = self.problem(parameters, rows)
        gain = np.maximum(self.single_objective[rows] - there.objective, 0.0)
        return PairFit(parameters, there.gram, there.model, there.objective, gain)
