"""The offsets between the temperature scales of surveys."""

import numpy as np

from ...catalog.gaia import Columns
from ..error_model import towards_gspphot

#: The offset of a smaller sample cannot be told from what is peculiar to its stars.
FEWEST_STARS = 100
#: Ridge penalties on the smooth terms, which must take all that they can, and on the offsets.
_PENALTIES = (0.03, 0.003)


def robust_ridge(
    design: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    penalty: np.ndarray | float,
    scatter: float,
) -> np.ndarray:
    """Ridge regression that gives less weight to misses beyond about ``scatter``."""
    residual = np.zeros_like(target)
    for _ in range(6):
        weighted = design.T * (weight / (1 + 0.5 * (residual / scatter) ** 2))
        normal = weighted @ design + penalty * np.eye(design.shape[1])
        coefficients = np.linalg.solve(normal, weighted @ target)
        residual = target - design @ coefficients
    return coefficients


def survey_offsets(
    stars: Columns, reference: np.ndarray, surveys: np.ndarray, weight: np.ndarray
) -> tuple[str, dict[str, float]]:
    """The survey that sets the scale, APOGEE if present, and how much hotter each one runs (K).

    They are fitted to the references less the thermometer, beside smooth terms in temperature,
    luminosity and GSP-Phot's own difference from it, so that a survey's kind of star is no offset.
    """
    names, counts = np.unique(surveys, return_counts=True)
    anchor = max(zip(names, counts, strict=True), key=lambda s: ("APOGEE" in s[0].upper(), s[1]))[0]
    others = names[(names != anchor) & (counts >= FEWEST_STARS)]
    teff, theta = np.exp(stars["colour_log_teff"]), stars["colour_theta"].clip(0.6, 1.5) - 1
    giant, pull = (stars["dwarf_offset"] / 2 - 0.5).clip(0, 1), 30 * towards_gspphot(stars)
    smooth = [theta**power for power in range(4)] + [giant, giant * theta, pull, pull * theta]
    design = np.column_stack([*smooth, (surveys[:, None] == others) * (100 / teff[:, None])])
    penalty = np.repeat(_PENALTIES, [len(smooth), len(others)])
    weight = weight / (1 + (stars["colour_width"] / 0.04) ** 2)
    fitted = robust_ridge(design, np.log(reference / teff), weight, penalty, 0.03)
    offsets = dict(
        zip(others.tolist(), (100 * fitted[len(smooth) :]).round(1).tolist(), strict=True)
    )
    return str(anchor), dict.fromkeys(names.tolist(), 0.0) | offsets
