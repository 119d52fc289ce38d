"""Whatever names the stars, turned into source ids before anything is requested."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Row, Table

from ..catalog.gaia import stated_epoch
from ..catalog.ids import as_source_ids, find_source_ids, id_column, id_columns, table_source_ids
from ..catalog.names import column_names, name_key
from ..catalog.sky import as_points, position_columns, table_points
from ..exceptions import InputError
from ..io import iter_table, read_ids, read_table
from .batching import name_some, warn_missing
from .cds import resolve_names
from .config import Release
from .positions import (
    MATCH_RADIUS,
    julian_year,
    nearest_sources,
)

#: Ids, designations, names, positions and files, alone or mixed in a list; or a table of them.
Stars: TypeAlias = int | str | os.PathLike[str] | SkyCoord | Table | Row | Iterable[object]

_DESIGNATION = re.compile(r"Gaia[\s_-]*E?(DR\d)[\s_-]*(.*)", re.IGNORECASE)
_NUMBER = re.compile(r"[\d\s.,+-]*([eE][+-]?\d+)?")
_FILE_NAME = re.compile(
    r".*\.(txt|dat|lis|list|[ct]sv|ecsv|fits?|vot|xml|parquet|gz|xlsx?)|[.~]*[/\\].*", re.IGNORECASE
)
_NAME_COLUMNS = ("mainid", "name", "targetname", "starname", "hostname", "target", "object", "star")


@dataclass(frozen=True)
class Targets:
    """Masked int64 ids in the order asked, and the names that some were asked for by.

    ``asked`` has the name or position in each row that was not given as an id.
    """

    ids: np.ma.MaskedArray
    names: dict[int, str] = field(default_factory=dict)
    asked: dict[int, str] = field(default_factory=dict)

    def describe(self, ids: Iterable[int]) -> list[str]:
        return [f"{self.names[i]} ({i})" if i in self.names else str(i) for i in ids]


class _Name(str):
    """Text that is not an id, a designation or a file."""


class _Position(NamedTuple):
    ra: float
    dec: float
    epoch: float | None

    def __str__(self) -> str:
        return f"{self.ra:.6f} {self.dec:+.6f}"


def resolve_targets(stars: Stars, release: Release, cache: bool) -> Targets:
    """One id for each star, masked where none is found, which a warning says.

    Every id is checked, and only then are names and positions looked up.
    """
    if isinstance(stars, np.ndarray) and stars.dtype.kind in "iuf":
        return Targets(as_source_ids(stars).ravel())
    whole = isinstance(stars, str | bytes | SkyCoord | Table | Row | pd.DataFrame)
    items = stars if isinstance(stars, Iterable) and not whole else [stars]
    entries = [entry for star in items for entry in _expand(star, release)]
    asked = {row: e for row, e in enumerate(entries) if isinstance(e, _Name | _Position)}
    ids = as_source_ids([None if row in asked else entry for row, entry in enumerate(entries)])
    if names := {row: str(entry) for row, entry in asked.items() if isinstance(entry, _Name)}:
        ids[list(names)] = resolve_names(list(names.values()), release, cache)
    by_epoch = defaultdict(list)
    for row, entry in asked.items():
        if isinstance(entry, _Position):
            by_epoch[entry.epoch].append(row)
    for epoch, rows in by_epoch.items():
        ids[rows] = _matched(np.array([asked[row][:2] for row in rows]), epoch, release, cache)

    lost = [row for row in asked if ids[row] is np.ma.masked]
    no_name = f"SIMBAD has no single Gaia {release.name} id"
    no_source = f"in {release.name}, there is no source within {MATCH_RADIUS:g} arcsec"
    for problem, kind in ((no_name, _Name), (no_source, _Position)):
        unknown = [repr(str(asked[row])) for row in lost if isinstance(asked[row], kind)]
        if unknown and not ids.count():
            raise InputError(f"{problem} for {name_some(unknown)}")
        warn_missing(problem, unknown)
    found = {int(ids[row]): name for row, name in names.items() if ids[row] is not np.ma.masked}
    return Targets(ids, found, {row: str(entry) for row, entry in asked.items()})


def _matched(
    points: np.ndarray, epoch: float | None, release: Release, cache: bool
) -> np.ma.MaskedArray:
    """A position of unknown epoch may be Gaia's own or J2000: the nearer source of the two wins."""
    ids, distance = nearest_sources(points, MATCH_RADIUS, epoch, release, cache)
    if epoch is not None:
        return ids
    earlier, distance_then = nearest_sources(points, MATCH_RADIUS, 2000.0, release, cache)
    return np.ma.where(distance_then.filled(np.inf) < distance.filled(np.inf), earlier, ids)


def _expand(star: object, release: Release) -> list[object]:
    """The ids, names and positions that one item stands for."""
    if isinstance(star, Table | Row | pd.DataFrame):
        return _table_entries(star, release)
    if isinstance(star, SkyCoord):
        return _positions(as_points(star), julian_year(star.obstime))
    if isinstance(star, os.PathLike):
        head = next(iter_table(star, chunk_size=1000))
        if not id_columns(head.colnames) and (position_columns(head) or name_column(head)):
            return _table_entries(read_table(star), release)
        check_designations(head, release)
        return read_ids(star).tolist()
    if not isinstance(star, str | bytes):
        return [star]
    text = os.fsdecode(star).strip()
    is_file = os.path.isfile(text) or _FILE_NAME.fullmatch(text)  # noqa: PTH113  (never raises)
    if is_file and not _NUMBER.fullmatch(text):
        return _expand(Path(text), release)
    return [_id_or_name(text, release)]


def _id_or_name(text: str, release: Release) -> str:
    if _NUMBER.fullmatch(text) or _DESIGNATION.fullmatch(text):
        return _designated_id(text, release)
    return _Name(" ".join(text.split()))


def _positions(points: np.ndarray, epoch: float | None) -> list[object]:
    return [None if np.isnan(ra + dec) else _Position(ra, dec, epoch) for ra, dec in points]


def _table_entries(stars: Table | Row | pd.DataFrame, release: Release) -> list[object]:
    """A table's ids, or else its positions, or else its names."""
    if isinstance(stars, pd.DataFrame):
        stars = Table.from_pandas(stars, index=bool(id_columns(map(str, stars.index.names))))
    table = stars.table[[stars.index]] if isinstance(stars, Row) else stars
    check_designations(table, release)
    if find_source_ids(table) is None:
        if columns := position_columns(table):
            epoch = julian_year(getattr(table[columns[0]], "obstime", None))
            return _positions(table_points(table), epoch)
        if name := name_column(table):
            cells = [os.fsdecode(c) if isinstance(c, bytes) else c for c in table[name].tolist()]
            return [_id_or_name(c.strip(), release) if isinstance(c, str) else c for c in cells]
    return table_source_ids(table).tolist()


def name_column(table: Table | pd.DataFrame) -> str | None:
    """The column of text that is named as stars' names are, or None."""
    own = {name_key(name): name for name in column_names(table) if _is_text(table[name])}
    return next((own[key] for key in _NAME_COLUMNS if key in own), None)


def _is_text(column: object) -> bool:
    return isinstance(column, np.ndarray | pd.Series) and column.dtype.kind in "SUO"


def _designated_id(text: str, release: Release) -> str:
    found = _DESIGNATION.fullmatch(text.strip())
    if found and found[1].upper() != release.name:
        raise InputError(
            f"{text!r} is not a {release.name} id: the same number can mean another star in "
            "another release"
        )
    return found[2] if found else text


def check_designations(table: Table, release: Release) -> None:
    """Refuse a table whose ids say that they belong to another release."""
    id_name = id_column(table.colnames)
    # A column that is named for DR3 may lie beside another release's epoch.
    if id_name and "dr3" not in id_name.lower() and (epoch := stated_epoch(table, release.epoch)):
        raise InputError(
            f"this table's ref_epoch is {epoch:g}, so its ids are not those of {release.name}: the "
            "same number can mean another star in another release"
        )
    for name in table.colnames:
        describes_ids = id_name in (name, None) or name.lower() == "designation"
        if describes_ids and _is_text(table[name]):
            for text in table[name].tolist():
                if isinstance(text, str | bytes):
                    _designated_id(os.fsdecode(text), release)
