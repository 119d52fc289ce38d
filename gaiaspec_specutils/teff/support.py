"""How many training stars lie near a star: the weight that the catalogue's trees get there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..catalog.gaia import Columns
from . import thermometer
from .features import FEATURES
from .forest import encode

#: The planes in which neighbours are counted, under their names for people.
PLANES = {
    "temperature and luminosity": ("colour_theta", "dwarf_offset"),
    "dust": ("root_dust", "dwarf_offset"),
    "how well the dust is known": ("root_dust", "log_dust_error"),
    "distance": ("log_distance", "dwarf_offset"),
    "magnitude and parallax precision": ("magnitude", "root_distance_error"),
    "agreement with the colour": ("colour_tension", "log_colour_width"),
    "metallicity": ("mh", "colour_tension"),
    "blending": ("log_ruwe", "flux_excess"),
}
_RANGES = thermometer.FEATURES | FEATURES | {"log_distance": (0.5, 4.5)}
_NAMES = tuple(dict.fromkeys(name for names in PLANES.values() for name in names))
_BINS = 32
#: The width, in bins, of the Gaussian that counts neighbours, and the count for half the weight.
_SMOOTHING, _HALF_WEIGHT_COUNT = 1.0, 2.0


def _codes(features: Columns, names: tuple[str, ...]) -> np.ndarray:
    return encode(features, {name: _RANGES[name] for name in names})


@dataclass(frozen=True)
class Support:
    """A histogram of the training stars in each plane that they fill."""

    counts: dict[str, list[list[int]]]

    @classmethod
    def around(cls, features: Columns) -> "Support":
        """The support of stars with these features, which may have gaps."""
        counts, edges = {}, np.linspace(0, 256, _BINS + 1)
        for plane, names in PLANES.items():
            if features.keys() >= set(names):
                known = np.isfinite(sum(features[name] for name in names))
                x, y = _codes({name: features[name][known] for name in names}, names)
                counts[plane] = np.histogram2d(x, y, edges)[0].astype(int).tolist()
        return cls(counts)

    @cached_property
    def _tables(self) -> dict[str, np.ndarray]:
        offsets = (np.arange(256)[:, None] + 0.5) * (_BINS / 256) - np.arange(_BINS) - 0.5
        kernel = np.exp(-0.5 * (offsets / _SMOOTHING) ** 2)
        near = {plane: kernel @ np.array(each) @ kernel.T for plane, each in self.counts.items()}
        return {
            plane: (count**2 / (count**2 + _HALF_WEIGHT_COUNT**2)).astype(np.float32)
            for plane, count in near.items()
        }

    def weights(self, features: Columns) -> dict[str, np.ndarray]:
        """In each plane that the features fill, a weight that rises smoothly from 0 to 1."""
        names = tuple(name for name in _NAMES if name in features)
        codes, weights = dict(zip(names, _codes(features, names), strict=True)), {}
        for plane, table in self._tables.items():
            if codes.keys() >= set(PLANES[plane]):
                across, down = (codes[name] for name in PLANES[plane])
                weights[plane] = table.take(across.astype(np.intp) * 256 + down)
        return weights

    def weight(self, features: Columns) -> np.ndarray:
        """The least of the planes' weights."""
        return np.min(list(self.weights(features).values()), axis=0)
