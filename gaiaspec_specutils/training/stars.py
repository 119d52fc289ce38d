"""A catalogue's stars with their RVS spectra, from the archive or from files."""

import warnings
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from astropy.table import Table

from .. import io
from ..archive import fetch_rvs, fetch_sources
from ..archive.catalogues import CatalogueLike, Report, keep, no_report
from ..cannon.fit.binning import Binning
from ..cannon.settings import FitSettings
from ..catalog.columns import float_values
from ..catalog.join import match_rows
from ..exceptions import InputError, MissingDataWarning
from .surveys import (
    GAIA_CUT_COLUMNS,
    GAIA_LABEL_COLUMNS,
    MAX_RUWE,
    Cuts,
    check_left,
    load_catalogue,
)

_STARS_AT_ONCE = 1000


@dataclass(frozen=True)
class Stars:
    """Reference labels and spectra, row for row.

    Attributes
    ----------
    table
        As `~gaiaspec_specutils.training.surveys.load_catalogue` gives it.
    spectra
        Accepted wherever a ``Spectrum`` is.
    """

    table: Table
    spectra: io.SpectrumBatch

    @property
    def label_names(self) -> list[str]:
        """The columns of the table that are labels."""
        return self.table.meta["labels"]

    def keep(self, wanted: np.ndarray, what: str, report: Report) -> "Stars":
        """The stars that pass one more cut, which is reported."""
        table = keep(self.table, wanted, what, report)
        return self if wanted.all() else Stars(table, self.spectra[wanted])


def load_stars(
    catalogue: CatalogueLike,
    spectra: Any = None,
    *,
    cuts: Cuts | None = None,
    report: Report = no_report,
    **options: Any,
) -> Stars:
    """The stars of a catalogue that have an RVS spectrum and pass the cuts.

    Parameters
    ----------
    catalogue : table, path-like or str
        Of labels; or "galah-dr3" or "apogee-dr17", which are fetched from VizieR.
    spectra : path-like, list of them, or `~specutils.Spectrum`, optional
        Files, folders or spectra with source ids. Then nothing is downloaded, and the cuts on
        Gaia's columns apply only if the catalogue has them. By default both come from the archive.
    cuts : `Cuts`, optional
    report : callable, optional
        Given a line of text for each cut.
    **options
        ``survey``, if the columns do not tell it; ``label_names``; and ``complete=False``, to keep
        stars that lack some labels.

    Returns
    -------
    Stars
        With a ``table`` and ``spectra``, row for row.
    """
    cuts = cuts or Cuts()
    table = load_catalogue(catalogue, cuts=cuts, report=report, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MissingDataWarning)  # The cuts count those stars.
        if spectra is None:
            table = _with_gaia_columns(table, report)
        table = _cut_on_gaia(table, cuts, report)
        check_left(table)
        batch = _fetched(table) if spectra is None else _given(spectra)
    stars = _matched(table, batch, report)
    usable, snr = _quality(stars.spectra)
    stars = stars.keep(usable, "usable data in the spectrum", report)
    if cuts.min_snr > 0:
        published = stars.table.columns.get("rvs_spec_sig_to_noise", np.nan)
        wanted = np.isfinite(np.asarray(published)) | (snr[usable] >= cuts.min_snr)
        if not np.isfinite(published).all():
            stars = stars.keep(wanted, f"measured RVS S/N >= {cuts.min_snr:g}", report)
    check_left(stars.table)
    report(f"{len(stars.table)} stars pass the cuts")
    return stars


def _with_gaia_columns(table: Table, report: Report) -> Table:
    rows = fetch_sources(table["source_id"].data, gspspec=True)
    for name in (*GAIA_CUT_COLUMNS, *GAIA_LABEL_COLUMNS):
        fetched = float_values(rows, name)
        table[name] = np.where(np.isnan(fetched), table.columns.get(name, np.nan), fetched)
    return keep(table, float_values(rows, "has_rvs") != 0, "has_rvs", report)


def _cut_on_gaia(table: Table, cuts: Cuts, report: Report) -> Table:
    """A star whose value is unknown passes."""
    failures = {}
    if cuts.clean:
        failures["ruwe"] = f"< {MAX_RUWE}", lambda values: values >= MAX_RUWE
        failures["non_single_star"] = "= 0", lambda values: values > 0
    if cuts.min_snr > 0 and "rvs_spec_sig_to_noise" in table.colnames:
        failures["rvs_spec_sig_to_noise"] = f">= {cuts.min_snr:g}", lambda v: v < cuts.min_snr
    for name, (wording, fails) in failures.items():
        if name in table.colnames:
            table = keep(table, ~fails(table[name].data), f"{name} {wording}", report)
        else:
            report(f"  {name} {wording}: not applied, since the catalogue lacks that column")
    return table


def _fetched(table: Table) -> io.SpectrumBatch:
    return io.stack_batches(io.to_batches(fetch_rvs(table["source_id"].data)))


def _given(spectra: Any) -> io.SpectrumBatch:
    first = spectra[0] if isinstance(spectra, list | tuple) and spectra else spectra
    read = io.read_spectra(spectra) if isinstance(first, str | PathLike) else spectra
    batch = io.stack_batches(io.to_batches(read))
    if not batch.source_id.count():
        raise InputError("the spectra have no source ids by which to find them in the catalogue")
    return batch


def _matched(table: Table, batch: io.SpectrumBatch, report: Report) -> Stars:
    """The stars that are in both, in the order of the spectra."""
    ids = table["source_id"].data
    listed = np.isin(batch.source_id.filled(-1), ids)
    table = keep(table, np.isin(ids, batch.source_id.compressed()), "an RVS spectrum", report)
    if not len(table):
        raise InputError("too few stars: none of those that pass the cuts is among the spectra")
    batch = batch if listed.all() else batch[listed]
    rows = match_rows(batch.source_id, table, len(table))
    return Stars(table[rows], batch)


def _quality(batch: io.SpectrumBatch) -> tuple[np.ndarray, np.ndarray]:
    """Whether each spectrum can be fitted, and its signal-to-noise ratio."""
    bins, usable, snr = Binning(batch.wavelength, FitSettings()), [], []
    for start in range(0, len(batch), _STARS_AT_ONCE):
        some = batch[start : start + _STARS_AT_ONCE]
        binned = bins(some.flux, some.error)
        usable.append(np.isfinite(binned.scale))
        snr.append(binned.snr)
    return np.concatenate(usable), np.concatenate(snr)
