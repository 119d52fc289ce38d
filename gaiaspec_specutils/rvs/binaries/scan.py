"""Starting points for pairs of unlike stars, from a bank of companions.

A faint or distant companion changes the spectrum almost linearly, so a few matrix products give
the chi-square of every companion in the bank, with the primary refitted to first order.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ...cannon.fit.linearised import Linearised
from ...cannon.fit.solver.kernels import as_vectors, matmul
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
#: Companions closer than this, in km/s, blend with the primary's lines.
NEAR = 20.0
#: Companions count as sharp-lined below this broadening, and as faint below this flux ratio.
SHARP, FAINT = 40.0, 0.08
#: A companion's flux may differ by this factor from the bank's, as if between its temperatures.
BETWEEN = 1.3
#: Companions that lead to different minima: blended and faint or bright; apart to the blue or the
#: red; broad and faint to either side; and broad and bright. The best of each family is a start.
FAMILIES = 7
_VALUES_AT_ONCE = 20_000


def scan(
    pairs: PairModel, single: Problem, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Try the companions of the stars of a problem, which has its minima at ``parameters``.

    Returns the starts, (stars, families, parameters), the chi-square that each may gain, and the
    single stars' own chi-square with its penalty.
    """
    stars, bins = single.data.flux.shape
    keys = np.rint(parameters[:, pairs.terms :] / CHEMISTRY_STEP) * CHEMISTRY_STEP
    keys[:, pairs.own] = 0
    keys[:, -1] = np.rint(parameters[:, -1] / FRAME_STEP) * FRAME_STEP
    groups: dict[tuple[float, ...], list[int]] = {}
    for row, key in enumerate(keys.tolist()):
        groups.setdefault(tuple(key), []).append(row)

    width = pairs.star_box.with_continuum(pairs.terms).reach
    starts = np.empty((stars, FAMILIES, pairs.terms + len(pairs.box.lower)))
    expected, objective = np.empty((stars, FAMILIES)), np.empty(stars)
    for key, members in groups.items():
        for rows in np.array_split(members, -(-len(members) * bins // _VALUES_AT_ONCE)):
            linear = Linearised.at(single, parameters[rows], rows, width)
            bank, objective[rows] = _banks(pairs)(key), linear.objective
            starts[rows], expected[rows] = bank(linear, single.data.flux[rows], parameters[rows])
    return starts, expected, objective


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
        weights = pairs.rough_surface(points.reshape(-1, len(key) - 1))[:, 0]

        stars, sharp, spectra = [], [], []
        for each, inside, kind in zip(np.split(weights, len(kinds)), points, kinds, strict=True):
            width, step, _, stride = kind
            count, inside = round(MAX_OFFSET / step), inside[::stride]
            nodes = key[-1] + step * np.arange(-count, count + 1)
            spectra += list(pairs.rough.basis.spectra(each[::stride], nodes))
            velocity = np.repeat(nodes, len(inside))
            stars.append(np.column_stack([np.tile(inside, (len(nodes), 1)), velocity]))
            sharp.append(np.full(len(velocity), width < SHARP))
        self.stars, self.sharp = np.concatenate(stars), np.concatenate(sharp)
        self.lines = as_vectors(np.concatenate(spectra).T - 1)
        self.squares, self.flux = as_vectors(self.lines**2), self._flux(self.stars)

    def __call__(
        self, linear: Linearised, flux: np.ndarray, parameters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Starts, (stars, families, parameters), and the chi-square that each may gain."""
        pairs, terms = self.pairs, self.pairs.terms
        absorbed, match, power = self._products(linear, flux)
        ratio = self.flux / self._flux(parameters[:, terms:])[:, None]
        allowed = (ratio < 1.5) | (self.flux == self.flux.min())
        ratio = np.minimum(np.clip(match / power, ratio / BETWEEN, ratio * BETWEEN), 1.0)
        gain = np.where(allowed, ratio * (2 * match - ratio * power), -1e30)

        offset = (self.stars[:, -1] - parameters[:, -1:]).astype(np.float32)
        families = self._families(offset, ratio < FAINT)
        picks = np.column_stack([np.where(f, gain, -np.inf).argmax(axis=1) for f in families])
        chosen = np.arange(len(parameters))[:, None], picks

        step = -(absorbed[chosen[0], :, picks] @ linear.steps) * ratio[chosen][..., None]
        step[..., :terms] /= 1 + ratio[chosen][..., None]
        length = np.linalg.norm(step[..., terms:] / pairs.star_box.reach, axis=2, keepdims=True)
        step /= np.maximum(length / 2, 1.0)
        first, second = parameters[:, None] + step, self.stars[picks]
        first[..., -1], second[..., -1] = step[..., -1], offset[chosen]
        # A bright companion moves the primary too far for its gain to be predicted.
        bright = (ratio[chosen] >= FAINT) & ((np.abs(offset[chosen]) < NEAR) | ~self.sharp[picks])
        return pairs.join(first, second), np.where(bright, np.inf, gain[chosen])

    def _families(self, offset: np.ndarray, faint: np.ndarray) -> list[np.ndarray]:
        blended, broad = self.sharp & (np.abs(offset) < NEAR), ~self.sharp
        apart, blue = self.sharp & ~blended, offset < 0
        return [
            blended & faint,
            blended & ~faint,
            apart & blue,
            apart & ~blue,
            broad & faint & blue,
            broad & faint & ~blue,
            broad & ~faint,
        ]

    def _flux(self, stars: np.ndarray) -> np.ndarray:
        return np.exp(self.pairs.log_flux(stars[:, self.pairs.teff]), dtype=np.float32)

    def _products(self, linear: Linearised, flux: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of each companion minus the star: what the fit absorbs, the match, and the power left."""
        weight, directions = linear.level * linear.root_weight, linear.directions
        residual = flux * linear.root_weight - linear.spectra * weight
        residual -= (residual[:, None] @ directions.mT @ directions)[:, 0]
        own, count = (linear.spectra - 1) * weight, len(self.stars)
        probes = np.concatenate([directions, residual[:, None], own[:, None]], axis=1)
        own_products = probes @ own[..., None]
        probes *= weight[:, None]
        products = matmul(probes.reshape(-1, own.shape[1]), self.lines)
        products = products.reshape(*probes.shape[:2], -1)
        power = matmul(weight**2, self.squares) - 2 * products[:, -1] + own_products[:, -1]
        products -= own_products
        absorbed = products[:, :-2]
        power -= np.einsum("nkc,nkc->nc", absorbed, absorbed)
        return absorbed, products[:, -2, :count], np.maximum(power[:, :count], 1e-6)
