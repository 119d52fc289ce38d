"""A catalogue's labels for training a Cannon, with the cuts of Angelo et al. (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from .. import io
from ..archive.catalogues import Catalogue, CatalogueLike, Report, keep, no_report, open_catalogue
from ..catalog.columns import error_column, float_values
from ..catalog.ids import as_source_ids, table_source_ids
from ..catalog.labels import possible_values
from ..exceptions import InputError
from .training_set import choose_labels

MAX_RUWE = 1.4
#: A label's error may be this many times the median of the whole catalogue.
MAX_ERROR_RATIO = 2.0
#: Gaia's columns that are carried along if the catalogue has them: for cuts, and for comparison.
GAIA_CUT_COLUMNS = ("ruwe", "non_single_star", "rvs_spec_sig_to_noise")
GAIA_LABELS = {
    "GSP-Phot": {"teff": "teff_gspphot", "logg": "logg_gspphot", "fe_h": "mh_gspphot"},
    "GSP-Spec": {
        "teff": "teff_gspspec",
        "logg": "logg_gspspec",
        "fe_h": "mh_gspspec",
        "alpha_fe": "alphafe_gspspec",
    },
}
GAIA_LABEL_COLUMNS = tuple(name for each in GAIA_LABELS.values() for name in each.values())


@dataclass(frozen=True)
class Cuts:
    """Which stars to keep. The defaults are those of Angelo et al. (2024), section 3.

    A survey's own quality flags always apply.

    Attributes
    ----------
    min_snr
        Of the survey's spectrum, and of the RVS one.
    min_logg
        None keeps giants.
    clean
        Also ask for small label errors, and for a single star by Gaia's RUWE and
        ``non_single_star``.
    binaries
        Known binaries to leave out: ids, a table or a file of them.
    """

    min_snr: float = 100.0
    min_logg: float | None = 4.0
    clean: bool = True
    binaries: ArrayLike | Table | Path | None = None


NO_CUTS = Cuts(0.0, None, False)


def load_catalogue(
    catalogue: CatalogueLike,
    *,
    survey: str | None = None,
    label_names: Sequence[str] | None = None,
    cuts: Cuts | None = None,
    complete: bool = True,
    report: Report = no_report,
) -> Table:
    """A catalogue's stars that pass the cuts on its own columns.

    Parameters
    ----------
    catalogue, survey, report
        See `~gaiaspec_specutils.archive.catalogues.open_catalogue`. A catalogue with positions
        and no Gaia DR3 ids is matched through the archive.
    label_names : sequence of str, optional
        By default the survey's five, or the columns named as labels are.
    cuts : `Cuts`, optional
    complete : bool
        Whether the catalogue, and each star, must have every label, or only one.

    Returns
    -------
    `~astropy.table.Table`
        ``source_id``, each label and its ``_error``, and those of Gaia's columns that the
        catalogue has, with NaN in gaps. ``meta["labels"]`` names the labels.
    """
    cuts = cuts or Cuts()
    with open_catalogue(catalogue, survey, report) as source:
        columns = _label_columns(source, label_names, cuts, complete)
        wanted = ("logg", "ruwe_dr2", *GAIA_CUT_COLUMNS, *GAIA_LABEL_COLUMNS)
        others = {n: own for n in wanted if n not in columns and (own := source.column(n))}
        table = source.read([*columns.values(), *others.values()], columns)
        limits = _error_limits(source, table, columns) if cuts.clean else {}
        table = source.cut(table, columns, cuts.min_snr)
        stars = source.labels(table, columns)
        for name, own in others.items():
            stars[name] = possible_values(name, float_values(table, own))
        stars["row"] = np.arange(len(stars))
        stars = _cut(stars, list(columns) if complete else [], limits, cuts, report)
        stars = source.one_row_each(stars, table[stars["row"]])
        if cuts.binaries is not None:
            known = np.isin(stars["source_id"].data, _ids(cuts.binaries).compressed())
            stars = keep(stars, ~known, "not a known binary", report)
        check_left(stars)
    stars.remove_columns(["row", *(others.keys() & {"logg", "ruwe_dr2"})])
    stars.meta.update(labels=list(columns), survey=source.survey.title)
    return stars


def _label_columns(
    source: Catalogue, names: Sequence[str] | None, cuts: Cuts, complete: bool
) -> dict[str, str]:
    """Each label's column. Those that are absent are refused, unless any one of them will do."""
    survey = source.survey
    labels = choose_labels(source.head, names or survey.labels or None)
    present = {label: own for label in labels if (own := source.label_column(label))}
    if present and (not complete or (source.is_copy and not names)):
        if complete and (absent := [label for label in labels if label not in present]):
            source.report(f"{source.name}: without {', '.join(absent)}, which it lacks")
        labels = tuple(present)
    # APOGEE blanks the abundances that it flags, so its extracts can do without those flags.
    flags = [] if survey.bad_bit else survey.abundance_flags(labels)
    source.require(labels, [survey.flag, *flags, survey.snr * (cuts.min_snr > 0)])
    return present


def _error_limits(source: Catalogue, table: Table, columns: dict[str, str]) -> dict[str, float]:
    """The largest error allowed in each label, from the whole catalogue."""
    whole = source.labels(table, columns)
    names = [f"{label}_error" for label, own in columns.items() if error_column(table, own)]
    known = [name for name in names if np.isfinite(whole[name]).any()]
    return {name: MAX_ERROR_RATIO * np.nanmedian(whole[name].data) for name in known}


def _cut(
    stars: Table, needed: list[str], error_limits: dict[str, float], cuts: Cuts, report: Report
) -> Table:
    for label in needed:
        known = np.isfinite(stars[label].data)
        stars = keep(stars, known, f"{label} is not NaN or a placeholder", report)
    for name, limit in error_limits.items():
        stars = keep(stars, ~(stars[name].data > limit), f"{name} <= {limit:.3g}", report)
    if cuts.min_logg is not None and "logg" in stars.colnames:
        stars = keep(stars, stars["logg"].data > cuts.min_logg, f"logg > {cuts.min_logg:g}", report)
    if cuts.clean and "ruwe_dr2" in stars.colnames:
        wanted = ~(stars["ruwe_dr2"].data >= MAX_RUWE)
        stars = keep(stars, wanted, f"ruwe_dr2 < {MAX_RUWE}", report)
    check_left(stars)
    return stars


def _ids(stars: ArrayLike | Table | Path) -> np.ma.MaskedArray:
    if isinstance(stars, str | Path):
        return io.read_ids(stars)
    return table_source_ids(stars) if isinstance(stars, Table) else as_source_ids(stars)


def check_left(stars: Table) -> None:
    """Refuse to go on with no stars."""
    if not len(stars):
        raise InputError("too few stars: none passes the cuts, whose counts show which to loosen")
