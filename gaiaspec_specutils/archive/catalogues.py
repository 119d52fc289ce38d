"""Catalogues of stellar labels, from a table, a file or VizieR, with the survey's quality cuts."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from astropy.table import Table, vstack

from .. import io
from ..catalog.columns import error_column, float_values, label_column, plain_values
from ..catalog.ids import id_columns, stored_source_ids, table_source_ids
from ..catalog.join import check_unique
from ..catalog.labels import possible_values
from ..catalog.names import name_key
from ..catalog.sky import position_columns, table_points
from ..catalog.surveys import PLAIN, SURVEYS, Survey, find_survey
from ..exceptions import GaiaSpecWarning, InputError
from .batching import warn_missing
from .cds import vizier_catalogue
from .config import get_release
from .positions import MATCH_RADIUS, nearest_sources
from .targets import check_designations

Report = Callable[[str], None]
#: A table, a file, or the name of a survey to fetch from VizieR.
CatalogueLike: TypeAlias = Table | str | os.PathLike[str]


def no_report(line: str) -> None:
    """The `Report` that says nothing."""


def keep(table: Table, wanted: np.ndarray, what: str, report: Report) -> Table:
    """The rows that pass a cut, whose count is reported."""
    report(f"  {what}: removes {np.count_nonzero(~wanted)}")
    return table if wanted.all() else table[wanted]


@dataclass(frozen=True)
class Catalogue:
    """A catalogue of which only the first rows, ``head``, have been read so far."""

    name: str
    survey: Survey
    head: Table
    reader: Callable[[list[str]], Table]
    report: Report

    def column(self, wanted: str) -> str | None:
        """The catalogue's own name for one of the survey's columns, or None."""
        return self.survey.column(self.head.colnames, wanted)

    def label_column(self, label: str) -> str | None:
        """The catalogue's own name for a label, or None."""
        return self.column(label) or label_column(self.head, label)

    @property
    def is_copy(self) -> bool:
        """Whether it is VizieR's copy of a survey, which need not have all of its columns."""
        own, name = self.column(self.survey.id_column), self.survey.id_column
        return own is not None and name_key(own) != name_key(name)

    def read(self, columns: Iterable[str | None], labels: Iterable[str] = ()) -> Table:
        """Some columns and their errors, with all that `cut` and `identify` need for ``labels``."""
        survey, names = self.survey, self.head.colnames
        wanted = [name for name in columns if name]
        wanted += filter(None, [error_column(self.head, name) for name in wanted])
        flags = [survey.flag, *survey.abundance_flags(["fe_h", *labels])]
        wanted += filter(None, map(self.column, [survey.id_column, survey.snr, *flags]))
        if not self.column(survey.id_column):
            wanted += id_columns(names) or position_columns(self.head)
            wanted += filter(None, [self.column("designation")])
        table = self.reader([name for name in names if name in wanted] or names[:1])
        self.report(f"{self.name}: {len(table)} rows, read as a {survey.title} table")
        return table

    def lacks(self, columns: Iterable[str]) -> list[str]:
        """Which of the survey's columns should be there and are not. A copy need have none."""
        return [name for name in columns if name and not (self.is_copy or self.column(name))]

    def require(self, labels: Iterable[str], columns: Iterable[str] = ()) -> None:
        """Refuse a catalogue that lacks some labels, or `lacks` columns to cut on."""
        missing = [label for label in labels if not self.label_column(label)]
        if missing := missing + self.lacks(columns):
            advice = ". To do without, name other labels, or set the survey to 'table'"
            raise InputError(
                f"as a {self.survey.title} table, it lacks the columns {', '.join(missing)}"
                + advice * (self.survey is not PLAIN)
            )

    def cut(self, table: Table, labels: Iterable[str], min_snr: float = 0.0) -> Table:
        """The rows whose star, and whose abundances among ``labels``, the survey does not flag."""
        survey, flags = self.survey, self.survey.abundance_flags(labels)
        self.require((), [survey.flag])
        if survey.flag and not self.column(survey.flag):
            flags = flags or survey.abundance_flags(["fe_h"])
            message = f"{self.name} lacks {survey.flag}, so some flagged stars may remain"
            warnings.warn(message, GaiaSpecWarning, stacklevel=2)
        if survey.snr and min_snr > 0:
            wording = f"{survey.snr} >= {min_snr:g}"
            table = self._keep(table, survey.snr, wording, lambda snr: snr >= min_snr)
        if bit := survey.bad_bit:
            wording = f"{survey.flag} without bit {bit}"
            table = self._keep(table, survey.flag, wording, lambda bits: bits // 2**bit % 2 == 0)
        for name in filter(None, flags if bit else [survey.flag, *flags]):
            table = self._keep(table, name, f"{name} = 0", lambda bits: bits == 0)
        return table

    def _keep(
        self, table: Table, name: str, wording: str, passes: Callable[[np.ndarray], np.ndarray]
    ) -> Table:
        if (own := self.column(name)) is None:
            self.report(f"  {wording}: not applied, since the catalogue lacks that column")
            return table
        if table[own].dtype.kind in "iu":  # A float could not hold all the bits of a mask.
            wanted = passes(np.asarray(table[own], np.int64)) & ~np.ma.getmaskarray(table[own])
        else:
            wanted = passes(float_values(table, own))
        return keep(table, wanted, wording, self.report)

    def labels(self, table: Table, columns: Mapping[str, str]) -> Table:
        """Labels, from the columns named for them, and their errors: floats with NaN in gaps."""
        stars = Table()
        for label, column in columns.items():
            for name, own in ((label, column), (f"{label}_error", error_column(table, column))):
                if own:
                    stars[name] = possible_values(name, plain_values(table[own], name))
        return stars

    def identify(self, table: Table, epoch: float = 2000.0) -> np.ndarray:
        """Each row's Gaia DR3 id, from its id column or else its position; 0 where it has none."""
        release, own = get_release("DR3"), self.column(self.survey.id_column)
        names = [own] if own else id_columns(table.colnames)  # Beside DR3's, an id can be DR2's.
        if names:
            check_designations(table, release)
            ids = table[names]
            for column in ids.itercols():
                if column.dtype.kind == "i":  # Surveys mark a star with no match by 0 or less.
                    column[np.asarray(column) < 0] = 0
            return (stored_source_ids(ids[own]) if own else table_source_ids(ids)).filled(0)
        if not position_columns(table):
            raise InputError("it needs a source_id column, or positions such as ra and dec")
        found, _ = nearest_sources(table_points(table), MATCH_RADIUS, epoch, release)
        unmatched = [f"position {row}" for row in np.flatnonzero(np.ma.getmaskarray(found))]
        warn_missing(f"there is no Gaia source within {MATCH_RADIUS:g} arcsec", unmatched)
        return found.filled(0)

    def one_row_each(self, stars: Table, table: Table) -> Table:
        """``stars`` with the ids of the same rows of ``table``. Of repeats, the best S/N stays."""
        stars.add_column(self.identify(table), 0, "source_id")
        ids, snr = stars["source_id"].data, self.column(self.survey.snr)
        order = np.argsort(-float_values(table, snr), kind="stable") if snr else np.arange(len(ids))
        best = np.isin(np.arange(len(ids)), order[np.unique(ids[order], return_index=True)[1]])
        stars = keep(stars, ids > 0, "a Gaia DR3 id", self.report)
        if self.survey is PLAIN:
            check_unique(stars["source_id"].data, "rows")
            return stars
        return keep(stars, best[ids > 0], "one row a star", self.report)


@contextmanager
def open_catalogue(
    catalogue: CatalogueLike,
    survey: str | None = None,
    report: Report = no_report,
    name: str = "the catalogue",
) -> Iterator[Catalogue]:
    """Read a catalogue's first rows, and put its name before any complaint about it.

    Parameters
    ----------
    catalogue : `~astropy.table.Table`, path-like, "galah-dr3" or "apogee-dr17"
        A survey's name stands for VizieR's copy, unless there is a file of that name.
    survey : {"galah-dr3", "galah-dr4", "apogee-dr17", "table"}, optional
        By default it is told from the columns.
    report : callable
        Given a line of text for each cut, with the number of rows that it removes.
    name : str
        What to call a table that is not from a file.

    Yields
    ------
    `Catalogue`
    """
    reader: Callable[[list[str]], Table]
    if isinstance(catalogue, Table):
        head, reader = catalogue[:1], lambda columns: Table(catalogue[columns], copy=False)
    elif _is_path(catalogue):
        name = Path(catalogue).name
        head, reader = next(io.iter_table(catalogue, 100)), partial(_read_columns, catalogue)
    elif vizier_table := SURVEYS[name := _survey_name(catalogue)].vizier_table:
        survey, reader = survey or name, partial(vizier_catalogue, vizier_table)
        head = vizier_catalogue(vizier_table)
    else:
        raise InputError(
            f"no copy of {SURVEYS[name].title} at VizieR is known to this package: download the "
            "survey's allstar file, and give its path"
        )
    try:
        yield Catalogue(name, find_survey(head.colnames, survey), head, reader, report)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _is_path(catalogue: str | os.PathLike[str]) -> bool:
    path = Path(catalogue)
    return len(path.parts) > 1 or bool(path.suffix) or path.exists()


def _survey_name(typed: str | os.PathLike[str]) -> str:
    names = {name_key(name): name for name, survey in SURVEYS.items() if survey is not PLAIN}
    if (name := names.get(name_key(str(typed)))) is None:
        raise InputError(f"{typed} is neither a file nor a survey: {', '.join(names.values())}")
    return name


def _read_columns(path: str | os.PathLike[str], columns: Sequence[str]) -> Table:
    return vstack(list(io.iter_table(path, columns=columns)), metadata_conflicts="silent")


#: Further columns that the training and validation of XP models read.
_XP_EXTRAS = ("extinction_g", "phot_g_mean_mag", "ak_targ", "weak_reference")


def load_labels(
    catalogue: CatalogueLike,
    *,
    survey: str | None = None,
    min_snr: float = 0.0,
    report: Report = no_report,
) -> Table:
    """A catalogue's unflagged stars of every kind, with the labels that XP spectra give.

    Parameters
    ----------
    catalogue, survey, report
        See `open_catalogue`.
    min_snr : float
        Of the survey's spectrum.

    Returns
    -------
    `~astropy.table.Table`
        One row a star: ``source_id``; ``teff``, ``logg``, ``fe_h`` and ``alpha_fe``, each with its
        ``_error``; and 2MASS's ``ks_m``. Gaps are NaN, and so is an abundance that is flagged.
        ``meta["alpha"]`` names the survey's label that stands for ``alpha_fe``. The columns
        ``extinction_g``, ``phot_g_mean_mag``, ``ak_targ`` and ``weak_reference`` stay, if any.
    """
    with open_catalogue(catalogue, survey, report) as source:
        alpha = source.survey.labels[3] if source.survey.labels else "alpha_fe"
        names = {"teff": "teff", "logg": "logg", "fe_h": "fe_h", "alpha_fe": alpha}
        source.require(["teff"])
        columns = {label: own for label in names if (own := source.label_column(names[label]))}
        ks = source.column(source.survey.ks)
        extras = {name: own for name in _XP_EXTRAS if (own := source.column(name))}
        wanted = [*columns.values(), ks, *extras.values()]
        table = source.cut(source.read(wanted, names.values()), (), min_snr)
        found = source.labels(table, columns)
        stars = Table(meta={"survey": source.survey.title, "alpha": alpha})
        for label, name in names.items():
            good = np.ones(len(table), bool)
            for flag in filter(None, map(source.column, source.survey.abundance_flags([name]))):
                good &= float_values(table, flag) == 0
            for each in (label, f"{label}_error"):
                stars[each] = np.where(good, found.columns.get(each, np.nan), np.nan)
        magnitude = float_values(table, ks) if ks else np.full(len(table), np.nan)
        stars["ks_m"] = np.where(np.abs(magnitude) < 30, magnitude, np.nan)
        for name, own in extras.items():
            stars[name] = float_values(table, own)
        return source.one_row_each(stars, table)
