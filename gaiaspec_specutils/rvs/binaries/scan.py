"""Starting points for pairs of unlike stars, from a bank of companions.

A faint or distant companion changes the spectrum almost linearly, so a few matrix products give
the chi-square of every companion in the bank, with the primary refitted to first order.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ...cannon.fit.linearised import Linearised
from ...cannon.fit.solver.kernels import as_vectors, matmul, vectors
from ...cannon.fit.solver.problem import Problem
from ...stellar import main_sequence
from .pair import MAX_OFFSET, PairModel

#: The companions' temperatures, K.
TEMPERATURES = np.array([3000, 3250, 3550, 3900, 4300, 4700, 5100, 5500, 6000, 6600, 7300.0])
#: Their kinds: broadening and step in velocity, both in km/s; log g above the main sequence; and
#: the stride through the temperatures.
KINDS = (
    (0.0, 9.0, 0.0, 1),
    (25.0, 15.0, 0.0, 2),
    (60.0, 27.0, -0.6, 2),
    (60.0, 27.0, 0.5, 2),
    (140.0, 42.0, -0.8, 2),
    (140.0, 42.0, 0.7, 2),
)
#: Stars share a bank if they round alike in chemistry, as coordinates, and in velocity, km/s.
CHEMISTRY_STEP, FRAME_STEP = 0.5, 48.0
#: Only so many labels of chemistry count, and each takes at most about so many values.
BANKED_LABELS, CHEMISTRIES = 2, 6
#: Companions closer than this, in km/s, blend with the primary's lines.
NEAR = 20.0
#: Companions count as sharp-lined below this broadening, and as faint below this flux ratio.
SHARP, FAINT = 40.0, 0.08
#: Companions are tried up to this many times the star's flux.
BRIGHTEST = 1.5
#: A companion's flux may differ by this factor from the bank's, as if between its temperatures.
BETWEEN = 1.3
#: Companions that lead to different minima: blended and faint or bright; apart to the blue or the
#: red; broad and faint to either side; and broad and bright. The best of each family is a start.
FAMILIES = 7
_VALUES_AT_ONCE = 20_000


def scan(
    pairs: PairModel, single: Problem, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Try the companions of the stars of a problem, which has its minima at ``parameters``.

    Returns the starts, (stars, families, parameters), and the chi-square that each may gain.
    """
    stars, bins = single.data.flux.shape
    step = np.maximum(CHEMISTRY_STEP, (pairs.star_box.upper - pairs.star_box.lower) / CHEMISTRIES)
    step[-1] = FRAME_STEP
    keys = np.rint(parameters[:, pairs.terms :] / step) * step
    keys[:, pairs.own[:-1]] = keys[:, pairs.shared[BANKED_LABELS:]] = 0
    groups: dict[tuple[float, ...], list[int]] = {}
    for row in np.argsort(parameters[:, pairs.terms + pairs.teff]).tolist():
        groups.setdefault(tuple(keys[row].tolist()), []).append(row)

    width = pairs.star_box.with_continuum(pairs.terms).reach
    starts = np.empty((stars, FAMILIES, pairs.terms + len(pairs.box.lower)))
    expected = np.empty((stars, FAMILIES))
    for key, members in groups.items():
        bank = _banks(pairs)(key)
        for rows in np.array_split(members, -(-len(members) * bins // _VALUES_AT_ONCE)):
            linear = Linearised.at(single, parameters[rows], rows, width)
            starts[rows], expected[rows] = bank(linear, single.data.flux[rows], parameters[rows])
    return starts, expected


@lru_cache(maxsize=2)
def _banks(pairs: PairModel) -> Callable[[tuple[float, ...]], "Bank"]:
    """One grid's banks. They are cached together, so that they are freed together."""
    return lru_cache(maxsize=16)(partial(Bank, pairs))


class Bank:
    """Main-sequence companions of one chemistry, around one velocity."""

    def __init__(self, pairs: PairModel, key: tuple[float, ...]) -> None:
        self.pairs, box, kinds = pairs, pairs.star_box, KINDS if pairs.broadening else KINDS[:1]
        widths, _, above, _ = np.transpose(kinds)[..., None]
        points = np.tile(key, (len(kinds), len(TEMPERATURES), 1))
        points[..., pairs.teff] = pairs.coordinate(pairs.teff, TEMPERATURES)
        gravity = main_sequence.gravity(TEMPERATURES) + above
        points[..., pairs.logg] = pairs.coordinate(pairs.logg, gravity)
        for index in pairs.broadening:
            points[..., index] = pairs.coordinate(index, widths)
        points = np.clip(points, box.lower, box.upper)[..., :-1]
        weights = pairs.rough.surface.weights(points)[
            :, 0, : pairs.rough.basis.coefficients.shape[1]
        ]

        stars, sharp, spectra = [], [], []
        for each, inside, kind in zip(np.split(weights, len(kinds)), points, kinds, strict=True):
            width, step, _, stride = kind
            count, inside = round(MAX_OFFSET / step), inside[::stride]
            nodes = key[-1] + step * np.arange(-count, count + 1)
            spectra += list(pairs.rough.basis.spectra(each[::stride], nodes))
            velocity = np.repeat(nodes, len(inside))
            stars.append(np.column_stack([np.tile(inside, (len(nodes), 1)), velocity]))
            sharp.append(np.full(len(velocity), width < SHARP))
        self.stars = np.concatenate(stars)
        order = np.argsort(self.stars[:, pairs.teff], kind="stable")
        self.stars, self.sharp = self.stars[order], np.concatenate(sharp)[order]
        self.lines = as_vectors(np.concatenate(spectra)[order].T - 1)
        self.squares, self.flux = vectors(*self.lines.shape), self._flux(self.stars)
        np.square(self.lines, out=self.squares)

    def __call__(
        self, linear: Linearised, flux: np.ndarray, parameters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Starts, (stars, families, parameters), and the chi-square that each may gain."""
        pairs, terms = self.pairs, self.pairs.terms
        own = self._flux(parameters[:, terms:])[:, None]
        brightest = np.maximum(BRIGHTEST * own, self.flux[0])
        count = int(np.count_nonzero(self.flux <= brightest.max()))
        absorbed, match, power = self._products(linear, flux, count)
        ratio, sharp = self.flux[:count] / own, self.sharp[:count]
        ratio = np.minimum(np.clip(match / power, ratio / BETWEEN, ratio * BETWEEN), 1.0)
        gain = np.where(
            self.flux[:count] <= brightest, ratio * (2 * match - ratio * power), -np.inf
        )

        offset = (self.stars[:count, -1] - parameters[:, -1:]).astype(np.float32)
        gains = np.where(_families(sharp, offset, ratio < FAINT), gain, np.float32(-np.inf))
        picks, expected = gains.argmax(axis=2).T, gains.max(axis=2).T
        chosen = np.arange(len(parameters))[:, None], picks

        step = -(absorbed[chosen[0], :, picks] @ linear.steps) * ratio[chosen][..., None]
        step[..., :terms] /= 1 + ratio[chosen][..., None]
        length = np.linalg.norm(step[..., terms:] / pairs.star_box.reach, axis=2, keepdims=True)
        step /= np.maximum(length / 2, 1.0)
        first, second = parameters[:, None] + step, self.stars[picks]
        first[..., -1], second[..., -1] = step[..., -1], offset[chosen]
        # A bright companion moves the primary too far for its gain to be predicted.
        bright = (ratio[chosen] >= FAINT) & ((np.abs(offset[chosen]) < NEAR) | ~self.sharp[picks])
        return pairs.join(first, second), np.where(bright, np.inf, expected)

    def _flux(self, stars: np.ndarray) -> np.ndarray:
        return np.exp(self.pairs.log_flux(stars[:, self.pairs.teff]), dtype=np.float32)

    def _products(self, linear: Linearised, flux: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """Of each companion minus the star: what the fit absorbs, the match, and the power left."""
        weight, directions = linear.level * linear.root_weight, linear.directions
        residual = flux * linear.root_weight - linear.spectra * weight
        residual -= (residual[:, None] @ directions.mT @ directions)[:, 0]
        own = (linear.spectra - 1) * weight
        probes = np.concatenate([directions, residual[:, None], own[:, None]], axis=1)
        own_products = probes @ own[..., None]
        probes *= weight[:, None]
        products = matmul(probes.reshape(-1, own.shape[1]), self.lines, count)
        products = products.reshape(*probes.shape[:2], -1)
        power = matmul(weight**2, self.squares, count) - 2 * products[:, -1] + own_products[:, -1]
        products -= own_products
        absorbed = products[:, :-2]
        power -= np.einsum("nkc,nkc->nc", absorbed, absorbed)
        return absorbed, products[:, -2, :count], np.maximum(power[:, :count], 1e-6)


def _families(sharp: np.ndarray, offset: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """Which companions belong to each of the `FAMILIES`: (families, stars, companions)."""
    blended, broad = sharp & (np.abs(offset) < NEAR), ~sharp
    apart, blue = sharp & ~blended, offset < 0
    return np.array(
        [
            blended & faint,
            blended & ~faint,
            apart & blue,
            apart & ~blue,
            broad & faint & blue,
            broad & faint & ~blue,
            broad & ~faint,
        ]
    )
