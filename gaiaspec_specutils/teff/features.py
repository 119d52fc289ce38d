"""Physical features of a star, from which the error of ``teff_gspphot`` is predicted.

GSP-Phot trades temperature against reddening and metallicity, so the features compare the
reddening that its temperature implies with the dust expected towards the star. Position, proper
motion and apparent magnitude are left out: they identify clusters and surveys.

Stored models depend on these definitions. A change needs a new model format version.
"""

from itertools import pairwise

import numpy as np

from ..catalog.gaia import Columns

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

#: Feature: the range that the trees resolve, and the cause that it stands for.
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
_G_PER_REDDENING = 1.86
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
    position = np.clip((5040 / teff - _THETA[0]) / (_THETA[1] - _THETA[0]), 0, _THETA.size - 1.001)
    knot = position.astype(np.intp)
    return _SEQUENCE.take(knot, axis=1) + np.diff(_SEQUENCE).take(knot, axis=1) * (position - knot)


def expected_reddening(distance: np.ndarray, latitude: np.ndarray | float) -> np.ndarray:
    """E(BP-RP) through an exponential dust layer outside the Local Bubble (kpc, degrees)."""
    path = 0.125 / np.maximum(np.abs(np.sin(np.radians(latitude))), 0.01)
    return 0.45 * path * np.maximum(np.exp(-0.06 / path) - np.exp(-distance / path), 0)


def compute_features(columns: Columns, tier: str) -> Columns:
    """The features of one tier, with the other quantities that the model and its domain use."""
    teff, colour = columns["teff_gspphot"], columns["bp_rp"]
    theta = 5040 / teff
    unreddened, slope, dwarf_g, dwarf_logg = dwarf_sequence(teff)
    distance = 1 / np.maximum(columns["parallax"], 0.02)
    log_distance = np.log10(distance) + 3
    reddening = colour - unreddened
    dust = expected_reddening(distance, 17.5 if tier == "core" else columns["b"])
    reddened_g = columns["phot_g_mean_mag"] - 5 * log_distance + 5
    absolute_g = reddened_g - _G_PER_REDDENING * reddening
    features = {
        "theta": theta,
        "colour": colour,
        "reddening": reddening,
        "colour_mismatch": np.log(theta / np.interp(colour, _COLOUR, _THETA)),
        "dust": dust,
        "excess": reddening - dust,
        "reddening_ratio": (reddening + 0.03) / (dust + 0.03),
        "absolute_g": absolute_g,
        "wesenheit": reddened_g - _G_PER_REDDENING * colour,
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


def feature_names(features: Columns) -> list[str]:
    """The features that the trees see, in order."""
    return [name for name in FEATURES if name in features]


def encode(features: Columns) -> np.ndarray:
    """The trees' input: one byte for each feature and star, of shape (features, stars)."""
    names = feature_names(features)
    codes = np.empty((len(names), len(features["theta"])), np.uint8)
    for row, name in zip(codes, names, strict=True):
        low, high, _ = FEATURES[name]
        row[:] = np.clip((features[name] - low) * (255 / (high - low)), 0, 255)
    return codes


def _hats(values: np.ndarray, knots: tuple[float, ...]) -> list[np.ndarray]:
    """Piecewise-linear basis functions that sum to one, and are flat beyond the end knots."""
    ramps = [np.clip((values - a) / (b - a), 0, 1) for a, b in pairwise(knots)]
    return [1 - ramps[0], *(left - right for left, right in pairwise(ramps)), ramps[-1]]


def smooth_terms(features: Columns) -> list[tuple[str, np.ndarray]]:
    """Terms of the linear model that the trees start from, each with its cause."""
    theta, lift = features["theta"], features["lift"]
    giant = np.clip((lift - 1) / 2, 0, 1) * np.clip((theta - 0.7) * 5, 0, 1)
    clear = 1 / (1 + (features["dust"] / 0.08) ** 2)
    excess, total = (10 * features["slope"] * features[name] for name in ("excess", "reddening"))
    types = _hats(theta, (0.7, 1.0, 1.35))
    dwarf_lift = np.clip(lift, -1, 1.5) * (1 - giant)
    terms = {
        "temperature": [3 * hat for hat in _hats(theta, (0.55, 0.7, 0.85, 1.0, 1.15, 1.3, 1.5))],
        "reddening": [excess * factor for factor in (*types, clear, giant, clear * giant)]
        + [total, 5 * total * clear, 3 * excess, clear],  # larger terms are penalised less
        "luminosity": [giant] + [dwarf_lift * hat for hat in types],
    }
    if "mh" in features:
        mh = np.clip(features["mh"], -1.2, 0.5)
        terms["metallicity"] = [2 * mh * hat for hat in types] + [mh * clear, mh * giant]
        terms["gravity"] = [np.clip(features["logg_mismatch"], -1, 1) * (1 - giant)]
    if "flux_excess" in features:
        terms["reddening"] += [10 * np.clip(features["reddening_mismatch"], -0.2, 0.2)]
        terms["intervals"] = [0.5 * np.clip(features["teff_width"], -7, -3) + 2.5]
        terms["intervals"] += [0.3 * features[name] + 1 for name in ("logg_width", "mh_width")]
        terms["blending"] = [
            np.clip(features["log_ruwe"], 0, 1),
            10 * np.clip(features["flux_excess"], -0.05, 0.15),
        ]
    return [(cause, term) for cause, group in terms.items() for term in group]
