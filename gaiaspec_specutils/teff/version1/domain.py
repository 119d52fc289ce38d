"""Where the training stars give a model support."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...catalog.gaia import Columns
from ..thermometer import usual_parallax_error

#: A parallax less precise than this no longer tells a dwarf from a subgiant.
MAX_PARALLAX_FRACTION = 0.2

#: Quantity: its name for people.
_LIMITED = {
    "phot_g_mean_mag": "G magnitude",
    "log_distance": "distance",
    "reddening": "implied reddening",
    "dust": "expected dust",
    "excess": "reddening less the expected dust",
    "mh": "metallicity",
    "logg_mismatch": "gravity against parallax",
    "log_ruwe": "RUWE",
    "c_star": "flux excess",
}
#: Cells of the Hertzsprung-Russell diagram: 0.05 in 5040 K / Teff by 0.5 in absolute G.
_GRID = (48, 64)


def _cell(features: Columns) -> tuple[np.ndarray, np.ndarray]:
    across = np.clip(features["theta"] * 20, 0, _GRID[0] - 1)
    down = np.clip(features["absolute_g"] * 2 + 24, 0, _GRID[1] - 1)
    return across.astype(np.intp), down.astype(np.intp)


def parallax_fraction(columns: Columns) -> np.ndarray:
    """The relative error of the parallax. A missing error is taken as DR3's usual one at that G."""
    usual = usual_parallax_error(columns["phot_g_mean_mag"])
    error = columns.get("parallax_error", usual)
    return np.where(np.isnan(error), usual, error) / np.maximum(columns["parallax"], 1e-9)


@dataclass(frozen=True)
class Domain:
    """Ranges of single quantities, and the populated cells of the Hertzsprung-Russell diagram."""

    limits: dict[str, list[float]]
    cells: list[int]

    @cached_property
    def _populated(self) -> np.ndarray:
        return np.isin(np.arange(np.prod(_GRID)), self.cells).reshape(_GRID)

    def violations(self, stars: Columns) -> dict[str, np.ndarray]:
        """For each condition, named for people, the stars that break it."""
        broken = {"parallax precision": parallax_fraction(stars) > MAX_PARALLAX_FRACTION}
        for name, (low, high) in self.limits.items():
            if name in stars:
                broken[_LIMITED[name]] = (stars[name] < low) | (stars[name] > high)
        broken["temperature and luminosity"] = ~self._populated[_cell(stars)]
        return broken

    def contains(self, stars: Columns) -> np.ndarray:
        """Which stars break no condition."""
        return ~np.any(list(self.violations(stars).values()), axis=0)
