"""Models in the manner of Avdeeva et al. (2024): one classifier a threshold, on 27 columns."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from astropy.table import Table

from ..catalog.gaia import Columns
from ..catalog.schema import PAPER_COLUMNS
from ..exceptions import InputError, import_extra
from .explain import name_faults, number_column, with_reasons
from .forest import check_trees, load_booster
from .prediction import Prediction

#: The columns whose range in training bounds the domain.
RANGED = ("phot_g_mean_mag", "bp_rp", "teff_gspphot", "azero_gspphot")


def _load_lightgbm(text: str) -> Callable[[np.ndarray], np.ndarray]:
    booster = load_booster(text)
    return lambda matrix: np.asarray(booster.predict(matrix))


def _load_xgboost(text: str) -> Callable[[np.ndarray], np.ndarray]:
    booster = import_extra("xgboost", "xgboost").Booster(model_file=bytearray(text, "utf-8"))
    return booster.inplace_predict


def _load_catboost(text: str) -> Callable[[np.ndarray], np.ndarray]:
    model = import_extra("catboost", "catboost").CatBoostClassifier()
    model.load_model(blob=base64.b64decode(text))
    return lambda matrix: model.predict_proba(matrix)[:, 1]


#: Engine: a function from a stored model to its scoring function.
LOADERS = {"lightgbm": _load_lightgbm, "xgboost": _load_xgboost, "catboost": _load_catboost}


def paper_matrix(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have all 27 columns, and their values, of shape (rows, 27)."""
    matrix = np.column_stack([columns[name] for name in PAPER_COLUMNS])
    rows = np.flatnonzero(np.isfinite(matrix).all(axis=1))
    return rows, matrix[rows]


@dataclass(frozen=True)
class Classifiers:
    """Stored classifiers, tightest threshold first, whose scores are cut at 0.5."""

    thresholds: list[int]
    engine: str
    texts: list[str]
    limits: dict[str, list[float]]

    kind: ClassVar[str] = "classifiers"
    calibrated: ClassVar[bool] = False
    required: ClassVar[tuple[str, ...]] = PAPER_COLUMNS
    columns: ClassVar[tuple[str, ...]] = PAPER_COLUMNS

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Classifiers, (self.thresholds, self.engine, self.texts, self.limits)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Classifiers":
        """The inverse of `dataclasses.asdict`."""
        return cls(**content)

    @classmethod
    def from_published(cls, texts: dict[int, str]) -> "Classifiers":
        """From the authors' LightGBM files, keyed by threshold."""
        thresholds = sorted(texts)
        for text in texts.values():
            check_trees(text)
            names = load_booster(text).feature_name()
            if names != [*PAPER_COLUMNS[:-1], "C*"]:
                raise InputError(f"expected the 27 features of Avdeeva et al., not {names}")
        header = texts[thresholds[0]].partition("feature_infos=")[2].partition("\n")[0]
        ranges = dict(zip(PAPER_COLUMNS, re.findall(r"\[(\S+):(\S+)\]", header), strict=True))
        limits = {name: [float(end) for end in ranges[name]] for name in RANGED}
        return cls(thresholds, "lightgbm", [texts[key] for key in thresholds], limits)

    @cached_property
    def _scorers(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        return [LOADERS[self.engine](text) for text in self.texts]

    def violations(self, columns: Columns) -> dict[str, np.ndarray]:
        """For each bounded column, the stars beyond its range in training."""
        return {
            name: (columns[name] < low) | (columns[name] > high)
            for name, (low, high) in self.limits.items()
        }

    def predict(self, columns: Columns) -> Prediction:
        """The scores of every row that has all 27 columns."""
        result = Prediction.blank(len(self.thresholds), len(columns["teff_gspphot"]))
        rows, matrix = paper_matrix(columns)
        if len(rows):
            result.probability[:, rows] = [score(matrix) for score in self._scorers]
            result.passed = result.probability > 0.5
            result.in_domain[rows] = ~np.any(list(self.violations(columns).values()), axis=0)[rows]
        return result

    def explain(self, columns: Columns) -> Table:
        """The table of `~gaiaspec_specutils.TeffQualityModel.explain`."""
        if self.engine != "lightgbm":
            raise InputError(f"explain needs a LightGBM model, not one from {self.engine}")
        names = (*PAPER_COLUMNS, "baseline")
        reasons = np.full(len(columns["teff_gspphot"]), "", object)
        rows, matrix = paper_matrix(columns)
        shares = np.full((len(names), len(reasons)), np.nan)
        if len(rows):
            booster = load_booster(self.texts[-1])
            shares[:, rows] = np.transpose(booster.predict(matrix, pred_contrib=True))
        lowest = shares[:-1, rows].argmin(axis=0)
        reasons[rows] = [f"low score, mainly from {names[index]}" for index in lowest]
        everyone = np.arange(len(reasons))
        name_faults(reasons, everyone, "outside the domain", self.violations(columns))
        table = Table()
        for name, values in zip(names, shares, strict=True):
            table[f"score_{name}"] = number_column(values, f"Part of the raw score from {name}")
        return with_reasons(table, reasons, self, self.predict(columns), columns)
