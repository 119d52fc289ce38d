"""Starting points for pairs of unlike stars, from a bank of companions.

A faint or distant companion changes the spectrum almost linearly, so a few matrix products give
the chi-square of every companion in the bank, with the primary refitted to first order.
"""

import numpy as np

from ...stellar import main_sequence
from .pair import MAX_OFFSET, PairModel
from .starts import Residuals

#: The companions' temperatures, K.
TEMPERATURES = np.array([3000, 3250, 3550, 3900, 4300, 4700, 5100, 5500, 6000, 6600, 7300.0])
#: Their kinds: broadening and step in velocity, both in km/s, and log g above the main sequence.
KINDS = (
    (0.0, 9.0, 0.0),
    (25.0, 15.0, 0.0),
    (60.0, 27.0, -0.6),
    (60.0, 27.0, 0.5),
    (140.0, 42.0, -0.8),
    (140.0, 42.0, 0.7),
)
#: Stars share a bank if they round alike in chemistry, as coordinates, and in velocity, km/s.
CHEMISTRY_STEP, FRAME_STEP = 0.5, 48.0
#: Companions closer than this, in km/s, blend with the primary's lines.
NEAR = 20.0
#: Companions count as sharp-lined below this broadening, and as faint below this flux ratio.
SHARP, FAINT = 40.0, 0.08
#: A companion's flux may differ by this factor from the bank's, as if between its temperatures.
BETWEEN = 1.3


def bank_keys(pairs: PairModel, stars: np.ndarray) -> np.ndarray:
    """For each star's coordinates and velocity, the rounded ones that define its `Bank`."""
    keys = np.rint(stars / CHEMISTRY_STEP) * CHEMISTRY_STEP
    keys[:, pairs.own] = 0
    keys[:, -1] = np.rint(stars[:, -1] / FRAME_STEP) * FRAME_STEP
    return keys


class Bank:
    """Main-sequence companions of one chemistry, around one velocity."""

    def __init__(self, pairs: PairModel, key: tuple[float, ...]) -> None:
        self.pairs, box = pairs, pairs.star_box
        coordinates, frame = np.tile(key[:-1], (len(TEMPERATURES), 1)), key[-1]
        coordinates[:, pairs.teff] = pairs.coordinate(pairs.teff, TEMPERATURES)
        stars, widths, spectra = [], [], []
        for width, step, above in KINDS if pairs.broadening else KINDS[:1]:
            gravity = main_sequence.gravity(TEMPERATURES) + above
            coordinates[:, pairs.logg] = pairs.coordinate(pairs.logg, gravity)
            for index in pairs.broadening:
                coordinates[:, index] = pairs.coordinate(index, np.array(width))
            inside = np.clip(coordinates, box.lower[:-1], box.upper[:-1])
            count = round(MAX_OFFSET / step)
            nodes = frame + step * np.arange(-count, count + 1)
            spectra += list(pairs.forward.basis.spectra(pairs.model.surface(inside)[:, 0], nodes))
            velocity = np.repeat(nodes, len(inside))
            stars.append(np.column_stack([np.tile(inside, (len(nodes), 1)), velocity]))
            widths.append(np.full(len(velocity), width))
        self.stars, self.sharp = np.concatenate(stars), np.concatenate(widths) < SHARP
        self.lines = np.concatenate(spectra) - 1
        self.flux = self._flux(self.stars)

    def __call__(self, left: Residuals) -> tuple[np.ndarray, np.ndarray]:
        """Starts, (stars, starts, parameters), and the chi-square that each may gain."""
        pairs, parameters = self.pairs, left.parameters
        terms = parameters.shape[1] - pairs.places.shape[1]
        absorbed, match, power = self._products(left)
        ratio = self.flux / self._flux(parameters[:, terms:])[:, None]
        allowed = (ratio < 1.5) | (self.flux == self.flux.min())
        ratio = np.minimum(np.clip(match / power, ratio / BETWEEN, ratio * BETWEEN), 1.0)
        gain = np.where(allowed, ratio * (2 * match - ratio * power), -1e30)

        offset = self.stars[:, -1] - parameters[:, -1:]
        families = self._families(offset, ratio < FAINT)
        picks = np.column_stack([np.where(f, gain, -np.inf).argmax(axis=1) for f in families])
        chosen = np.arange(len(parameters))[:, None], picks

        step = -(absorbed[chosen[0], :, picks] @ left.linear.steps) * ratio[chosen][..., None]
        step[..., :terms] /= 1 + ratio[chosen][..., None]
        length = np.linalg.norm(step[..., terms:] / pairs.star_box.reach, axis=2, keepdims=True)
        step /= np.maximum(length / 2, 1.0)
        first, second = parameters[:, None] + step, self.stars[picks]
        first[..., -1], second[..., -1] = step[..., -1], offset[chosen]
        # A bright companion moves the primary too far for its gain to be predicted.
        bright = (ratio[chosen] >= FAINT) & ((np.abs(offset[chosen]) < NEAR) | ~self.sharp[picks])
        expected = np.where(bright, np.inf, gain[chosen])
        return np.concatenate([first, second[..., pairs.own]], axis=-1), expected

    def _families(self, offset: np.ndarray, faint: np.ndarray) -> list[np.ndarray]:
        """Groups of companions that lead to different minima. The best of each is a start."""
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

    def _products(self, left: Residuals) -> tuple[np.ndarray, ...]:
        """Of each companion minus the star: what the fit absorbs, the match, and the power left."""
        own = (left.linear.spectra - 1) * left.weight
        probes = np.concatenate([left.linear.directions, left.residual[:, None], own[:, None]], 1)
        products = (probes * left.weight[:, None]).reshape(-1, own.shape[1]) @ self.lines.T
        products = products.reshape(*probes.shape[:2], -1)
        own_products = probes @ own[..., None]
        power = left.weight**2 @ (self.lines**2).T - 2 * products[:, -1] + own_products[:, -1]
        products -= own_products
        absorbed = products[:, :-2]
        power -= np.einsum("nkc,nkc->nc", absorbed, absorbed)
        return absorbed, products[:, -2], np.maximum(power, 1e-6)
