"""Starting points for pairs of similar stars whose lines blend.

To first order such a pair is one star with the mean labels. What is left is the curvature of the
spectrum along the difference of the two stars, so ten curvature spectra predict the chi-square
of thousands of pairs.
"""

from itertools import product

import numpy as np

from ...stellar import main_sequence
from .pair import PairModel
from .starts import Residuals

FLUX_RATIOS = (1.0, 0.78, 0.55, 0.35, 0.2)
#: Differences between the two stars: of log g and broadening as shares of their ranges, and of
#: velocity as a share of the most that the single star's lines could hide.
GRAVITIES = (0.27, 0.55, 0.85)
BROADENINGS = (0.05, 0.11, 0.22, 0.4)
VELOCITIES = (0.25, 0.5, 0.75, 1.0)
#: The velocity difference that the narrowest lines can hide, km/s.
HIDDEN_SPLIT = 13.0
STARTS = 3
#: Pairs whose effects on the spectrum correlate more than this lead to the same minimum.
ALIKE = 0.75
#: A star that would lie this far beyond its bounds, in coordinates, costs a chi-square of one.
SLACK = 0.03
#: Stars are also split in two: with these flux ratios, and velocity differences in units of their
#: width. Only those broader than so many km/s are split unequally.
SPLIT_RATIOS, SPLITS, MIN_UNEQUAL = np.array([1.0, 0.55, 0.55]), np.array([0.8, 0.85, -0.85]), 11.0
#: The variance of a rotational profile over the square of its width.
_ROTATION_VARIANCE = 0.225


class Twins:
    """A grid of differences between two stars, in their own labels and velocity."""

    def __init__(self, pairs: PairModel) -> None:
        self.pairs, box = pairs, pairs.star_box
        axes = {pairs.teff: np.log(FLUX_RATIOS), pairs.own[-1]: _both_ways(VELOCITIES)}
        for index in (pairs.logg, *pairs.broadening):
            shares = GRAVITIES if index == pairs.logg else BROADENINGS
            axes[index] = _both_ways(shares) * (box.upper - box.lower)[index]
        self.differences = np.array(list(product(*(axes[i] for i in pairs.own))), np.float32)
        ratio = np.exp(self.differences[:, pairs.own == pairs.teff])
        self.share = ratio / (1 + ratio)
        self.i, self.j = np.triu_indices(len(pairs.own))
        moments = (
            self.differences[:, self.i] * self.differences[:, self.j] / (1 + (self.i == self.j))
        )
        self.moments = np.ascontiguousarray((moments * self.share * (1 - self.share)).T, np.float32)

    def __call__(self, left: Residuals) -> tuple[np.ndarray, np.ndarray]:
        """Starts, (stars, starts, parameters), and the chi-square that each should gain."""
        pairs, own, linear = self.pairs, self.pairs.own, left.linear
        terms = left.parameters.shape[1] - pairs.places.shape[1]
        star = left.parameters[:, terms:]
        unit = self._units(star)
        curves = self._curvatures(left) * (unit[:, self.i] * unit[:, self.j])[..., None]
        curves *= linear.root_weight[:, None]
        absorbed = curves @ linear.directions.mT
        metric = curves @ curves.mT - absorbed @ absorbed.mT
        shift = -absorbed @ linear.steps

        effect = metric @ self.moments
        power = np.maximum(np.einsum("nkc,kc->nc", effect, self.moments), 1e-12)
        gain = 2 * (curves @ left.residual[..., None])[..., 0] @ self.moments - power
        gain -= self._trespass(star, shift[..., terms:])
        chosen, expected = self._unlike_best(gain, effect, power)

        first = left.parameters[:, None] + self.moments.T[chosen] @ shift
        first[..., -1] -= star[:, -1:]
        difference = self.differences[chosen] * unit[:, None]
        first[..., terms + own] -= self.share[chosen] * difference
        return np.concatenate([first, first[..., terms + own] + difference], axis=2), expected

    def _trespass(self, star: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The cost of each pair's leaving the bounds of log g or broadening."""
        pairs, box, costs = self.pairs, self.pairs.star_box, []
        for index in (pairs.logg, *pairs.broadening):
            mean = star[:, index, None].astype(np.float32) + shift[..., index] @ self.moments
            sides = (np.arange(2, dtype=np.float32) - self.share) * self.differences[
                :, pairs.own == index
            ]
            below = float(box.lower[index]) - sides.min(axis=1) - mean
            above = mean + sides.max(axis=1) - float(box.upper[index])
            costs.append(np.square(np.maximum(np.maximum(below, above), 0) / SLACK))
        return np.sum(costs, axis=0)

    def _unlike_best(
        self, gain: np.ndarray, effect: np.ndarray, power: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best pair, then each time the best that is unlike those chosen, and their gains."""
        rows, picks, gains = np.arange(len(gain)), [], []
        for _ in range(STARTS):
            picks.append(pick := gain.argmax(axis=1))
            gains.append(gain[rows, pick])
            overlap = effect[rows, :, pick] @ self.moments
            gain[overlap > ALIKE * np.sqrt(power * power[rows, pick, None])] = -1e30
        gains[0] = np.full(len(gain), np.inf)  # The likeliest is always tried.
        return np.transpose(picks), np.transpose(gains)

    def _units(self, star: np.ndarray) -> np.ndarray:
        """What turns the grid's differences into those of each star's parameters."""
        pairs = self.pairs
        unit = np.ones_like(star, np.float32)
        unit[:, pairs.teff] = _per_flux(pairs, star)
        unit[:, -1] = np.hypot(HIDDEN_SPLIT, 1.1 * _broadening(pairs, star))
        return unit[:, pairs.own]

    def _curvatures(self, left: Residuals) -> np.ndarray:
        """Second derivatives of the model by each two own parameters: (stars, moments, bins)."""
        own, box = self.pairs.terms + self.pairs.own, left.single.box
        steps = np.diag(np.nan_to_num(box.reach, posinf=0))[own] / 2
        points = left.parameters[:, None, None] + steps[:, None] * [[1], [-1]]
        points[..., :-1] = np.clip(points[..., :-1], box.lower[:-1], box.upper[:-1])
        spans = (points[:, :, 0] - points[:, :, 1]).sum(axis=2).astype(np.float32)
        rows = np.repeat(left.rows, 2 * len(own))
        slopes = left.single(points.reshape(len(rows), -1), rows, jacobian=True).jacobian
        slopes = slopes.reshape(*points.shape[:3], *slopes.shape[1:])
        change = slopes[:, self.i, 0, own[self.j]] - slopes[:, self.i, 1, own[self.j]]
        return change / spans[:, self.i, None]


def splits(pairs: PairModel, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts that turn a star's broadening into two sharper stars, and what each may gain.

    The curvature cannot foresee these: to second order, a split is the same as broadening.
    So the gain is given as infinite, or as minus infinity where a split is not worth trying.
    """
    terms = parameters.shape[1] - pairs.places.shape[1]
    star = parameters[:, terms:]
    vbroad = _broadening(pairs, star)
    width, share = np.hypot(HIDDEN_SPLIT, vbroad)[:, None], SPLIT_RATIOS / (1 + SPLIT_RATIOS)
    difference = np.zeros((len(star), len(SPLITS), star.shape[1]))
    difference[..., pairs.teff] = np.outer(_per_flux(pairs, star), np.log(SPLIT_RATIOS))
    difference[..., -1] = width * SPLITS
    first = np.repeat(parameters[:, None], len(SPLITS), axis=1)
    first[..., -1] = 0
    first[..., terms:] -= share[:, None] * difference
    left = vbroad[:, None] ** 2 - share * (1 - share) * (width * SPLITS) ** 2 / _ROTATION_VARIANCE
    for index in pairs.broadening:
        narrower = pairs.coordinate(index, np.sqrt(np.abs(left)))
        first[..., terms + index] = np.where(left > 0, narrower, pairs.star_box.lower[index])
    second = (first[..., terms:] + difference)[..., pairs.own]
    tried = (SPLIT_RATIOS == 1) | (vbroad[:, None] > MIN_UNEQUAL)
    return np.concatenate([first, second], axis=2), np.where(tried, np.inf, -np.inf)


def _broadening(pairs: PairModel, star: np.ndarray) -> np.ndarray:
    return sum((pairs.label(i, star[:, i]) for i in pairs.broadening), np.zeros(len(star)))


def _per_flux(pairs: PairModel, star: np.ndarray) -> np.ndarray:
    """The derivative of the Teff coordinate by the logarithm of the flux."""
    inside = np.clip(star, pairs.star_box.lower, pairs.star_box.upper)
    teff, slope = (each[:, 0] for each in pairs.temperatures(pairs.join(inside, inside)))
    return 1 / (main_sequence.log_flux_slope(teff) * slope)


def _both_ways(values: tuple[float, ...]) -> np.ndarray:
    return np.r_[0.0, values, np.negative(values)]
