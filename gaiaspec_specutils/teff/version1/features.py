"""The dust layer and the linear terms that models of format 1 were trained with."""

from itertools import pairwise

import numpy as np

from ...catalog.gaia import Columns
from ..features import gspphot_features


def expected_reddening(distance: np.ndarray, latitude: np.ndarray | float) -> np.ndarray:
    """E(BP-RP) through an exponential dust layer outside the Local Bubble (kpc, degrees)."""
    path = 0.125 / np.maximum(np.abs(np.sin(np.radians(latitude))), 0.01)
    return 0.45 * path * np.maximum(np.exp(-0.06 / path) - np.exp(-distance / path), 0)


def compute_features(columns: Columns, tier: str) -> Columns:
    """The features of one tier, with the other quantities that the model and its domain use."""
    distance = 1 / np.maximum(columns["parallax"], 0.02)
    dust = expected_reddening(distance, 17.5 if tier == "core" else columns["b"])
    return gspphot_features(columns, tier, distance, dust)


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
