"""The default recipe for a temperature flag: the one behind the bundled model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np
from astropy.table import Table
from scipy.optimize import minimize
from scipy.spatial import KDTree

from ...catalog.gaia import Columns, gaia_columns
from ...exceptions import InputError
from .. import TeffQualityModel
from ..domain import Domain
from ..error_model import SHIFT_UNIT, Distribution, ErrorModel, Tier, baseline_width
from ..features import TIERS, compute_features, encode, smooth_terms, tier_of
from ..forest import MAX_LEAVES, Forest
from ..model import THRESHOLDS, as_thresholds
from .references import describe_references

#: Fewer stars than this cannot both fit and calibrate a tier.
MIN_STARS = 200
#: The precision that the flag's cuts aim for, against the threshold in K. Others interpolate.
PRECISION = {125: 0.80, 250: 0.92}
#: Standard errors by which the held-out stars' precision must exceed that aim.
PRECISION_MARGIN = 1.0
#: The error in ln Teff, for each magnitude of expected E(BP-RP), that a new population adds.
#: tools/build_teff_model.py measures it, as the move of the correction when a survey is held out.
DUST_ALLOWANCE = 0.08

# A star counts for less the more tiers' features it has to borrow.
_BORROWED_WEIGHTS = np.array([1.0, 0.3, 0.04, 0.04])
_TREE_COUNTS = (40, 160, 500)
_WIDTH_COUNT = 80
_INNER_FOLDS = 5
_RIDGE = 400.0
_OFFSET_RIDGES = (30.0, 0.003)  # on the smooth terms, which must take all they can, and the offsets
_COMMON = {"verbose": -1, "deterministic": True, "force_col_wise": True, "num_threads": 1}
_SHIFT_TREES = {
    "objective": "huber",
    "alpha": 2.5,
    "learning_rate": 0.05,
    "num_leaves": MAX_LEAVES,
    "min_data_in_leaf": 15,
    "extra_trees": True,
    "max_bin": 63,
}
_WIDTH_TREES = {
    "objective": "gamma",
    "learning_rate": 0.075,
    "num_leaves": MAX_LEAVES,
    "min_data_in_leaf": 20,
    "extra_trees": True,
    "max_bin": 63,
}


@dataclass(frozen=True)
class _Labels:
    """The training stars' temperatures, with survey offsets (K), weights and folds."""

    teff: np.ndarray
    reference: np.ndarray
    offset: np.ndarray
    trust: np.ndarray
    weight: np.ndarray
    fold: np.ndarray

    @property
    def shift(self) -> np.ndarray:
        return np.log((self.reference - self.offset) / self.teff)

    def select(self, rows: np.ndarray) -> "_Labels":
        return _Labels(*(values[rows] for values in vars(self).values()))


def assign_folds(groups: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    """Deal whole groups into at most ``count`` folds of about equal weight."""
    _, member = np.unique(groups, return_inverse=True)
    totals = np.bincount(member, weight)
    load, fold = np.zeros(count), np.empty(len(totals), int)
    for group in np.argsort(-totals, kind="stable"):
        fold[group] = load.argmin()
        load[fold[group]] += totals[group]
    return fold[member]


def star_weights(stars: Table) -> np.ndarray:
    """Each star's weight in the largest tier that any fills, which also serves to calibrate."""
    level = np.maximum(tier_of(gaia_columns(stars)), 0)
    return _trust(stars) * _BORROWED_WEIGHTS[level.max() - level]


def _trust(stars: Table) -> np.ndarray:
    return np.where(stars["weak_reference"], 0.5, 1.0)


def precision_cut(
    probability: np.ndarray, good: np.ndarray, aim: float, weight: np.ndarray, margin: float = 0
) -> float:
    """The lowest cut whose selection has the precision aimed for, or else ``aim`` itself.

    It is Wilson's lower bound on the precision, ``margin`` standard errors down, that must reach
    the aim: the lowest cut that merely touches it owes that to luck, and falls short on new stars.
    """
    order = np.argsort(-probability, kind="stable")
    total = np.cumsum(weight[order])
    precision = np.cumsum((good * weight)[order]) / total
    error = np.sqrt(aim * (1 - aim) * np.cumsum(weight[order] ** 2)) / total
    reached = np.flatnonzero(precision >= aim + margin * error)
    return min(float(probability[order][reached[-1]]), aim) if len(reached) else aim


def _borrow_gaps(features: Columns, seed: int) -> Columns:
    """Fill each gap from one of the ten most similar stars, so that gaps mark no population."""
    place = np.column_stack(
        [20 * features["theta"], 2 * features["lift"], 20 * features["reddening"]]
    )
    pick = np.random.default_rng(seed).integers(10, size=len(place))
    filled = {}
    for name, values in features.items():
        gaps = np.isnan(values)
        filled[name] = values.copy()
        if gaps.any():
            _, nearest = KDTree(place[~gaps]).query(place[gaps], 10)
            filled[name][gaps] = values[~gaps][nearest[np.arange(len(nearest)), pick[gaps]]]
    return filled


def _robust_ridge(
    design: np.ndarray, target: np.ndarray, weight: np.ndarray, penalty: np.ndarray | float
) -> np.ndarray:
    residual = np.zeros_like(target)
    for _ in range(6):
        weighted = design.T * (weight / (1 + 0.5 * (residual / 0.03) ** 2))
        normal = weighted @ design + penalty * np.eye(design.shape[1])
        coefficients = np.linalg.solve(normal, weighted @ target)
        residual = target - design @ coefficients
    return coefficients


def _design(features: Columns) -> np.ndarray:
    return np.column_stack([term for _, term in smooth_terms(features)])


def _survey_offsets(
    features: Columns, labels: _Labels, surveys: np.ndarray
) -> tuple[str, dict[str, float]]:
    """The survey that sets the scale, APOGEE if present, and how much hotter each one runs (K)."""
    names, counts = np.unique(surveys, return_counts=True)
    anchor = max(zip(names, counts, strict=True), key=lambda s: ("APOGEE" in s[0].upper(), s[1]))[0]
    others = names[names != anchor]
    design = _design(features)
    membership = (surveys[:, None] == others) * (100 / labels.teff[:, None])
    penalty = np.repeat(_OFFSET_RIDGES, [design.shape[1], len(others)])
    fitted = _robust_ridge(np.hstack([design, membership]), labels.shift, labels.weight, penalty)
    offsets = np.round(100 * fitted[design.shape[1] :], 1).tolist()
    return str(anchor), {str(anchor): 0.0} | dict(zip(others.tolist(), offsets, strict=True))


def boost(
    codes: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray | None,
    settings: dict[str, Any],
    trees: int,
    seed: int,
) -> lightgbm.Booster:
    """Repeatable trees on encoded features, of shape (stars, features)."""
    data = lightgbm.Dataset(codes.astype(np.float32), target, weight=weight)
    return lightgbm.train(
        _COMMON | settings | {"seed": seed}, data, trees, keep_training_booster=True
    )


def _fit_tier(
    features: Columns,
    labels: _Labels,
    lacking: np.ndarray,
    student: Forest | None,
    thresholds: list[int],
    seed: int,
) -> Tier:
    """Fit the centre; then the width and the cuts, on stars that the centre has not seen.

    ``lacking`` is how many tiers each star falls short of this one. Those with 0 calibrate it.
    """
    design, codes, target = _design(features), encode(features).T, labels.shift
    own, weight = lacking == 0, labels.trust * _BORROWED_WEIGHTS[lacking]

    def fit_shift(rows: np.ndarray, trees: int) -> tuple[np.ndarray, lightgbm.Booster]:
        coefficients = _robust_ridge(design[rows], target[rows], weight[rows], _RIDGE)
        left = (target - design @ coefficients)[rows] / SHIFT_UNIT
        return coefficients, boost(codes[rows], left, weight[rows], _SHIFT_TREES, trees, seed)

    folds = [labels.fold == fold for fold in np.unique(labels.fold)]
    shifts, width = np.empty((len(_TREE_COUNTS), len(target))), np.empty(len(target))
    for held in folds:
        coefficients, trees = fit_shift(~held, _TREE_COUNTS[-1])
        for row, count in zip(shifts, _TREE_COUNTS, strict=True):
            row[held] = design[held] @ coefficients
            row[held] += SHIFT_UNIT * np.asarray(trees.predict(codes[held], num_iteration=count))
    best = np.argmin(np.abs(target - shifts) @ (labels.weight * own))
    shift = shifts[best]
    miss, baseline = np.abs(target - shift), baseline_width(shift, features)

    def fit_width(rows: np.ndarray) -> lightgbm.Booster:
        ratio = np.clip(miss / baseline, 0.01, 6)[rows]
        return boost(codes[rows], ratio, weight[rows], _WIDTH_TREES, _WIDTH_COUNT, seed)

    for held in folds:
        width[held] = baseline[held] * fit_width(~held).predict(codes[held])
    factor = float(
        np.quantile(miss / width, 0.6827, weights=labels.weight * own, method="inverted_cdf")
    )
    everyone = np.ones(len(target), bool)
    coefficients, trees = fit_shift(everyone, _TREE_COUNTS[best])
    forests = Forest.from_booster(trees), Forest.from_booster(fit_width(everyone))
    cuts = [0.0] * len(thresholds)
    tier = Tier(coefficients.tolist(), *forests, factor, [], cuts, DUST_ALLOWANCE, student, [])
    opinion = student.predict(codes[own].T) if student else None
    held_out = Distribution(shift[own], factor * width[own], opinion)
    own_features = {name: values[own] for name, values in features.items()}
    return _calibrate(tier, labels.select(own), own_features, held_out, thresholds)


def _calibrate(
    tier: Tier, labels: _Labels, features: Columns, held_out: Distribution, thresholds: list[int]
) -> Tier:
    """Match the probabilities to how often held-out stars were good, then set the cuts."""
    good = np.abs(labels.teff - labels.reference) < np.array(thresholds)[:, None]
    stars = features | {"teff_gspphot": labels.teff}

    def brier_score(trial: Tier, distribution: Distribution) -> float:
        probability = trial.judge(stars, distribution, thresholds).probability
        return 100 * np.average(((probability - good) ** 2).mean(axis=0), weights=labels.weight)

    def calibrated(step: np.ndarray) -> Tier:
        return replace(tier, calibration=(step * [100, 1, 1]).tolist())

    def blended(step: np.ndarray) -> Tier:
        return replace(tier, blend=step.reshape(-1, 2).tolist())

    # The distribution is calibrated alone first, because the student has no say on nearby stars.
    unaided, bounds = held_out._replace(opinion=None), [(-1, 1), (0.5, 1.5), (0.5, 2)]
    fit = minimize(lambda step: brier_score(calibrated(step), unaided), [0, 1, 1], bounds=bounds)
    tier = calibrated(fit.x.round(3))
    if tier.student:
        start, bounds = [0, 0] * len(thresholds), [(0, 0.5), (-3, 3)] * len(thresholds)
        fit = minimize(lambda step: brier_score(blended(step), held_out), start, bounds=bounds)
        tier = blended(fit.x.round(3))
    chances = tier.judge(stars, held_out, thresholds).probability
    aims = np.interp(thresholds, list(PRECISION), list(PRECISION.values())).tolist()
    cuts = [
        precision_cut(probability, is_good, aim, labels.weight, PRECISION_MARGIN)
        for probability, is_good, aim in zip(chances, good, aims, strict=True)
    ]
    return replace(tier, cuts=cuts)


def train_teff_model(
    stars: Table,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    seed: int = 0,
    name: str = "custom",
    students: Mapping[str, Forest] | None = None,
) -> TeffQualityModel:
    """Train a calibrated temperature flag.

    Survey offsets, error bars and cuts are all fitted here, from these stars alone.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.load_references`.
    thresholds : sequence of float
        The accuracies to flag, in K.
    seed : int
        The same stars and seed give the same model.
    name : str
        Recorded in the model and in the tables that it flags.
    students : dict, optional
        From `~gaiaspec_specutils.teff.training.students.distil`: a second opinion for the
        probabilities, whose weight is fitted here.
    """
    limits = as_thresholds(thresholds)
    stars = stars[tier_of(gaia_columns(stars)) >= 0]
    if len(stars) < MIN_STARS:
        raise InputError(
            f"training needs at least {MIN_STARS} stars with a reference temperature and "
            f"{', '.join(TIERS['core'])}; there are {len(stars)}"
        )
    if np.ptp(stars["teff_ref"]) == 0:
        raise InputError(f"the reference temperature is constant, at {stars['teff_ref'][0]:g} K")
    columns = gaia_columns(stars)
    level = tier_of(columns)
    names = [tier for index, tier in enumerate(TIERS) if np.sum(level >= index) >= MIN_STARS]
    measured = {tier: compute_features(columns, tier) for tier in names}
    features = {tier: _borrow_gaps(measured[tier], seed) for tier in names}

    weight = star_weights(stars)
    fold = assign_folds(stars["sky_cell"], weight, _INNER_FOLDS)
    if np.bincount(fold, weight).max() > 0.8 * weight.sum():  # one field: no sky to hold out
        fold = np.random.default_rng(seed).integers(_INNER_FOLDS, size=len(stars))
    reference, surveys = np.asarray(stars["teff_ref"]), np.asarray(stars["ref_survey"], str)
    labels = _Labels(
        columns["teff_gspphot"], reference, np.zeros(len(stars)), _trust(stars), weight, fold
    )
    scale, offsets = _survey_offsets(features[names[-1]], labels, surveys)
    labels = replace(labels, offset=np.array([offsets[survey] for survey in surveys]))

    tiers = {}
    for index, tier in enumerate(names):
        lacking, student = np.maximum(index - level, 0), (students or {}).get(tier)
        tiers[tier] = _fit_tier(features[tier], labels, lacking, student, limits, seed)
    estimator = ErrorModel(limits, tiers, Domain.around(columns | measured[names[-1]]))
    details = {"recipe": "default", "seed": seed, "scale": scale, "survey_offsets": offsets}
    return TeffQualityModel(estimator, {"name": name} | describe_references(stars) | details)
