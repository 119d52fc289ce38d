"""The distribution of a star's true temperature, and the outputs of the flag that follow from it.

ln Teff follows Student's t with four degrees of freedom. The thermometer gives it a centre and a
width. Where training stars are near, trees that also see GSP-Phot's solution move the one and
narrow the other. An XP temperature, if there is one, is then averaged in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import astropy.units as u
import numpy as np
from astropy.table import Column, Table

from ..catalog.gaia import Columns
from . import thermometer
from .combination import Distribution, allowances, blend, ramp, with_xp
from .explain import CAUSES, Explanation, by_cause, number_column, with_reasons
from .features import FEATURES, TIERS, gspphot_features, tier_of
from .forest import Forest, encode
from .prediction import BASES, Prediction, chance_within, nested
from .support import Support
from .thermometer import Thermometer

_CHUNK = 16384
_COLUMNS = tuple(dict.fromkeys((*TIERS["full"], *thermometer.COLUMNS, "pm")))
#: The trees work in the geometric mean of this and the thermometer's width, in ln Teff.
_USUAL_WIDTH = 0.025
#: How far other surveys lie from APOGEE, in K. The errors of XP temperatures are against APOGEE.
_SURVEY_SCATTER = 60.0


def tiers_filled(columns: Columns) -> np.ndarray:
    """`tier_of`, where no parallax is needed, and an extinction can stand in for a position."""
    stand_ins = {"parallax": columns["teff_gspphot"]}
    if "extinction_g" in columns:
        stand_ins["b"] = np.fmax(columns["extinction_g"], columns.get("b", np.nan))
    return tier_of(columns | stand_ins)


def star_features(columns: Columns, tier: str, instrument: Thermometer) -> Columns:
    """The columns in single precision, with the thermometer's results and one tier's features."""
    unknown = np.full(len(columns["teff_gspphot"]), np.nan, np.float32)
    stars = dict.fromkeys(_COLUMNS, unknown)
    stars |= {name: values.astype(np.float32, copy=False) for name, values in columns.items()}
    if tier == "core":
        stars |= {"l": unknown, "b": unknown}
    stars |= instrument.measure(stars)
    shift, width = stars["colour_log_teff"] - np.log(stars["teff_gspphot"]), stars["colour_width"]
    stars |= {
        "colour_shift": shift,
        "colour_tension": shift / width,
        "colour_theta": 5040 * np.exp(-stars["colour_log_teff"]),
        "log_colour_width": np.log(width),
    }
    # Colour says little about a hot star, where GSP-Phot has the Balmer jump to go by.
    stars["prior_shift"] = shift + 0.5 * ramp(stars["colour_theta"], 0.72, 0.6) * towards_gspphot(
        stars
    )
    return stars | gspphot_features(stars, tier, stars["distance"], stars["dust"])


def tree_unit(stars: Columns) -> np.ndarray:
    """The step in ln Teff that a tier's trees work in."""
    return np.sqrt(_USUAL_WIDTH * stars["colour_width"])


def towards_gspphot(stars: Columns) -> np.ndarray:
    """GSP-Phot's ln Teff less the thermometer's, fading where they disagree beyond its error."""
    return -stars["colour_shift"] / (1 + (stars["colour_tension"] / 3) ** 2)


@dataclass(frozen=True)
class Tier:
    """The catalogue's model for one set of input columns.

    ``gspphot_share`` multiplies `towards_gspphot`. The probabilities are about the surveys' own
    temperatures, and ``calibration`` adapts the distribution to those, as far as the catalogue
    has weight: an offset in K, and a factor on the error. ``cuts`` are the least
    probabilities that pass, tightest first.
    """

    gspphot_share: float
    shift_trees: Forest
    width_trees: Forest
    width_factor: float
    calibration: list[float]
    cuts: list[float]

    def distribution(self, stars: Columns) -> Distribution:
        """What the trees say about each star."""
        codes, unit = encode(stars, FEATURES), tree_unit(stars)
        shift = stars["prior_shift"] + self.gspphot_share * towards_gspphot(stars)
        shift += unit * self.shift_trees.predict(codes)
        return Distribution(
            shift, self.width_factor * unit * np.exp(self.width_trees.predict(codes))
        )

    def judge(
        self, stars: Columns, catalogue: Distribution, weight: np.ndarray, thresholds: Sequence[int]
    ) -> Prediction:
        """The outputs that follow from the catalogue's distribution and its weight."""
        (shift, width), xp_weight = with_xp(stars, blend(stars, catalogue, weight))
        teff = stars["teff_gspphot"]
        corrected = teff * np.exp(shift)
        error = corrected * width
        offset, stretch = self.calibration
        share = weight * (1 - xp_weight)
        spread = np.sqrt(
            (error * (1 + share * (stretch - 1))) ** 2 + xp_weight * _SURVEY_SCATTER**2
        )
        probability = chance_within(corrected - teff + share * offset, spread, thresholds)
        passed = nested(probability >= np.array(self.cuts)[:, None])
        basis = np.where(xp_weight > 0.5, BASES.index("xp"), weight < 0.5)
        return Prediction(probability, passed, corrected, error, np.ones(len(teff), bool), basis)


@dataclass(frozen=True)
class ErrorModel:
    """A thermometer, a `Tier` for each set of columns that was trained, and their support."""

    thresholds: list[int]
    thermometer: Thermometer
    tiers: dict[str, Tier]
    support: Support

    kind: ClassVar[str] = "thermometer_model"
    calibrated: ClassVar[bool] = True
    required: ClassVar[tuple[str, ...]] = ("phot_g_mean_mag", "bp_rp", "teff_gspphot")
    columns: ClassVar[tuple[str, ...]] = _COLUMNS

    def groups(self, columns: Columns) -> Iterator[tuple[str, np.ndarray, Columns]]:
        """Chunks of the rows that can be judged, as (tier, rows, their columns and features)."""
        level = np.minimum(tiers_filled(columns), len(self.tiers) - 1)
        for index, tier in enumerate(self.tiers):
            members = np.flatnonzero(level == index)
            for start in range(0, len(members), _CHUNK):
                rows = members[start : start + _CHUNK]
                stars = {name: values.take(rows) for name, values in columns.items()}
                yield tier, rows, star_features(stars, tier, self.thermometer)

    def predict(self, columns: Columns) -> Prediction:
        """The answer for every row that has a temperature, a magnitude and a colour."""
        result = Prediction.blank(len(self.thresholds), len(columns["teff_gspphot"]))
        for name, rows, stars in self.groups(columns):
            tier, weight = self.tiers[name], self.support.weight(stars)
            result.insert(
                rows, tier.judge(stars, tier.distribution(stars), weight, self.thresholds)
            )
        return result

    def explain(self, columns: Columns) -> Table:
        """The table of `~gaiaspec_specutils.TeffQualityModel.explain`."""
        prediction = self.predict(columns)
        parts = Explanation(prediction, (*CAUSES, "colour", "xp"))
        details = np.full((4, len(prediction.error)), np.nan)
        for name, rows, stars in self.groups(columns):
            tier, weights = self.tiers[name], self.support.weights(stars)
            weight, catalogue = self.support.weight(stars), tier.distribution(stars)
            prior = blend(stars, catalogue, weight)
            final, xp_weight = with_xp(stars, prior)
            trees = weight * tree_unit(stars) * by_cause(tier.shift_trees, stars)
            shares = np.vstack([trees, prior.shift - trees.sum(axis=0), final.shift - prior.shift])
            parts.add(rows, name, stars, shares, np.exp(weight * by_cause(tier.width_trees, stars)))
            parts.reasons[rows] = _reasons(parts.reasons[rows], stars, weights, prior)
            teff = np.exp(stars["colour_log_teff"])
            details[:, rows] = teff, teff * stars["colour_width"], weight, xp_weight
        table = parts.table()
        basis = np.where(prediction.in_domain, np.take(BASES, prediction.basis), "none")
        table["basis"] = Column(basis, description="What the verdict mainly rests on")
        for (name, (description, unit)), values in zip(_DETAILS.items(), details, strict=True):
            table[name] = number_column(values, description, unit)
        return with_reasons(table, parts.reasons, self, prediction, columns)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "ErrorModel":
        """The inverse of `dataclasses.asdict`."""

        def grown(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: Forest(**v) if k.endswith("_trees") else v for k, v in fields.items()}

        tiers = {name: Tier(**grown(content["tiers"][name])) for name in content["tiers"]}
        instrument = Thermometer(**grown(content["thermometer"]))
        return cls(content["thresholds"], instrument, tiers, Support(**content["support"]))


_DETAILS = {
    "teff_colour": ("The thermometer's temperature, from colour, parallax and dust", u.K),
    "teff_colour_error": ("68% error of teff_colour", u.K),
    "catalogue_weight": ("Weight of the trees that see GSP-Phot's solution", None),
    "xp_weight": ("Weight of the XP temperature", None),
}


def _reasons(
    reasons: np.ndarray, stars: Columns, weights: dict[str, np.ndarray], prior: Distribution
) -> list[str]:
    """Name the allowance that sets an error, and what sets a star apart from the training stars."""
    planes, table = list(weights), np.array(list(weights.values()))
    weight = table.min(axis=0)
    sources = allowances(stars, weight)
    thermometer_error = np.sqrt(1 - weight) * stars["colour_width"]
    dusty = 0.2 * np.exp(stars["log_dust_error"]) > 0.5 * stars["colour_width"]
    sources |= {"dust": thermometer_error * dusty, "the colour": thermometer_error * ~dusty}
    names, sizes = list(sources), np.array(list(sources.values()))
    leading = sizes.max(axis=0) > 0.6 * prior.width
    worded = []
    for row, reason in enumerate(reasons):
        text = reason
        if leading[row] and reason.startswith("uncertain"):
            text = f"{reason.partition(',')[0]}, mainly from {names[sizes[:, row].argmax()]}"
        if weight[row] < 0.5:
            text += f"; unlike the training stars in {planes[table[:, row].argmin()]}"
        worded.append(text)
    return worded
