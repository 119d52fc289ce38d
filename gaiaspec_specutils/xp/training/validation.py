"""A model's scores on stars of sky cells that it never saw."""

from typing import Any

import numpy as np
from astropy.table import Table
from scipy.stats import median_abs_deviation

from ...cannon.fit.estimates import standard_errors
from ...exceptions import InputError
from ...io import to_batches
from ...io.batch import stack_batches
from ..estimator import LABELS
from ..model import Spectra, XPModel
from ..sampling import good_pixels, per_wavelength
from ..spectra import Fits, fit_spectra
from .stars import References, references, sky_cells

_MIN_CLASS = 5
#: A_K above which a giant counts as reddened, and the A_G that stands in for it.
_REDDENED_K, _REDDENED_G = 0.25, 1.6
#: Stars below the first temperature are scored. None above the second should pass as a cool one.
_COOL, _SURELY_HOT = 7000.0, 9000.0


def validate_model(model: XPModel, spectra: Spectra, labels: Any) -> Table:
    """See `XPModel.validate`."""
    batch = stack_batches([per_wavelength(part) for part in to_batches(spectra)])
    known = references(batch, labels, model.parts.instrument)[0]
    rows = unseen(model, batch.source_id) & np.isfinite(known.labels[:, 0])
    rows &= good_pixels(batch).any(axis=1)  # the archive had none for the others
    if rows.sum() < _MIN_CLASS:
        raise InputError(
            f"only {rows.sum()} labelled stars lie outside the sky cells that the model learned "
            "from, which is too few to score it"
        )
    table = scores(fit_spectra(batch[rows], model)[1], known[rows])
    table.meta |= {"model": model.name, "stars": int(rows.sum())}
    return table


def unseen(model: XPModel, ids: np.ma.MaskedArray) -> np.ndarray:
    """The stars outside the sky cells of the model's training and calibration."""
    provenance = model.provenance
    if provenance["sky_level"] is None or ids.count() < len(ids):
        raise InputError(
            "without real source ids, both here and in training, there is no telling which stars "
            "the model has seen"
        )
    return ~np.isin(sky_cells(ids, provenance["sky_level"]), provenance["sky_cells"])


def classes(known: References) -> dict[str, np.ndarray]:
    """The classes of cool stars with sound labels, by their reference values."""
    teff, logg, fe_h, _, extinction = known.labels.T
    cool, dwarf = (teff < _COOL) & ~known.weak, logg > 3.5
    has_k = np.isfinite(known.a_k).any()
    reddened = known.a_k > _REDDENED_K if has_k else extinction > _REDDENED_G
    return {
        "all": cool,
        "dwarfs": cool & dwarf,
        "giants": cool & ~dwarf,
        "reddened giants": cool & ~dwarf & reddened,
        "metal-poor": cool & (fe_h < -1),
        "M dwarfs": cool & dwarf & (teff < 4000),
    }


def scores(fits: Fits, known: References) -> Table:
    """The table of `XPModel.validate`. Its last row, if any, is of hot stars that were labelled."""
    misses = np.where(fits.hidden, np.nan, fits.labels) - known.labels
    errors, rows = standard_errors(fits.covariance), []
    for name, members in classes(known).items():
        for i, label in enumerate(LABELS):
            count = np.sum(members & np.isfinite(known.labels[:, i]))
            scored = members & np.isfinite(misses[:, i])
            if count >= _MIN_CLASS:
                summary = _summary(misses[scored, i], errors[scored, i])
                rows.append((name, label, count, scored.sum() / count, *summary))
    hot = known.labels[:, 0] > _SURELY_HOT
    if hot.any():
        rows.append(("above 9000 K", "teff", hot.sum(), np.mean(~fits.masked[hot]), *[np.nan] * 4))
    names = ("class", "label", "stars", "labelled", "offset", "scatter", "error", "coverage")
    table = Table(rows=rows or None, names=names)
    for name in names[3:]:
        table[name].format = ".3g"
    return table


def _summary(miss: np.ndarray, error: np.ndarray) -> tuple[float, ...]:
    if not miss.size:
        return (np.nan,) * 4
    scatter = median_abs_deviation(miss, scale="normal")
    return np.median(miss), scatter, np.median(error), np.mean(np.abs(miss) < error)
