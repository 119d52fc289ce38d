"""The best pair of dwarfs for stars that have been fitted as single."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from ...cannon.fit.estimates import Estimates
from ...cannon.fit.single import GridFitter, Observations
from ...cannon.fit.solver import minimise
from ...cannon.rows import Rows
from .pair import BinaryStar, PairModel
from .scan import Bank, bank_keys
from .starts import Residuals
from .twins import Twins, splits

#: A start is tried if it is expected to gain this share of what the star's best start is.
WORTH_TRYING = 0.45
#: It is given up once it trails the star's best, even after this many times its predicted gain,
#: by more than this chi-square plus this share of what the best has gained.
OPTIMISM, MARGIN, MARGIN_SHARE = 1.5, 1.2, 0.06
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
        penalised, _ = self.single(self.found.parameters, np.arange(len(self.found)))
        return penalised[:, -1, -1].astype(float)

    def __call__(self) -> PairFit:
        """Search. A star that no pair improves on gains nothing, as two copies of it would."""
        starts, expected = self.starts()
        best = np.max(expected, axis=1, where=expected < np.inf, initial=0.0, keepdims=True)
        leader = self._descend(starts, expected >= WORTH_TRYING * best)[:, 0]
        again = np.stack([leader, self._other_gravity(leader)], axis=1)
        ends = self._descend(again, np.ones(again.shape[:2], bool)).reshape(2 * len(leader), -1)
        penalised, gram = self.problem(ends, np.arange(len(ends)) // 2)
        objective = penalised[:, -1, -1]
        chosen = np.arange(0, len(ends), 2) + (objective[1::2] < objective[::2])
        gain = np.maximum(self.single_objective - objective[chosen], 0.0)
        return PairFit(ends[chosen], gram[chosen], gain)

    def starts(self) -> tuple[np.ndarray, np.ndarray]:
        """Starting points, (stars, starts, parameters), and what each is expected to gain."""
        pairs, parameters = self.pairs, self.found.parameters
        keys = bank_keys(pairs, parameters[:, len(self.single.continuum) :])
        distinct, which = np.unique(keys, axis=0, return_inverse=True)
        bank, twins = _proposers(pairs)
        order, starts, gains = [], [], []
        for index, key in enumerate(distinct):
            members = np.flatnonzero(which.ravel() == index)
            blocks = -(-len(members) * pairs.shifted.bins // _VALUES_AT_ONCE)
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
        star, table = np.nonzero(tried)[0], np.full(tried.shape, np.inf)

        def promising(objective: np.ndarray, active: np.ndarray, gain: np.ndarray) -> np.ndarray:
            table[tried] = objective
            best = np.fmin.reduce(table, axis=1)
            allowed = best + MARGIN + MARGIN_SHARE * np.maximum(self.single_objective - best, 0)
            return objective[active] - OPTIMISM * gain <= allowed[star[active]]

        def evaluate(parameters: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
            return self.problem(parameters, star[rows])[:1]

        found = minimise(
            evaluate, starts[tried], self.box, max_steps=MAX_STEPS, promising=promising
        )
        evaluated = found.parameters - found.last_step, found.state[0][:, -1, -1]
        ends = []
        for points, objective in (evaluated, (found.parameters, found.objective)):
            starts[tried], table[tried] = points, np.nan_to_num(objective, nan=np.inf)
            ends.append(self._hotter_first(starts[np.arange(len(starts)), table.argmin(axis=1)]))
        return np.stack(ends, axis=1)

    def _other_gravity(self, parameters: np.ndarray) -> np.ndarray:
        """The pairs with the secondary's log g near its other bound, often a second minimum."""
        pairs, result = self.pairs, parameters.copy()
        inner = result[:, len(self.problem.continuum) :]
        first, second = pairs.places[:, pairs.logg]
        lowest, span = pairs.box.lower[second], pairs.box.upper[second] - pairs.box.lower[second]
        other = lowest + span * np.where(inner[:, second] > lowest + span / 2, 0.15, 0.95)
        shares = pairs.shares(inner)[0]
        inner[:, first] -= (other - inner[:, second]) * shares[:, 1] / shares[:, 0]
        inner[:, second] = other
        return result

    def _hotter_first(self, parameters: np.ndarray) -> np.ndarray:
        inner = parameters[:, len(self.problem.continuum) :]
        first, second = inner[:, self.pairs.places].transpose(1, 0, 2)
        swap = second[:, self.pairs.teff] > first[:, self.pairs.teff]
        inner[swap] = self.pairs.join(second[swap], first[swap])
        return parameters
