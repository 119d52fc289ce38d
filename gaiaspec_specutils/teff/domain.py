"""Where the training stars give a model support, and what is bad wherever it lies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..catalog.gaia import Columns
from .features import dwarf_sequence

#: A parallax less precise than this no longer tells a dwarf from a subgiant.
MAX_PARALLAX_FRACTION = 0.2

#: Quantity: how far the domain reaches beyond the training stars, and its name for people.
_LIMITED = {
    "phot_g_mean_mag": (0.25, "G magnitude"),
    "log_distance": (0.1, "distance"),
    "reddening": (0.05, "implied reddening"),
    "dust": (0.05, "expected dust"),
    "excess": (0.05, "reddening less the expected dust"),
    "mh": (0.3, "metallicity"),
    "logg_mismatch": (0.2, "gravity against parallax"),
    "log_ruwe": (0.3, "RUWE"),
    "c_star": (0.03, "flux excess"),
}
_FEWEST_STARS = 4
#: Cells of the Hertzsprung-Russell diagram: 0.05 in 5040 K / Teff by 0.5 in absolute G.
_GRID = (48, 64)


def _cell(features: Columns) -> tuple[np.ndarray, np.ndarray]:
    across = np.clip(features["theta"] * 20, 0, _GRID[0] - 1)
    down = np.clip(features["absolute_g"] * 2 + 24, 0, _GRID[1] - 1)
    return across.astype(np.intp), down.astype(np.intp)


def parallax_fraction(columns: Columns) -> np.ndarray:
    """The relative error of the parallax. A missing error is taken as DR3's usual one at that G."""
    usual = np.maximum(0.02, 0.07 * np.exp(0.6 * (columns["phot_g_mean_mag"] - 17)))
    error = columns.get("parallax_error", usual)
    return np.where(np.isnan(error), usual, error) / np.maximum(columns["parallax"], 1e-9)


def shown_bad(columns: Columns) -> np.ndarray:
    """Hot solutions behind over a magnitude of reddening.

    These are mostly reddened giants taken for hot stars, thousands of kelvin too hot (Avdeeva
    et al. 2024, section 2). For a truly hot star there, 250 K is under 0.05 mag of reddening.
    """
    teff, colour = columns["teff_gspphot"], columns["bp_rp"]
    bad = (teff > 7500) & (colour > 0.5)
    bad[bad] = colour[bad] - dwarf_sequence(teff[bad])[0] > 1
    return bad


@dataclass(frozen=True)
class Domain:
    """Ranges of single quantities, and the populated cells of the Hertzsprung-Russell diagram."""

    limits: dict[str, list[float]]
    cells: list[int]

    @classmethod
    def around(cls, stars: Columns) -> "Domain":
        """The domain of these stars' columns and features. A few strays do not extend it."""
        from scipy.ndimage import correlate

        limits = {}
        for name, (margin, _) in _LIMITED.items():
            values = np.sort(stars[name][np.isfinite(stars[name])]) if name in stars else ()
            rank = max(_FEWEST_STARS, len(values) // 2000)
            if len(values) >= rank:
                limits[name] = [float(values[rank - 1] - margin), float(values[-rank] + margin)]
        counts = np.zeros(_GRID, int)
        np.add.at(counts, _cell(stars), 1)
        neighbours = correlate(counts, np.ones((3, 3), int), mode="constant")
        return cls(limits, np.flatnonzero(neighbours >= _FEWEST_STARS).tolist())

    @cached_property
    def _populated(self) -> np.ndarray:
        return np.isin(np.arange(np.prod(_GRID)), self.cells).reshape(_GRID)

    def violations(self, stars: Columns) -> dict[str, np.ndarray]:
        """For each condition, named for people, the stars that break it."""
        broken = {"parallax precision": parallax_fraction(stars) > MAX_PARALLAX_FRACTION}
        for name, (low, high) in self.limits.items():
            if name in stars:
                broken[_LIMITED[name][1]] = (stars[name] < low) | (stars[name] > high)
        broken["temperature and luminosity"] = ~self._populated[_cell(stars)]
        return broken

    def contains(self, stars: Columns) -> np.ndarray:
        """Which stars break no condition."""
        return ~np.any(list(self.violations(stars).values()), axis=0)
