"""Fitted labels against reference labels: bias, scatter and the honesty of the error bars."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table

from ..catalog.columns import label_column, plain_values
from ..catalog.ids import table_source_ids
from ..catalog.join import match_rows
from ..catalog.labels import label_of, possible_values
from ..catalog.names import column_names
from ..catalog.results import describe
from ..exceptions import InputError
from .surveys import GAIA_LABELS
from .training_set import label_errors

#: The edges of the bins in signal-to-noise ratio.
SNR_EDGES = (0, 25, 50, 100, 200, np.inf)
_COLUMNS = {
    "source": "Whose labels are scored",
    "label": "The label",
    "unit": "Of the bias, the scatters and the range",
    "snr": "The range of RVS signal-to-noise ratio",
    "stars": "Stars with both a value and a reference",
    "unlabelled": "Stars with a reference but no value",
    "bias": "Mean of the value minus the reference",
    "rms": "Root mean square of that difference",
    "robust": "Its standard deviation, from the median absolute deviation",
    "coverage": "Share within one error, with the reference's added; 0.68 if errors are honest",
    "lowest": "The lowest reference value",
    "highest": "The highest reference value",
}


def compare_labels(fits: Table, reference: Any, label_names: Sequence[str] | None = None) -> Table:
    """Fitted and reference labels side by side, for `score_labels` and the plots.

    Parameters
    ----------
    fits : `~astropy.table.QTable`
        From `~gaiaspec_specutils.fit_labels` or `~gaiaspec_specutils.cross_validate`.
    reference : table or mapping
        Matched by source id if both have ids, and otherwise by position. Its errors, and its
        GSP-Phot and GSP-Spec columns under the archive's names, are used if it has them.
    label_names : sequence of str, optional
        By default, every fitted label that the reference has.

    Returns
    -------
    `~astropy.table.Table`
        For each star in both: ``source_id``, ``snr`` and, for each label, ``<label>``,
        ``<label>_error``, ``<label>_reference`` and ``<label>_reference_error``. Gaps are NaN.
    """
    present = column_names(reference)
    fitted = [n for n in fits.colnames if {f"{n}_error", f"{n}_error_stat"} <= set(fits.colnames)]
    own = {name: column for name in fitted if (column := label_column(reference, name))}
    names = [label_of(name).name for name in label_names or own]
    if not names or not set(names) <= own.keys():
        raise InputError(
            f"the labels to compare must be in both the fits ({', '.join(fitted)}) and the "
            f"reference ({', '.join(map(str, present[:12]))})"
        )
    count = len(reference[own[names[0]]])
    row = match_rows(table_source_ids(fits), reference, count)
    fits, row = fits[row >= 0], row[row >= 0]
    stars = Table({"source_id": fits["source_id"], "snr": plain_values(fits["snr"], "snr")})
    sources: dict[str, dict[str, str]] = {"Cannon": {name: name for name in names}}
    for name, errors in zip(names, label_errors(reference, names, count).T, strict=True):
        for column in (name, f"{name}_error"):
            stars[column] = plain_values(fits[column], column)
        known = plain_values(reference[own[name]], name)
        stars[f"{name}_reference"] = possible_values(name, known)[row]
        stars[f"{name}_reference_error"] = errors[row]
        for source, columns in GAIA_LABELS.items():
            gaia = columns.get(name, "")
            values = plain_values(reference[gaia], name)[row] if gaia in present else np.nan
            if np.isfinite(values).any():
                stars[gaia] = values
                sources.setdefault(source, {})[name] = gaia
    stars.meta.update(sources=sources, model=fits.meta.get("model", ""))
    return stars


def score_labels(stars: Table) -> Table:
    """Score a table from `compare_labels`, overall and by signal-to-noise ratio.

    GSP-Phot and GSP-Spec are scored on the stars that the Cannon labelled.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `compare_labels`.

    Returns
    -------
    `~astropy.table.Table`
        The bias, scatter and coverage of the errors, for each source, label and range of S/N.
    """
    rows = [
        (source, name, str(describe(name).unit or ""), snr, *_scores(stars[chosen], name, column))
        for name in stars.meta["sources"]["Cannon"]
        for source, columns in stars.meta["sources"].items()
        if (column := columns.get(name))
        for snr, chosen in _snr_bins(stars["snr"].data)
    ]
    scores = Table(rows=rows, names=list(_COLUMNS), descriptions=list(_COLUMNS.values()))
    for name in scores.colnames[6:]:
        scores[name].format = ".2f" if name == "coverage" else ".4g"
        scores[name] = Table.MaskedColumn(scores[name], mask=np.isnan(scores[name]))
    scores.meta["model"] = stars.meta["model"]
    return scores


def _snr_bins(snr: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    yield "all", np.ones(len(snr), bool)
    for low, high in pairwise(SNR_EDGES):
        if (inside := (snr >= low) & (snr < high)).any():
            yield f"{low} to {high}" if high < np.inf else f"over {low}", inside


def _scores(stars: Table, name: str, column: str) -> tuple[float, ...]:
    stars = stars[np.isfinite(stars[f"{name}_reference"])]
    if column != name:
        stars = stars[np.isfinite(stars[name])]
    count, stars = len(stars), stars[np.isfinite(stars[column])]
    if not len(stars):
        return (0, count, *[np.nan] * 6)
    reference = stars[f"{name}_reference"].data
    miss = stars[column].data - reference
    error = np.hypot(stars[f"{name}_error"].data, stars[f"{name}_reference_error"].data)
    coverage = np.mean(abs(miss) <= error) if column == name else np.nan
    scatter = np.sqrt(np.mean(miss**2)), mad_std(miss)
    return (
        len(miss),
        count - len(miss),
        miss.mean(),
        *scatter,
        coverage,
        min(reference),
        max(reference),
    )
