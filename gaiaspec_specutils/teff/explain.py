"""Why a row got its flag, in words and as LightGBM's contributions."""

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..catalog.gaia import Columns
from ..catalog.schema import PAPER_COLUMNS
from ..exceptions import InputError
from .classifiers import Classifiers, paper_matrix
from .domain import shown_bad
from .error_model import SHIFT_UNIT, ErrorModel, Tier
from .features import FEATURES, encode, feature_names, smooth_terms
from .forest import Forest, load_booster

CAUSES = tuple(dict.fromkeys(cause for *_, cause in FEATURES.values()))


def explain(estimator: ErrorModel | Classifiers, columns: Columns) -> Table:
    """The table of `~gaiaspec_specutils.TeffQualityModel.explain`."""
    reasons = np.full(len(columns["teff_gspphot"]), "", object)
    prediction = estimator.predict(columns)
    if isinstance(estimator, ErrorModel):
        table = _explain_errors(estimator, columns, reasons)
    else:
        table = _explain_scores(estimator, columns, reasons)
    for threshold, passed in zip(estimator.thresholds[::-1], prediction.passed[::-1], strict=True):
        reasons[passed & prediction.in_domain] = f"within {threshold} K"
    reasons[shown_bad(columns) & ~prediction.in_domain] = (
        "hot and heavily reddened: probably a giant taken for a hot star"
    )
    gaps = {name: np.isnan(columns[name]) for name in estimator.required}
    _name_faults(reasons, np.arange(len(reasons)), "missing", gaps)
    description = "Why the row got its flag"
    table.add_column(Column(reasons.astype(str), "reason", description=description), index=0)
    return table


def _name_faults(
    reasons: np.ndarray, rows: np.ndarray, prefix: str, faults: dict[str, np.ndarray]
) -> None:
    names, broken = np.array(list(faults)), np.array(list(faults.values())).T
    for index in np.flatnonzero(broken.any(axis=1)):
        reasons[rows[index]] = f"{prefix}: {', '.join(names[broken[index]])}"


def _by_cause(forest: Forest, stars: Columns) -> np.ndarray:
    """Contributions summed by cause, of shape (causes, stars). The baseline is left out."""
    causes = np.array([FEATURES[name][2] for name in feature_names(stars)])
    membership = np.array(CAUSES)[:, None] == causes
    return membership @ forest.contributions(encode(stars))[:-1]


def _contributions(tier: Tier, stars: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Each cause's share of the correction in K, and its factor on the error."""
    shift = tier.distribution(stars).shift
    shares = SHIFT_UNIT * _by_cause(tier.shift_trees, stars)
    for coefficient, (cause, term) in zip(tier.coefficients, smooth_terms(stars), strict=True):
        shares[CAUSES.index(cause)] += coefficient * term
    shares[CAUSES.index("temperature")] += shift - shares.sum(axis=0)  # the trees' baseline
    kelvin = stars["teff_gspphot"] * np.divide(
        np.expm1(shift), shift, out=np.ones_like(shift), where=shift != 0
    )
    return shares * kelvin, np.exp(_by_cause(tier.width_trees, stars))


def _verdict(shifts: np.ndarray, widenings: np.ndarray, error: float) -> str:
    total = shifts.sum()
    if abs(total) > error:
        cause = CAUSES[np.argmax(shifts * np.sign(total))]
        return f"about {abs(total):.0f} K too {'cool' if total > 0 else 'hot'}, mainly from {cause}"
    return f"uncertain by {error:.0f} K, mainly from {CAUSES[np.argmax(widenings)]}"


def _name_second_opinions(
    reasons: np.ndarray, rows: np.ndarray, tier: Tier, stars: Columns, thresholds: list[int]
) -> None:
    """Name the student as the reason for the rows that would have passed without it."""
    if tier.student:
        distribution = tier.distribution(stars)
        passed = tier.judge(stars, distribution, thresholds).passed[-1]
        unaided = tier.judge(stars, distribution._replace(opinion=None), thresholds).passed[-1]
        overruled = unaided & ~passed
        if overruled.any():
            shares = _by_cause(
                tier.student, {name: each[overruled] for name, each in stars.items()}
            )
            reasons[rows[overruled]] = [
                f"like stars that the published model doubts, mainly from {CAUSES[cause]}"
                for cause in shares.argmin(axis=0)
            ]


def _explain_errors(model: ErrorModel, columns: Columns, reasons: np.ndarray) -> Table:
    shifts, widenings = np.full((2, len(CAUSES), len(reasons)), np.nan)
    tiers = np.full(len(reasons), "none", "U10")
    errors = model.predict(columns).error
    for name, rows, stars in model.groups(columns):
        tiers[rows] = name
        shifts[:, rows], widenings[:, rows] = _contributions(model.tiers[name], stars)
        reasons[rows] = [_verdict(shifts[:, row], widenings[:, row], errors[row]) for row in rows]
        _name_second_opinions(reasons, rows, model.tiers[name], stars, model.thresholds)
        _name_faults(reasons, rows, "outside the domain", model.domain.violations(stars))
    table = Table([Column(tiers, "inputs", description="The set of columns used for the row")])
    for cause, values in zip(CAUSES, shifts, strict=True):
        description = f"Part of the correction that comes from {cause}"
        table[f"shift_{cause}"] = _column(values, description, u.K, ".0f")
    for cause, values in zip(CAUSES, widenings, strict=True):
        table[f"widening_{cause}"] = _column(values, f"Factor on the error from {cause}")
    return table


def _explain_scores(model: Classifiers, columns: Columns, reasons: np.ndarray) -> Table:
    if model.engine != "lightgbm":
        raise InputError(f"explain needs a LightGBM model, not one from {model.engine}")
    names = (*PAPER_COLUMNS, "baseline")
    rows, matrix = paper_matrix(columns)
    shares = np.full((len(names), len(reasons)), np.nan)
    if len(rows):
        shares[:, rows] = load_booster(model.texts[-1]).predict(matrix, pred_contrib=True).T
    reasons[rows] = [f"low score, mainly from {names[i]}" for i in shares[:-1, rows].argmin(axis=0)]
    _name_faults(reasons, np.arange(len(reasons)), "outside the domain", model.violations(columns))
    return Table(
        {
            f"score_{name}": _column(values, f"Part of the raw score from {name}")
            for name, values in zip(names, shares, strict=True)
        }
    )


def _column(
    values: np.ndarray, description: str, unit: u.UnitBase | None = None, digits: str = ".2f"
) -> MaskedColumn:
    return MaskedColumn(
        values, mask=np.isnan(values), unit=unit, description=description, format=digits
    )
