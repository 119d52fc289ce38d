"""The distribution of ``teff_gspphot``'s error, and the outputs of the flag that follow.

ln(true Teff / ``teff_gspphot``) follows Student's t with four degrees of freedom. Its centre is
a linear model plus boosted trees, and its width is a second set of trees. A student, which is a
third set that imitates another model's score, can give a second opinion on the probabilities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from astropy.table import Table
from scipy.special import expit, logit

from ...catalog.gaia import Columns
from ..explain import CAUSES, Explanation, by_cause, name_faults, with_reasons
from ..features import FEATURES, TIERS, tier_of
from ..forest import TextForest, encode
from ..prediction import Prediction, chance_within, nested
from .domain import Domain
from .features import compute_features, smooth_terms

#: The centre's trees work in this step of ln Teff.
SHIFT_UNIT = 1 / 30
_CHUNK = 16384
#: log10 of the distances in pc over which a student gains its say: it learns from few nearer stars.
_STUDENT_REACH = (2.0, 2.5)


def baseline_width(shift: np.ndarray, features: Columns) -> np.ndarray:
    """The width that the trees multiply. It grows where trees level off: with shift and dust."""
    return np.sqrt(0.014**2 + (0.15 * shift) ** 2 + (0.04 * features["dust"]) ** 2)


class Distribution(NamedTuple):
    """The centre and 68% half-width of ln(true Teff / ``teff_gspphot``); the student's log-odds."""

    shift: np.ndarray
    width: np.ndarray
    opinion: np.ndarray | None


@dataclass(frozen=True)
class Tier:
    """The model for one set of input columns.

    The probabilities are about the surveys' own temperatures, and ``calibration`` adapts the
    distribution to those: an offset in K, a factor on the correction and a factor on the error.
    ``cuts`` are the least probabilities that pass, tightest first. With a ``student``, ``blend``
    holds its share of each threshold's log-odds, and an offset. ``dust_allowance`` is an error in
    ln Teff for each magnitude of expected E(BP-RP), added in quadrature to the corrected value's.
    """

    coefficients: list[float]
    shift_trees: TextForest
    width_trees: TextForest
    width_factor: float
    calibration: list[float]
    cuts: list[float]
    dust_allowance: float
    student: TextForest | None
    blend: list[list[float]]

    def distribution(self, features: Columns) -> Distribution:
        """What the trees say about each star."""
        codes = encode(features, FEATURES)
        shift = SHIFT_UNIT * self.shift_trees.predict(codes)
        for coefficient, (_, term) in zip(self.coefficients, smooth_terms(features), strict=True):
            shift += coefficient * term
        width = np.exp(self.width_trees.predict(codes)) * baseline_width(shift, features)
        opinion = self.student.predict(codes) if self.student else None
        return Distribution(shift, self.width_factor * width, opinion)

    def judge(
        self, stars: Columns, distribution: Distribution, thresholds: Sequence[float]
    ) -> Prediction:
        """The outputs that follow from a distribution, and the stars' columns and features."""
        teff, (shift, width, opinion) = stars["teff_gspphot"], distribution
        corrected = teff * np.exp(np.clip(shift, -2, 2))
        error = corrected * width
        offset, gain, stretch = self.calibration
        probability = chance_within(offset + gain * (corrected - teff), stretch * error, thresholds)
        if opinion is not None:
            say = np.interp(stars["log_distance"], _STUDENT_REACH, (0, 1))
            share, bias = say * np.array(self.blend).T[..., None]
            log_odds = logit(probability.clip(1e-6, 1 - 1e-6))
            probability = expit((1 - share) * log_odds + share * opinion + bias)
            for index in range(len(probability) - 1, 0, -1):
                probability[index - 1] = np.minimum(probability[index - 1], probability[index])
        passed = nested(probability >= np.array(self.cuts)[:, None])
        error = corrected * np.sqrt(width**2 + (self.dust_allowance * stars["dust"]) ** 2)
        basis = np.zeros(len(teff), np.int8)
        return Prediction(probability, passed, corrected, error, np.ones(len(teff), bool), basis)


@dataclass(frozen=True)
class FirstErrorModel:
    """One `Tier` for each set of columns that it was trained for, and their common domain."""

    thresholds: list[int]
    tiers: dict[str, Tier]
    domain: Domain

    kind: ClassVar[str] = "error_model"
    calibrated: ClassVar[bool] = True
    required: ClassVar[tuple[str, ...]] = TIERS["core"]
    columns: ClassVar[tuple[str, ...]] = (*TIERS["full"], "parallax_error")

    def groups(self, columns: Columns) -> Iterator[tuple[str, np.ndarray, Columns]]:
        """Chunks of the rows that can be judged, as (tier, rows, their columns and features)."""
        level = np.minimum(tier_of(columns), len(self.tiers) - 1)
        for index, tier in enumerate(list(TIERS)[: len(self.tiers)]):
            members = np.flatnonzero(level == index)
            for start in range(0, len(members), _CHUNK):
                rows = members[start : start + _CHUNK]
                stars = {name: values.take(rows) for name, values in columns.items()}
                yield tier, rows, stars | compute_features(stars, tier)

    def predict(self, columns: Columns) -> Prediction:
        """The answer for every row that has the core columns."""
        result = Prediction.blank(len(self.thresholds), len(columns["teff_gspphot"]))
        for name, rows, stars in self.groups(columns):
            tier = self.tiers[name]
            part = tier.judge(stars, tier.distribution(stars), self.thresholds)
            part.in_domain = self.domain.contains(stars)
            result.insert(rows, part)
        return result

    def explain(self, columns: Columns) -> Table:
        """The table of `~gaiaspec_specutils.TeffQualityModel.explain`."""
        prediction = self.predict(columns)
        parts = Explanation(prediction)
        for name, rows, stars in self.groups(columns):
            tier = self.tiers[name]
            shares = SHIFT_UNIT * by_cause(tier.shift_trees, stars)
            for factor, (cause, term) in zip(tier.coefficients, smooth_terms(stars), strict=True):
                shares[CAUSES.index(cause)] += factor * term
            distribution = tier.distribution(stars)
            shares[0] += distribution.shift - shares.sum(axis=0)  # the trees' baseline
            parts.add(rows, name, stars, shares, np.exp(by_cause(tier.width_trees, stars)))
            if tier.student:
                unaided = tier.judge(stars, distribution._replace(opinion=None), self.thresholds)
                overruled = unaided.passed[-1] & ~prediction.passed[-1, rows]
                parts.reasons[rows[overruled]] = [
                    f"like stars that the published model doubts, mainly from {CAUSES[cause]}"
                    for cause in by_cause(tier.student, stars).argmin(axis=0)[overruled]
                ]
            name_faults(parts.reasons, rows, "outside the domain", self.domain.violations(stars))
        return with_reasons(parts.table(), parts.reasons, self, prediction, columns)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "FirstErrorModel":
        """The inverse of `dataclasses.asdict`."""
        forests = ("shift_trees", "width_trees", "student")
        tiers = {
            name: Tier(**tier | {key: TextForest(**tier[key]) for key in forests if tier[key]})
            for name, tier in content["tiers"].items()
        }
        return cls(content["thresholds"], tiers, Domain(**content["domain"]))
