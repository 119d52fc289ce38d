"""Physical features of a star, from which the error of ``teff_gspphot`` is predicted.

GSP-Phot trades temperature against reddening and metallicity, so the features compare the
reddening that its temperature implies with the dust expected towards the star. Position, proper
motion and apparent magnitude are left out: they identify clusters and surveys.

Stored models depend on these definitions. A change needs a new model format version.
"""

import numpy as np

from ..catalog.gaia import Columns
from .thermometer import G_PER_REDDENING

_CORE = ("parallax", "phot_g_mean_mag", "bp_rp", "teff_gspphot")
_ATMOSPHERE = (*_CORE, "b", "logg_gspphot", "mh_gspphot")
_BOUNDS = tuple(
    f"{name}_gspphot_{side}" for name in ("teff", "logg", "mh") for side in ("lower", "upper")
)

#: Nested sets of input columns. Each row is judged from the largest set that it fills.
TIERS = {
    "core": _CORE,
    "sky": (*_CORE, "b"),
    "atmosphere": _ATMOSPHERE,
    "full": (*_ATMOSPHERE, *_BOUNDS, "azero_gspphot", "ruwe", "c_star"),
}

#: Feature: the range that the trees resolve, and the cause that it stands for. Those after
#: ``flux_excess`` come from the thermometer, and models of format 1 lack them.
FEATURES = {
    "theta": (0.4, 1.7, "temperature"),
    "colour": (-0.2, 3.2, "temperature"),
    "reddening": (-0.25, 1.0, "reddening"),
    "colour_mismatch": (-0.6, 0.15, "reddening"),
    "dust": (0.0, 0.8, "reddening"),
    "excess": (-0.5, 0.8, "reddening"),
    "reddening_ratio": (0.0, 10.0, "reddening"),
    "absolute_g": (-4.0, 12.0, "luminosity"),
    "wesenheit": (-6.0, 7.0, "luminosity"),
    "lift": (-2.0, 8.0, "luminosity"),
    "mh": (-2.5, 0.8, "metallicity"),
    "lift_at_mh": (-2.0, 8.0, "metallicity"),
    "logg": (1.0, 5.1, "gravity"),
    "logg_mismatch": (-1.0, 1.5, "gravity"),
    "logg_below_dwarf": (-2.5, 0.5, "gravity"),
    "reddening_mismatch": (-0.25, 0.25, "reddening"),
    "teff_width": (-9.0, -2.0, "intervals"),
    "logg_width": (-7.0, 0.0, "intervals"),
    "mh_width": (-7.0, 0.5, "intervals"),
    "log_ruwe": (-0.4, 2.0, "blending"),
    "flux_excess": (-0.05, 0.15, "blending"),
    "colour_shift": (-0.25, 0.2, "temperature"),
    "colour_tension": (-6.0, 6.0, "temperature"),
    "colour_theta": (0.2, 1.8, "temperature"),
    "log_colour_width": (-4.8, -0.8, "reddening"),
    "log_dust_error": (-5.0, 0.8, "reddening"),
    "dwarf_offset": (-4.0, 12.0, "luminosity"),
    "giant_offset": (-1.5, 1.0, "luminosity"),
}

# Median dereddened BP-RP of 52,000 GSP-Phot solutions against theta = 5040 K / Teff.
_THETA = np.linspace(0.1, 1.9, 19)
_COLOUR = np.array([
    -0.485, -0.39, -0.252, -0.137, -0.003, 0.184, 0.417, 0.639, 0.821, 1.021,
    1.252, 1.508, 1.781, 2.04, 2.369, 2.7, 3.0, 3.372, 3.916,
])  # fmt: skip
_SLOPE = np.gradient(np.log(_THETA), _COLOUR)
# A rough main sequence, as a baseline for the features: absolute G and gravity.
_DWARF_G = np.interp(
    _COLOUR,
    [-0.3, 0.0, 0.4, 0.6, 0.82, 1.0, 1.2, 1.5, 1.85, 2.2, 2.5, 3.0, 4.0],
    [-1.5, 1.1, 2.4, 3.4, 4.7, 5.5, 6.2, 7.1, 8.1, 9.1, 10.0, 11.5, 14.5],
)
_DWARF_LOGG = np.interp(_THETA, [0.5, 0.7, 0.9, 1.2, 1.45], [4.15, 4.2, 4.47, 4.64, 4.8])
_SEQUENCE = np.array([_COLOUR, _SLOPE, _DWARF_G, _DWARF_LOGG])
_REDDENING_PER_A0 = 0.433


def tier_of(columns: Columns) -> np.ndarray:
    """For each row, the index of the largest tier that it fills, or -1."""
    filled = np.ones(len(columns["teff_gspphot"]), bool)
    tier = np.full(filled.shape, -1, np.int8)
    seen: set[str] = set()
    for names in TIERS.values():
        for name in set(names) - seen:
            filled &= np.isfinite(columns[name]) if name in columns else False
        seen.update(names)
        tier += filled
    return tier


def dwarf_sequence(teff: np.ndarray) -> np.ndarray:
    """Unreddened BP-RP, the fall of ln Teff with it, absolute G and gravity of a dwarf."""
    position = np.clip((5040 / teff - 0.1) / 0.1, 0, _THETA.size - 1.001)
    floor = np.floor(position)
    knot, table = floor.astype(np.intp), _SEQUENCE.astype(teff.dtype)
    return table.take(knot, axis=1) + np.diff(table).take(knot, axis=1) * (position - floor)


def gspphot_features(
    columns: Columns, tier: str, distance: np.ndarray, dust: np.ndarray
) -> Columns:
    """One tier's features of GSP-Phot's solution, for a distance (kpc) and expected E(BP-RP)."""
    teff, colour = columns["teff_gspphot"], columns["bp_rp"]
    theta = 5040 / teff
    unreddened, slope, dwarf_g, dwarf_logg = dwarf_sequence(teff)
    log_distance = np.log10(distance) + 3
    reddening = colour - unreddened
    reddened_g = columns["phot_g_mean_mag"] - 5 * log_distance + 5
    absolute_g = reddened_g - G_PER_REDDENING * reddening
    features = {
        "theta": theta,
        "colour": colour,
        "reddening": reddening,
        "colour_mismatch": np.log(theta / np.interp(colour, _COLOUR, _THETA).astype(theta.dtype)),
        "dust": dust,
        "excess": reddening - dust,
        "reddening_ratio": (reddening + 0.03) / (dust + 0.03),
        "absolute_g": absolute_g,
        "wesenheit": reddened_g - G_PER_REDDENING * colour,
        "lift": dwarf_g - absolute_g,
        "slope": slope,
        "log_distance": log_distance,
    }
    if tier in ("atmosphere", "full"):
        mh, logg = columns["mh_gspphot"], columns["logg_gspphot"]
        solar_mass_logg = 4.44 + 0.4 * (absolute_g - 4.67) + 4 * np.log10(teff / 5772)
        features |= {
            "mh": mh,
            "lift_at_mh": features["lift"] - 0.6 * np.clip(mh, -1.2, 0.5),
            "logg": logg,
            "logg_mismatch": logg - solar_mass_logg,
            "logg_below_dwarf": logg - dwarf_logg,
        }
    if tier == "full":
        features |= {
            "reddening_mismatch": reddening - _REDDENING_PER_A0 * columns["azero_gspphot"],
            "teff_width": np.log(_width(columns, "teff") / teff + 1e-4),
            "logg_width": np.log(_width(columns, "logg") + 1e-3),
            "mh_width": np.log(_width(columns, "mh") + 1e-3),
            "log_ruwe": np.log(np.maximum(columns["ruwe"], 0.1)),
            "flux_excess": columns["c_star"],
        }
    return features


def _width(columns: Columns, name: str) -> np.ndarray:
    return np.abs(columns[f"{name}_gspphot_upper"] - columns[f"{name}_gspphot_lower"])


def shown_bad(columns: Columns) -> np.ndarray:
    """Hot solutions behind over a magnitude of reddening.

    These are mostly reddened giants taken for hot stars, thousands of kelvin too hot (Avdeeva
    et al. 2024, section 2). For a truly hot star there, 250 K is under 0.05 mag of reddening.
    """
    teff, colour = columns["teff_gspphot"], columns["bp_rp"]
    bad = (teff > 7500) & (colour > 0.5)
    bad[bad] = colour[bad] - dwarf_sequence(teff[bad])[0] > 1
    return bad
