"""The recipe of Avdeeva et al. (2024): 27 features, a 60/20/20 split, SMOTE and Optuna on F1."""

import base64
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from astropy.table import Table

from ...catalog.gaia import gaia_columns
from ...catalog.schema import PAPER_COLUMNS
from ...exceptions import InputError, import_extra
from ..classifiers import LOADERS, RANGED, Classifiers, paper_matrix
from ..model import THRESHOLDS, TeffQualityModel, as_thresholds
from .references import describe_references

#: SMOTE needs six stars of each class in the training part.
_FEWEST_IN_CLASS = 15


def _fit_lightgbm(trial: Any, matrix: np.ndarray, good: np.ndarray, trees: int, seed: int) -> str:
    settings = {
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 0.3, log=True),
        "max_depth": trial.suggest_int("max_depth", 3, 15),
        "num_leaves": trial.suggest_int("num_leaves", 8, 1024, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.4, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.4, 1),
        "bagging_freq": trial.suggest_int("bagging_freq", 1, 7),
    }
    fixed = {"objective": "binary", "deterministic": True, "force_col_wise": True, "verbose": -1}
    data = lightgbm.Dataset(matrix, good, feature_name=list(PAPER_COLUMNS))
    return lightgbm.train(settings | fixed | {"seed": seed}, data, trees).model_to_string()


def _fit_xgboost(trial: Any, matrix: np.ndarray, good: np.ndarray, trees: int, seed: int) -> str:
    xgboost = import_extra("xgboost", "xgboost")
    settings = {
        "max_depth": trial.suggest_int("max_depth", 3, 15),
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 0.3, log=True),
        "subsample": trial.suggest_float("subsample", 0.4, 1),
        "gamma": trial.suggest_float("gamma", 0, 1),
        "reg_alpha": trial.suggest_float("reg_alpha", 0, 1),
    }
    fixed = {"objective": "binary:logistic", "seed": seed}
    booster = xgboost.train(settings | fixed, xgboost.DMatrix(matrix, good), trees)
    return booster.save_raw("json").decode()


def _fit_catboost(trial: Any, matrix: np.ndarray, good: np.ndarray, trees: int, seed: int) -> str:
    model = import_extra("catboost", "catboost").CatBoostClassifier(
        learning_rate=trial.suggest_float("learning_rate", 0.01, 0.7, log=True),
        depth=trial.suggest_int("depth", 3, 11),
        objective=trial.suggest_categorical("objective", ["Logloss", "CrossEntropy"]),
        boosting_type=trial.suggest_categorical("boosting_type", ["Ordered", "Plain"]),
        subsample=trial.suggest_float("subsample", 0.2, 1),
        colsample_bylevel=trial.suggest_float("colsample_bylevel", 0.2, 1),
        bootstrap_type="Bernoulli",
        iterations=trees,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(matrix, good)
    metadata = model.get_metadata()
    for key in list(metadata):  # the time, a random id and the machine's details
        if key != "class_params":
            del metadata[key]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.cbm"
        model.save_model(str(path))
        return base64.b64encode(path.read_bytes()).decode()


ENGINES: dict[str, Callable[..., str]] = {
    "lightgbm": _fit_lightgbm,
    "xgboost": _fit_xgboost,
    "catboost": _fit_catboost,
}


def stratified_split(strata: np.ndarray, seed: int) -> np.ndarray:
    """0 for the training 60% of each stratum, 1 for the validation 20% and 2 for the test 20%."""
    generator, part = np.random.default_rng(seed), np.empty(len(strata), int)
    for stratum in np.unique(strata):
        rows = generator.permutation(np.flatnonzero(strata == stratum))
        part[rows] = np.digitize((np.arange(len(rows)) + 0.5) / len(rows), [0.6, 0.8])
    return part


def _tune(
    engine: str,
    matrix: np.ndarray,
    good: np.ndarray,
    part: np.ndarray,
    trials: int,
    trees: int,
    seed: int,
) -> tuple[str, dict[str, Any]]:
    """The stored model with the best F1 on the validation part, and its settings."""
    optuna = import_extra("optuna", "tune")
    metrics = import_extra("sklearn.metrics", "train")
    smote = import_extra("imblearn.over_sampling", "tune").SMOTE(random_state=seed)
    training = smote.fit_resample(matrix[part == 0], good[part == 0].astype(int))
    best: dict[str, Any] = {"f1": -1.0}

    def objective(trial: Any) -> float:
        text = ENGINES[engine](trial, *training, trees, seed)
        accepted, truth = LOADERS[engine](text)(matrix[part == 1]) > 0.5, good[part == 1]
        f1 = float(metrics.f1_score(truth, accepted))
        if f1 > best["f1"]:
            best.update(f1=f1, text=text, settings=trial.params)
        return f1

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed)
        optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return best["text"], best["settings"] | {"validation_f1": best["f1"]}


def train_paper_model(
    stars: Table,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    engine: str = "lightgbm",
    trials: int = 30,
    trees: int = 500,
    seed: int = 0,
    name: str = "custom",
) -> TeffQualityModel:
    """Train one classifier for each threshold, on the stars that have all 27 columns.

    The test part is not recorded as seen, so validating on ``stars`` scores that part alone.

    Parameters
    ----------
    stars, thresholds, seed, name
        As for `~gaiaspec_specutils.pipeline.train_teff_model`.
    engine : {"lightgbm", "xgboost", "catboost"}
        The boosting library.
    trials, trees : int
        Optuna's trials for each threshold, and the trees in each classifier.

    Returns
    -------
    `~gaiaspec_specutils.TeffQualityModel`
    """
    limits = as_thresholds(thresholds)
    if engine not in ENGINES:
        raise InputError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
    if min(trials, trees) < 1:
        raise InputError(f"trials and trees must be at least 1, not {trials} and {trees}")
    rows, matrix = paper_matrix(gaia_columns(stars))
    stars = stars[rows]
    good = np.abs(stars["teff_gspphot"] - stars["teff_ref"]).data < np.array(limits)[:, None]
    for threshold, count in zip(limits, good.sum(axis=1), strict=True):
        if min(count, len(stars) - count) < _FEWEST_IN_CLASS:
            raise InputError(
                f"the paper's recipe needs at least {_FEWEST_IN_CLASS} stars with all 27 columns "
                f"on each side of {threshold} K; there are {count} and {len(stars) - count}"
            )
    part = stratified_split(good.sum(axis=0), seed)
    tuned = [_tune(engine, matrix, labels, part, trials, trees, seed) for labels in good]
    seen = stars[part < 2]
    ranges = {column: [float(seen[column].min()), float(seen[column].max())] for column in RANGED}
    estimator = Classifiers(limits, engine, [text for text, _ in tuned], ranges)
    details = {"recipe": "paper", "seed": seed, "tuned": [settings for _, settings in tuned]}
    return TeffQualityModel(estimator, {"name": name} | describe_references(seen) | details)
