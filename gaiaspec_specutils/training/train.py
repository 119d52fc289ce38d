"""The one way to train a spectral model: regress, remove binaries, and calibrate every flag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..cannon.fit.coverage import spread_rows
from ..catalog.results import Findings
from ..rvs.model import CannonModel
from .regression import Training
from .thresholds import measure, thresholds_from
from .training_set import TrainingSet

#: Angelo et al. (2024) remove training stars that a pair fits better by this much chi-square.
PAPER_DELTA_CHI2 = 100.0
MAX_ROUNDS = 10
#: A round that removes less than this share of the stars is the last, as chance alone removes some.
FALSE_ALARMS = 0.01
#: If binaries are not looked for, the thresholds of the verdicts are set on this many stars.
DIAGNOSTIC_STARS = 3000
_STARS_AT_ONCE = 400


def train_model(
    spectra: Any,
    labels: Any,
    degree: int = 2,
    *,
    label_names: Sequence[str] | None = None,
    method: str = "default",
    scatter_spectra: Any = None,
    resolving_power: float | None = None,
    remove_binaries: bool = True,
    name: str = "Trained Cannon model",
) -> CannonModel:
    """Train a Cannon model, and calibrate its errors and flags on leave-one-out fits.

    Stars that the model takes for binaries, or cannot fit, are removed and it is trained again,
    until under 1% are. Nothing is random: the same input gives the same model, here and through
    ``gaiaspec train cannon``.

    Parameters
    ----------
    spectra : `~specutils.Spectrum` or list of them
        At rest, on one grid of vacuum wavelengths, with uncertainties.
    labels : table, mapping or array
        Matched to the spectra by source id if both have ids, which may be a DataFrame's index,
        and otherwise by position. Columns ``<label>_error`` or ``e_<label>`` keep the catalogue's
        errors out of the error floors. Gaps, and placeholders such as -9.99, are refused.
    degree : int
        Of the polynomial.
    label_names : sequence of str, optional
        By default, the columns named as stellar labels are: ``teff``, ``logg``, ``vbroad``,
        ``vsini``, ``vmic``, ``age``, ``mass``, and abundances such as ``fe_h`` or ``mg_fe``.
    method : {"default", "paper"}
        "paper" is that of Angelo et al. (2024). It trusts the normalisation and the rest frame,
        and treats pixels as independent.
    scatter_spectra : `~specutils.Spectrum`, optional
        Other stars, of very high signal-to-noise ratio, that give the scatter in each pixel.
    resolving_power : float, optional
        Of the spectra, if they are not from RVS.
    remove_binaries : bool
        False keeps every star. ``provenance["removed_by_fit"]`` counts those that were removed.
    name : str
        Recorded in the model, and in the tables made with it.

    Returns
    -------
    `~gaiaspec_specutils.CannonModel`

    References
    ----------
    Angelo et al. (2024), *A Data-driven Spectral Model of Main Sequence Stars in Gaia DR3*.
    """
    stars = TrainingSet.of(spectra, labels, label_names)
    options = method, scatter_spectra, resolving_power, remove_binaries, name
    return train_cleanly(stars, degree, *options).model


@dataclass(frozen=True)
class Trained:
    """A model, the regression behind it, and the rows that each named cut removed."""

    model: CannonModel
    training: Training
    removed: dict[str, np.ndarray]


def train_cleanly(
    stars: TrainingSet,
    degree: int,
    method: str,
    scatter_spectra: Any,
    resolving_power: float | None,
    remove_binaries: bool,
    name: str,
) -> Trained:
    """`train_model` for a checked training set. A removed star keeps its row, without labels."""
    removed, finished = {}, not remove_binaries
    for done in range(MAX_ROUNDS + 1):
        training = Training(stars, degree, method)
        model = training.model(scatter_spectra, resolving_power, name)
        if finished or done == MAX_ROUNDS:
            rows, measured = training.rows[spread_rows(len(training.rows), DIAGNOSTIC_STARS)], None
            break
        rows = training.rows
        measured = _measured(model, stars, rows)
        binary, failed = (rows[chosen] for chosen in _suspects(measured, method))
        removed[f"round {done + 1}, not a spectral binary"] = binary
        if len(failed):  # double-lined pairs are among them
            removed[f"round {done + 1}, fitted by the model"] = failed
        elif not len(binary):
            break
        values = np.full_like(stars.values, np.nan)
        kept = np.setdiff1d(training.rows, np.union1d(binary, failed))
        values[kept] = stars.values[kept]
        stars = replace(stars, values=values)
        finished = len(kept) > (1 - FALSE_ALARMS) * len(rows)

    thresholds = dict(model.thresholds)
    if method != "paper":
        thresholds |= thresholds_from(model, measured or _measured(model, stars, rows), real=True)
    provenance = dict(model.provenance) | {"removed_by_fit": sum(map(len, removed.values()))}
    model = CannonModel(replace(model.core, thresholds=thresholds, provenance=provenance))
    return Trained(model, training, removed)


def _measured(model: CannonModel, stars: TrainingSet, rows: np.ndarray) -> Findings:
    parts = np.array_split(rows, -(-len(rows) // _STARS_AT_ONCE))
    return measure(model, (stars.batch[part] for part in parts))


def _suspects(measured: Findings, method: str) -> tuple[np.ndarray, np.ndarray]:
    """The stars that a pair fits better, and the others that the model does not fit."""
    paper = measured.values["delta_chi2"] >= PAPER_DELTA_CHI2
    binary = paper if method == "paper" else measured.values["binary_score"] > 1
    return binary, measured.flags["failed"] & ~binary
