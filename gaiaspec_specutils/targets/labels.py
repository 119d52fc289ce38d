"""One set of labels for each star, from its RVS spectrum, its XP spectrum and its photometry."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import Table
from scipy.special import chdtrc

from ..cannon.fit.estimates import standard_errors
from ..catalog.columns import plain_values
from ..catalog.flags import DOUBTING
from ..catalog.join import row_index
from ..catalog.results import Findings, flag_text, has_any
from ..rvs.fitter import RVSFitter
from ..rvs.functions import characterize
from ..rvs.model import CannonModel
from ..rvs.result import FitResult
from ..xp.estimator import LABELS
from ..xp.fit import fit_xp, sharpen
from ..xp.model import XPModel
from ..xp.spectra import fit_spectra
from .gather import Targets

#: The labels that both kinds of spectrum give.
SHARED = LABELS[:4]
#: Allowed, in those labels, between the two models' scales: the literature's and APOGEE's.
SCALE_DIFFERENCE = np.array([50.0, 0.08, 0.05, 0.05])
#: The chance that two spectra of one star, with honest errors, are found to disagree.
FALSE_ALARMS = 0.001
#: What makes RVS labels second best. A companion spoils XP's as much, so it is not among them.
_SPOILT = tuple(flag for flag in DOUBTING if flag not in ("binary_candidate", "prior_conflict"))


class Aligned:
    """A table of fits, with a row for each of some stars whether it was fitted or not."""

    def __init__(self, table: Table | None, ids: np.ndarray) -> None:
        self.table = Table() if table is None else table
        self.row = np.full(len(ids), -1) if table is None else row_index(table["source_id"], ids)
        self.fitted = self.row >= 0

    def __getitem__(self, name: str) -> np.ndarray:
        """A column of numbers, NaN where there is none."""
        if name not in self.table.colnames:
            return np.full(len(self.row), np.nan)
        return np.append(plain_values(self.table[name], name), np.nan)[self.row]

    def text(self, name: str, absent: str = "") -> np.ndarray:
        """A column of text."""
        if name not in self.table.colnames:
            return np.full(len(self.row), absent)
        return np.append(np.asarray(self.table[name], str), absent)[self.row]

    def has(self, *flags: str) -> np.ndarray:
        """The stars with any of these flags."""
        return has_any(self.text("flags"), *flags)


@dataclass
class Spectra:
    """The fits of the targets' spectra: each kind alone, with the photometry, and both together."""

    targets: Targets
    model: CannonModel
    xp_model: XPModel
    isochrone_prior: bool

    @cached_property
    def ids(self) -> np.ndarray:
        """Of the rows of every array here."""
        return np.asarray(self.targets.rows["source_id"])

    @cached_property
    def rvs(self) -> Aligned:
        """With the photometry, activity and binarity."""
        options = {"photometry": self.targets.rows, "isochrone_prior": self.isochrone_prior}
        batches = self.targets.rvs
        return Aligned(
            characterize(batches, model=self.model, **options) if batches else None, self.ids
        )

    @cached_property
    def xp(self) -> Aligned:
        """With the parallax."""
        batches, rows = self.targets.xp, self.targets.rows
        return Aligned(
            fit_xp(batches, model=self.xp_model, photometry=rows) if batches else None, self.ids
        )

    @cached_property
    def rvs_alone(self) -> Aligned:
        """Without photometry or the isochrone prior."""
        return Aligned(self._rvs_alone.table if self.targets.rvs else None, self.ids)

    @cached_property
    def xp_alone(self) -> Aligned:
        """Without photometry."""
        batches = self.targets.xp
        return Aligned(fit_xp(batches, model=self.xp_model) if batches else None, self.ids)

    @cached_property
    def _rvs_alone(self) -> FitResult:
        return RVSFitter(self.model, isochrone_prior=False)(self.targets.rvs)

    def usable(self) -> tuple[np.ndarray, np.ndarray]:
        """The stars with sound RVS labels, and those with sound XP labels."""
        rvs = np.isfinite(self.rvs["teff"]) & ~self.rvs.has(*_SPOILT)
        return rvs, np.isfinite(self.xp["teff"]) & ~self.xp.has("low_snr")

    def joint(self) -> tuple[Aligned, np.ndarray]:
        """The fit of both spectra and the parallax; and the stars whose two spectra disagree.

        The colour is left out, as it comes from XP; so is the isochrone prior, as XP's labels
        already lean on where real stars lie.
        """
        both = np.logical_and(*self.usable()) & np.isfinite(self.rvs_alone["teff"])
        conflict = np.zeros(len(both), bool)
        if not both.any() or not set(SHARED) <= set(self.model.label_names):
            return Aligned(None, self.ids), conflict
        ids, fits = fit_spectra(self.targets.xp, self.xp_model)
        fits, count = fits[row_index(ids, self.ids[both])], len(SHARED)
        own = [self.model.label_names.index(name) for name in SHARED]
        noise = self._rvs_alone.covariance[self.rvs_alone.row[both]][:, own][:, :, own]
        miss = (
            np.column_stack([self.rvs_alone[name][both] for name in SHARED])
            - fits.labels[:, :count]
        )
        # Where XP has no abundances, its values for them say nothing.
        width = np.where(fits.hidden[:, :count], 1.0, SCALE_DIFFERENCE)
        fits.covariance[:, :count, :count] += width[:, :, None] ** 2 * np.eye(count)
        precision = np.linalg.inv(fits.covariance[:, :count, :count] + noise)
        chi2 = np.einsum("ni,nij,nj->n", miss, precision, miss)
        conflict[both] = chdtrc(count, chi2) < FALSE_ALARMS
        gain = fits.covariance[:, :, :count] @ precision
        fits.labels += np.einsum("nij,nj->ni", gain, miss)
        fits.covariance -= gain @ fits.covariance[:, :count]

        fits, agreed = fits[~conflict[both]], np.ma.asarray(self.ids[both & ~conflict])
        if not len(agreed):
            return Aligned(None, self.ids), conflict
        findings: Findings = sharpen(fits, agreed, None, self.targets.rows)
        errors = standard_errors(fits.covariance)
        table = Table({"source_id": agreed, "flags": flag_text(findings.flags)} | findings.values)
        for i, name in enumerate(LABELS):
            table[name], table[f"{name}_error"] = fits.labels[:, i], errors[:, i]
        return Aligned(table, self.ids), conflict
