"""The best pair of dwarfs for stars that have been fitted as single."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from ...cannon.fit.estimates import Estimates
from ...cannon.fit.grid import Grid, Observations
from ...cannon.rows import Rows
from .pair import PairModel
from .scan import Bank, bank_keys
from .starts import Residuals
from .twins import Twins, splits

#: A start is tried if it is expected to gain this share of what the star's best start is.
WORTH_TRYING = 0.45
MAX_STEPS = 40
_VALUES_AT_ONCE = 20_000


@lru_cache(maxsize=2)
def _proposers(pairs: PairModel) -> tuple[Callable[[tuple[float, ...]], Bank], Twins]:
    """One grid's banks and twins. They are cached together, so that they are freed together."""
    return lru_cache(maxsize=12)(partial(Bank, pairs)), Twins(pairs)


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

    def __init__(self, grid: Grid, pairs: PairModel, seen: Observations, found: Estimates) -> None:
        self.pairs, self.found = pairs, found
        self.single = grid.problem(seen)
        self.problem = pairs.problem(self.single, found.velocity)

    @cached_property
    def single_objective(self) -> np.ndarray:
        """The single stars' chi-square, with its penalty."""
        return self.single(self.found.parameters).objective

    def __call__(self) -> PairFit:
        """Search. A star that no pair improves on gains nothing, as two copies of it would."""
        starts, expected = self.starts()
        best = np.max(expected, axis=1, where=expected < np.inf, initial=0.0, keepdims=True)
        leader = self._descend(starts, expected >= WORTH_TRYING * best)[:, 0]
        again = np.stack([leader, self._other_gravity(leader)], axis=1)
        ends = self._descend(again, np.ones(again.shape[:2], bool)).reshape(2 * len(leader), -1)
        *_, gram, objective = self.problem(ends, np.arange(len(ends)) // 2)
        chosen = np.arange(0, len(ends), 2) + (objective[1::2] < objective[::2])
        gain = np.maximum(self.single_objective - objective[chosen], 0.0)
        return PairFit(ends[chosen], gram[chosen], gain)

    def starts(self) -> tuple[np.ndarray, np.ndarray]:
        """Starting points, (stars, starts, parameters), and what each is expected to gain."""
        pairs, parameters = self.pairs, self.found.parameters
        keys = bank_keys(pairs, parameters[:, pairs.terms :])
        distinct, which = np.unique(keys, axis=0, return_inverse=True)
        bank, twins = _proposers(pairs)
        order, starts, gains = [], [], []
        for index, key in enumerate(distinct):
            members = np.flatnonzero(which.ravel() == index)
            blocks = -(-len(members) * self.found.model.shape[1] // _VALUES_AT_ONCE)
            for rows in np.array_split(members, blocks):
                left = Residuals.of(pairs, self.single, parameters[rows], rows)
                proposals = bank(tuple(key))(left), twins(left), splits(pairs, left.parameters)
                order.append(rows)
                starts.append(np.hstack([points for points, _ in proposals]))
                gains.append(np.hstack([gain for _, gain in proposals]))
        back = np.argsort(np.concatenate(order))
        return np.concatenate(starts)[back], np.concatenate(gains)[back]

    def _descend(self, starts: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Follow the tried starts, of which every star has one or more: (stars, 2, parameters).

        Each star gets its best evaluated point, and the best that the solver predicts one short
        step further on. The second is usually better, but may have run into the density penalty.
        """
        found = self.problem.minimise(starts, tried, self.single_objective, max_steps=MAX_STEPS)
        objective, stars = np.nan_to_num(found.objective, nan=np.inf), np.arange(len(starts))
        evaluated = found.point[stars, objective.argmin(axis=1)]
        predicted = found.parameters[stars, (objective - found.last_gain).argmin(axis=1)]
        return np.stack([self._hotter_first(evaluated), self._hotter_first(predicted)], axis=1)

    def _other_gravity(self, parameters: np.ndarray) -> np.ndarray:
        """The pairs with the secondary's log g near its other bound, often a second minimum."""
        pairs, result = self.pairs, parameters.copy()
        inner = result[:, self.pairs.terms :]
        first, second = pairs.places[:, pairs.logg]
        lowest, span = pairs.box.lower[second], pairs.box.upper[second] - pairs.box.lower[second]
        other = lowest + span * np.where(inner[:, second] > lowest + span / 2, 0.15, 0.95)
        shares = pairs.shares(inner)
        inner[:, first] -= (other - inner[:, second]) * shares[:, 1] / shares[:, 0]
        inner[:, second] = other
        return result

    def _hotter_first(self, parameters: np.ndarray) -> np.ndarray:
        inner = parameters[:, self.pairs.terms :]
        first, second = inner[:, self.pairs.places].transpose(1, 0, 2)
        swap = second[:, self.pairs.teff] > first[:, self.pairs.teff]
        inner[swap] = self.pairs.join(second[swap], first[swap])
        return parameters
