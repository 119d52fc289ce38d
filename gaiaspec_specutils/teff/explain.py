"""Why a row got its flag, in words and as LightGBM's contributions."""

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..catalog.gaia import Columns
from .features import FEATURES, shown_bad
from .forest import TextForest, encode
from .prediction import Estimator, Prediction

#: The causes that the trees' features stand for.
CAUSES = tuple(dict.fromkeys(cause for *_, cause in FEATURES.values()))


def by_cause(forest: TextForest, stars: Columns) -> np.ndarray:
    """Contributions summed by cause, of shape (causes, stars). The baseline is left out."""
    causes = np.array([cause for name, (*_, cause) in FEATURES.items() if name in stars])
    membership = np.array(CAUSES)[:, None] == causes
    return membership @ forest.contributions(encode(stars, FEATURES))[:-1]


class Explanation:
    """Each cause's part in the corrections and the errors, gathered a group of rows at a time."""

    def __init__(self, prediction: Prediction, causes: tuple[str, ...] = CAUSES) -> None:
        count = len(prediction.error)
        self.prediction, self.causes = prediction, causes
        self.shifts = np.full((len(causes), count), np.nan)
        self.widenings = np.full((len(CAUSES), count), np.nan)
        self.tiers, self.reasons = np.full(count, "none", "U10"), np.full(count, "", object)

    def add(
        self, rows: np.ndarray, tier: str, stars: Columns, shares: np.ndarray, factors: np.ndarray
    ) -> None:
        """Take the causes' shares of the shift in ln Teff, and their factors on the error."""
        shift = shares.sum(axis=0)
        growth = np.divide(np.expm1(shift), shift, out=np.ones_like(shift), where=shift != 0)
        kelvins = shares * stars["teff_gspphot"] * growth
        self.tiers[rows], self.shifts[:, rows], self.widenings[:, rows] = tier, kelvins, factors
        totals = kelvins.sum(axis=0)
        moved, widened = (kelvins * np.sign(totals)).argmax(axis=0), factors.argmax(axis=0)
        self.reasons[rows] = [
            f"about {abs(total):.0f} K too {'cool' if total > 0 else 'hot'}, "
            f"mainly from {self.causes[mover]}"
            if abs(total) > error
            else f"uncertain by {error:.0f} K, mainly from {CAUSES[widener]}"
            for total, error, mover, widener in zip(
                totals.tolist(), self.prediction.error[rows].tolist(), moved, widened, strict=True
            )
        ]

    def table(self) -> Table:
        """The columns ``inputs``, ``shift_<cause>`` and ``widening_<cause>``."""
        description = "The set of columns used for the row"
        table = Table([Column(self.tiers, "inputs", description=description)])
        for cause, values in zip(self.causes, self.shifts, strict=True):
            description = f"Part of the correction that comes from {cause}"
            table[f"shift_{cause}"] = number_column(values, description, u.K)
        for cause, values in zip(CAUSES, self.widenings, strict=True):
            table[f"widening_{cause}"] = number_column(values, f"Factor on the error from {cause}")
        return table


def with_reasons(
    table: Table, reasons: np.ndarray, model: Estimator, prediction: Prediction, columns: Columns
) -> Table:
    """Put ``reason`` first in the table. A pass, a known failure or a gap overrides ``reasons``."""
    for threshold, passed in zip(model.thresholds[::-1], prediction.passed[::-1], strict=True):
        reasons[passed & prediction.in_domain] = f"within {threshold} K"
    unsupported = ~prediction.in_domain | ((prediction.basis > 0) & ~prediction.passed[-1])
    reasons[shown_bad(columns) & unsupported] = (
        "hot and heavily reddened: probably a giant taken for a hot star"
    )
    gaps = {name: np.isnan(columns[name]) for name in model.required}
    name_faults(reasons, np.arange(len(reasons)), "missing", gaps)
    description = "Why the row got its flag"
    table.add_column(Column(reasons.astype(str), "reason", description=description), index=0)
    return table


def name_faults(
    reasons: np.ndarray, rows: np.ndarray, prefix: str, faults: dict[str, np.ndarray]
) -> None:
    """Give each of these rows that has a fault the list of them as its reason."""
    names, broken = np.array(list(faults)), np.array(list(faults.values())).T
    for index in np.flatnonzero(broken.any(axis=1)):
        reasons[rows[index]] = f"{prefix}: {', '.join(names[broken[index]])}"


def number_column(
    values: np.ndarray, description: str, unit: u.UnitBase | None = None
) -> MaskedColumn:
    """A column masked where it is NaN. Temperatures print as whole kelvins."""
    digits = ".0f" if unit else ".2f"
    return MaskedColumn(
        values, mask=np.isnan(values), unit=unit, description=description, format=digits
    )
