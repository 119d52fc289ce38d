"""Catalogues of stellar labels: the surveys' columns, and the cuts of Angelo et al. (2024)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from .. import io
from ..catalog.columns import error_column, float_values
from ..catalog.join import check_unique
from ..catalog.labels import STANDARD_LABELS, possible_values
from ..catalog.names import name_key
from ..catalog.results import describe
from ..exceptions import InputError
from ..teff.training.references import Report, identify, keep, low_bits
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
_MARKS = {"sobject_id", "flag_sp", "apogee_id", "aspcapflag"}
_EPOCH = 2000.0


@dataclass(frozen=True)
class Survey:
    """A survey's columns, in lower case.

    Attributes
    ----------
    flags
        The columns that must be zero, each with the bit that counts, or None for all.
    """

    title: str
    id_column: str = ""
    labels: tuple[str, ...] = ()
    snr: str = ""
    flags: dict[str, int | None] = field(default_factory=dict)


SURVEYS = {
    "galah-dr3": Survey(
        "GALAH DR3", "dr3_source_id", STANDARD_LABELS, "snr_c3_iraf", {"flag_sp": None}
    ),
    "galah-dr4": Survey(
        "GALAH DR4",
        "gaiadr3_source_id",
        ("teff", "logg", "fe_h", "mg_fe", "vsini"),
        "snr_px_ccd3",
        {"flag_sp": None},
    ),
    "apogee-dr17": Survey(
        "APOGEE DR17",
        "gaiaedr3_source_id",
        ("teff", "logg", "fe_h", "alpha_m", "vsini"),
        "snr",
        {"aspcapflag": 23},
    ),
    "table": Survey("plain"),
}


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
    binaries: Any = None


NO_CUTS = Cuts(0.0, None, False)


def load_catalogue(
    catalogue: Any,
    *,
    survey: str | None = None,
    label_names: Sequence[str] | None = None,
    cuts: Cuts | None = None,
    complete: bool = True,
    report: Report = lambda line: None,
) -> Table:
    """A catalogue's stars that pass the cuts on its own columns.

    Parameters
    ----------
    catalogue : path-like or `~astropy.table.Table`
        With Gaia DR3 ids. One with only positions is matched through the archive.
    survey : {"galah-dr3", "galah-dr4", "apogee-dr17", "table"}, optional
        By default it is told from the columns.
    label_names : sequence of str, optional
        By default the survey's five, or the columns named as labels are.
    cuts : `Cuts`, optional
    complete : bool
        Whether the catalogue, and each star, must have every label, or only one.
    report : callable
        Given a line of text for each cut, with the number of rows that it removes.

    Returns
    -------
    `~astropy.table.Table`
        ``source_id``, each label and its ``_error``, and those of Gaia's columns that the
        catalogue has, with NaN in gaps. ``meta["labels"]`` names the labels.
    """
    is_table = isinstance(catalogue, Table)
    name = "the catalogue" if is_table else Path(catalogue).name
    table = catalogue if is_table else io.read_table(catalogue)
    try:
        own = {column.strip().lower(): column for column in table.colnames}
        preset = _preset(survey, own)
        report(f"{name}: {len(table)} rows, read as a {preset.title} table")
        columns = _label_columns(table, preset, label_names, complete)
        stars = _extract(table, own, preset, columns, cuts or Cuts())
        stars = _cut(stars, preset, cuts or Cuts(), complete, report)
        stars["source_id"] = identify(table[stars["row"]], own, _EPOCH)
        stars = _one_row_each(stars, preset, cuts or Cuts(), report)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    wanted = {"source_id", *GAIA_CUT_COLUMNS, *GAIA_LABEL_COLUMNS}
    wanted |= {label + suffix for label in columns for suffix in ("", "_error")}
    return stars[[column for column in stars.colnames if column in wanted]]


def _preset(survey: str | None, own: dict[str, str]) -> Survey:
    if survey is None:
        known = (each for each in SURVEYS.values() if each.id_column and each.id_column in own)
        return next(known, SURVEYS["table"]) if _MARKS & own.keys() else SURVEYS["table"]
    if survey not in SURVEYS:
        raise InputError(f"survey must be one of {', '.join(SURVEYS)}, not {survey!r}")
    return SURVEYS[survey]


def _label_columns(
    table: Table, preset: Survey, names: Sequence[str] | None, complete: bool
) -> dict[str, str | None]:
    """Each label's column, or None. "[Fe/H]" and "FE_H" are both ``fe_h``."""
    standard = {name_key(name): name for name in STANDARD_LABELS}
    by_key = {name_key(column): column for column in reversed(table.colnames)}
    columns = {}
    for name in choose_labels(table, names or preset.labels or None):
        plain = re.sub(r"[\[\]]", "", name.strip().lower()).replace("/", "_")
        exact = name if name in table.colnames else by_key.get(name_key(name))
        columns[standard.get(name_key(name), plain) if complete else name] = exact
    present = {label: column for label, column in columns.items() if column}
    return columns if complete or not present else dict(present)


def _extract(
    table: Table, own: dict[str, str], preset: Survey, columns: dict[str, str | None], cuts: Cuts
) -> Table:
    """The columns that matter, as floats under this module's names."""
    abundances = [label for label in columns if label.endswith(("_fe", "_h"))]
    flags = dict(preset.flags)
    if "flag_sp" in flags:  # GALAH also flags each abundance.
        flags |= {f"flag_{label}": None for label in abundances}
    needed = [preset.id_column, *flags, preset.snr * (cuts.min_snr > 0)]
    missing = [label for label, column in columns.items() if column is None]
    if missing := missing + [column for column in needed if column and column not in own]:
        raise InputError(
            f"as a {preset.title} table, it lacks the columns {', '.join(missing)}"
            + ". To do without, name other labels, or set the survey to 'table'" * bool(preset.snr)
        )

    def values(name: str, column: str, label: str = "") -> np.ndarray:
        unit = describe(label).unit if label in ("teff", "vbroad", "vsini") else None
        return possible_values(name, float_values(table, column, unit))

    stars = Table({"row": np.arange(len(table)), "source_id": np.zeros(len(table), np.int64)})
    for label, column in columns.items():
        stars[label] = values(label, str(column), label)
        if error := error_column(table, str(column)):
            stars[f"{label}_error"] = values(f"{label}_error", error, label)
    for name, bit in flags.items():
        bits = low_bits(table, own[name])
        stars[name] = bits if bit is None else np.floor(bits / 2**bit) % 2
    for name in (preset.snr, "logg", "ruwe_dr2", *GAIA_CUT_COLUMNS, *GAIA_LABEL_COLUMNS):
        if name in own and name not in stars.colnames:
            stars[name] = values(name, own[name])
    stars.meta.update(labels=list(columns), flags=flags, survey=preset.title)
    return stars


def _cut(stars: Table, preset: Survey, cuts: Cuts, complete: bool, report: Report) -> Table:
    labels = stars.meta["labels"]
    errors = [name for label in labels if (name := f"{label}_error") in stars.colnames]
    usual = {e: np.nanmedian(stars[e].data) for e in errors if np.isfinite(stars[e]).any()}
    if preset.snr and cuts.min_snr > 0:
        wanted = stars[preset.snr].data >= cuts.min_snr
        stars = keep(stars, wanted, f"{preset.snr} >= {cuts.min_snr:g}", report)
    for name, bit in stars.meta.pop("flags").items():
        wording = f"{name} = 0" if bit is None else f"{name} without bit {bit}"
        stars = keep(stars, stars[name].data == 0, wording, report)
    for label in labels if complete else ():
        stars = keep(
            stars, np.isfinite(stars[label].data), f"{label} is not NaN or a placeholder", report
        )
    for name, median in usual.items() if cuts.clean else ():
        limit = MAX_ERROR_RATIO * median
        stars = keep(stars, ~(stars[name].data > limit), f"{name} <= {limit:.3g}", report)
    if cuts.min_logg is not None and "logg" in stars.colnames:
        stars = keep(stars, stars["logg"].data > cuts.min_logg, f"logg > {cuts.min_logg:g}", report)
    if cuts.clean and "ruwe_dr2" in stars.colnames:
        wanted = ~(stars["ruwe_dr2"].data >= MAX_RUWE)
        stars = keep(stars, wanted, f"ruwe_dr2 < {MAX_RUWE}", report)
    check_left(stars)
    return stars


def _one_row_each(stars: Table, preset: Survey, cuts: Cuts, report: Report) -> Table:
    """Identified stars that are not known binaries. Of a survey's repeats, the best is kept."""
    stars = keep(stars, stars["source_id"].data > 0, "a Gaia DR3 id", report)
    if preset.snr:
        snr = stars[preset.snr].data if preset.snr in stars.colnames else np.zeros(len(stars))
        order = np.argsort(-snr, kind="stable")
        best = order[np.unique(stars["source_id"].data[order], return_index=True)[1]]
        stars = keep(stars, np.isin(np.arange(len(stars)), best), "one row a star", report)
    check_unique(stars["source_id"].data, "rows")
    if cuts.binaries is not None:
        known = np.isin(stars["source_id"].data, _ids(cuts.binaries).compressed())
        stars = keep(stars, ~known, "not a known binary", report)
    check_left(stars)
    return stars


def _ids(stars: Any) -> np.ma.MaskedArray:
    if isinstance(stars, str | Path):
        return io.read_ids(stars)
    return io.table_source_ids(stars) if isinstance(stars, Table) else io.as_source_ids(stars)


def check_left(stars: Table) -> None:
    """Refuse to go on with no stars."""
    if not len(stars):
        raise InputError("too few stars: none passes the cuts, whose counts show which to loosen")
