"""The default recipe for a temperature flag: the one behind the bundled model."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np
from astropy.table import Table
from scipy.optimize import minimize
from scipy.spatial import KDTree

from ...catalog.gaia import Columns, gaia_columns
from ...exceptions import InputError, import_extra
from ..combination import Distribution
from ..error_model import (
    ErrorModel,
    Tier,
    star_features,
    tiers_filled,
    towards_gspphot,
    tree_unit,
)
from ..features import FEATURES, TIERS
from ..forest import MAX_LEAVES, Forest, encode
from ..model import THRESHOLDS, TeffQualityModel, as_thresholds
from ..prediction import Prediction
from ..support import Support
from ..thermometer import Thermometer
from .references import describe_references
from .survey_offsets import robust_ridge, survey_offsets

#: Fewer stars than this cannot both fit and calibrate a tier.
MIN_STARS = 200
#: The precision that the flag's cuts aim for, against the threshold in K. Others interpolate.
PRECISION = {125: 0.80, 250: 0.92}
#: Standard errors by which the held-out stars' precision must exceed that aim.
PRECISION_MARGIN = 1.0
#: No cut is lower than this probability, however well the training stars did.
LOWEST_CUT = 0.6

# A star counts for less the more tiers' features it has to borrow.
_BORROWED_WEIGHTS = np.array([1.0, 0.3, 0.04, 0.04])
_WIDTH_COUNT = 60
_INNER_FOLDS = 5
_COMMON = {"verbose": -1, "deterministic": True, "force_col_wise": True, "num_threads": 1}
_TREES = {"learning_rate": 0.1, "num_leaves": MAX_LEAVES, "extra_trees": True, "max_bin": 63}
_SHIFT_TREES = _TREES | {"objective": "huber", "alpha": 1.5, "min_data_in_leaf": 15}
_WIDTH_TREES = _TREES | {"objective": "gamma", "min_data_in_leaf": 20}


@dataclass(frozen=True)
class _Labels:
    """The training stars' references, their surveys' offsets (K), and their weights and folds."""

    reference: np.ndarray
    offset: np.ndarray
    trust: np.ndarray
    fold: np.ndarray


def assign_folds(groups: np.ndarray, stars: Table, count: int) -> np.ndarray:
    """Deal whole groups into at most ``count`` folds, which share out the most complete stars."""
    selection = import_extra("sklearn.model_selection", "train")
    level = tiers_filled(gaia_columns(stars))
    fold = np.zeros(len(stars), int)
    count = min(count, len(np.unique(groups)))
    if count > 1:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            splits = selection.StratifiedGroupKFold(count).split(
                level, level == level.max(), groups
            )
            for index, (_, held) in enumerate(splits):
                fold[held] = index
    return np.unique(fold, return_inverse=True)[1]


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
    filled = dict(features)
    for name in FEATURES.keys() & features.keys():
        values, gaps = features[name].copy(), np.isnan(features[name])
        if gaps.any():
            _, nearest = KDTree(place[~gaps]).query(place[gaps], 10)
            values[gaps] = values[~gaps][nearest[np.arange(len(nearest)), pick[gaps]]]
            filled[name] = values
    return filled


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
    stars: Columns,
    labels: _Labels,
    lacking: np.ndarray,
    support: Support,
    thresholds: list[int],
    seed: int,
) -> Tier:
    """Fit the centre; then the width and the cuts, on stars that the centre has not seen.

    ``lacking`` is how many tiers each star falls short of this one. Those with 0 calibrate it.
    """
    codes, unit, teff = encode(stars, FEATURES).T, tree_unit(stars), stars["teff_gspphot"]
    target = (np.log((labels.reference - labels.offset) / teff) - stars["prior_shift"]) / unit
    pull, weight = towards_gspphot(stars) / unit, labels.trust * _BORROWED_WEIGHTS[lacking]
    own = labels.trust * (lacking == 0)
    count = int(np.clip(1.7 * np.sqrt(len(teff)), 60, 600))

    def fit_shift(rows: np.ndarray) -> tuple[float, lightgbm.Booster]:
        share = robust_ridge(pull[rows, None], target[rows], weight[rows], 1.0, 1.0)[0]
        left = (target - share * pull)[rows]
        return float(share), boost(codes[rows], left, weight[rows], _SHIFT_TREES, count, seed)

    def fit_width(rows: np.ndarray) -> lightgbm.Booster:
        capped = miss[rows].clip(0.01, 4)
        return boost(codes[rows], capped, weight[rows], _WIDTH_TREES, _WIDTH_COUNT, seed)

    folds = [labels.fold == fold for fold in np.unique(labels.fold)]
    shift, width = np.empty((2, len(target)))
    for held in folds:
        share, trees = fit_shift(~held)
        shift[held] = share * pull[held] + trees.predict(codes[held])
    miss = np.abs(target - shift)
    for held in folds:
        width[held] = fit_width(~held).predict(codes[held])
    factor = float(np.quantile(miss / width, 0.6827, weights=own, method="inverted_cdf"))

    everyone = np.ones(len(target), bool)
    share, trees = fit_shift(everyone)
    forests = Forest.from_booster(trees), Forest.from_booster(fit_width(everyone))
    tier = Tier(share, *forests, factor, [0.0, 1.0], [0.0] * len(thresholds))
    rows = lacking == 0
    held_out = Distribution(
        (stars["prior_shift"] + unit * shift)[rows], (factor * unit * width)[rows]
    )
    stars = {name: values[rows] for name, values in stars.items()}
    good = np.abs(teff - labels.reference)[rows] < np.array(thresholds)[:, None]
    weight = support.weight(stars)
    return _calibrate(
        tier,
        lambda trial: trial.judge(stars, held_out, weight, thresholds),
        good,
        own[rows],
        thresholds,
    )


def _calibrate(
    tier: Tier,
    judge: Callable[[Tier], Prediction],
    good: np.ndarray,
    weight: np.ndarray,
    thresholds: list[int],
) -> Tier:
    """Match the probabilities to how often held-out stars were good, then set the cuts."""

    def calibrated(step: np.ndarray) -> Tier:
        return replace(tier, calibration=(step * [100, 1]).tolist())

    def brier_score(step: np.ndarray) -> float:
        misses = (judge(calibrated(step)).probability - good) ** 2
        return 100 * np.average(misses.mean(axis=0), weights=weight)

    fit = minimize(brier_score, [0, 1], bounds=[(-1, 1), (0.7, 2)], options={"eps": 1e-3})
    tier = calibrated(fit.x.round(2))
    aims = np.interp(thresholds, list(PRECISION), list(PRECISION.values())).tolist()
    cuts = [
        max(precision_cut(chance, is_good, aim, weight, PRECISION_MARGIN), LOWEST_CUT)
        for chance, is_good, aim in zip(judge(tier).probability, good, aims, strict=True)
    ]
    return replace(tier, cuts=cuts)


def train_teff_model(
    stars: Table,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    seed: int = 0,
    name: str = "custom",
) -> TeffQualityModel:
    """Train a calibrated temperature flag.

    Survey offsets, error bars and cuts are fitted to these stars. The thermometer, which answers
    for stars that are unlike them, is the bundled model's.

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

    Returns
    -------
    `~gaiaspec_specutils.TeffQualityModel`
    """
    bundled = TeffQualityModel.read().estimator
    assert isinstance(bundled, ErrorModel)
    return train_on_thermometer(bundled.thermometer, stars, as_thresholds(thresholds), seed, name)


def train_on_thermometer(
    thermometer: Thermometer, stars: Table, thresholds: list[int], seed: int, name: str
) -> TeffQualityModel:
    """`train_teff_model`, around any thermometer."""
    stars = stars[tiers_filled(gaia_columns(stars)) >= 0]
    if len(stars) < MIN_STARS:
        raise InputError(
            f"training needs at least {MIN_STARS} stars with a reference temperature and "
            f"{', '.join(ErrorModel.required)}; there are {len(stars)}"
        )
    if np.ptp(stars["teff_ref"]) == 0:
        raise InputError(f"the reference temperature is constant, at {stars['teff_ref'][0]:g} K")
    columns = gaia_columns(stars, ErrorModel.columns)
    level = tiers_filled(columns)
    names = [tier for index, tier in enumerate(TIERS) if np.sum(level >= index) >= MIN_STARS]
    measured = {tier: star_features(columns, tier, thermometer) for tier in names}
    features = {tier: _borrow_gaps(measured[tier], seed) for tier in names}
    support = Support.around(measured[names[-1]])

    fold = assign_folds(np.asarray(stars["sky_cell"]), stars, _INNER_FOLDS)
    if np.bincount(fold).max() > 0.8 * len(fold):  # one field: no sky to hold out
        fold = np.random.default_rng(seed).integers(_INNER_FOLDS, size=len(stars))
    reference, surveys = np.asarray(stars["teff_ref"]), np.asarray(stars["ref_survey"], str)
    trust = np.where(stars["weak_reference"], 0.5, 1.0)
    weight = trust * _BORROWED_WEIGHTS[np.maximum(len(names) - 1 - level, 0)]
    scale, offsets = survey_offsets(features[names[-1]], reference, surveys, weight)
    labels = _Labels(reference, np.array([offsets[survey] for survey in surveys]), trust, fold)

    tiers = {
        tier: _fit_tier(features[tier], labels, (index - level).clip(0), support, thresholds, seed)
        for index, tier in enumerate(names)
    }
    estimator = ErrorModel(thresholds, thermometer, tiers, support)
    details = {"recipe": "default", "seed": seed, "scale": scale, "survey_offsets": offsets}
    return TeffQualityModel(estimator, {"name": name} | describe_references(stars) | details)
