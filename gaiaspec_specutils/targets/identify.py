"""The name and the source id of each target."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Table

from ..archive.config import get_release
from ..archive.positions import MATCH_RADIUS
from ..archive.targets import name_column, resolve_targets
from ..catalog.gaia import gaia_columns
from ..catalog.ids import ID_PATTERN, find_source_ids, table_source_ids
from ..catalog.sky import position_columns, table_points
from ..catalog.text import as_text
from ..exceptions import InputError
from ..io import is_id_list, read_ids, read_table

#: RA and Dec, in decimal degrees or as 19:34:43.0 +46:51:10 with colons, letters or spaces.
_POSITION = re.compile(
    r"(?P<ra>(?P<degrees>\d{1,3}(\.\d*)?)|\d\d?[:h ]\d\d[:m ]\d\d(\.\d*)?s?)[\s,]+"
    r"(?P<dec>[+-]?\d\d?(?(degrees)(\.\d*)?|[:d ]\d\d[:m ]\d\d(\.\d*)?s?))"
)


def as_table(given: Any) -> Table | None:
    """A Table for a Table, a DataFrame or a file that holds one; None for anything else."""
    if isinstance(given, list | tuple) and len(given) == 1:
        return as_table(given[0])
    if _is_file(given):
        return None if is_id_list(given) else read_table(given)
    if isinstance(given, pd.DataFrame):
        return Table.from_pandas(given, index=any(given.index.names))
    return given if isinstance(given, Table) else None


def identify(
    targets: Any, listed: Table | None, local: Table | None, cache: bool
) -> tuple[np.ndarray, np.ma.MaskedArray]:
    """The names and ids. What a ``local`` catalogue settles is not looked up.

    ``listed`` is the table that the targets were given in, if they were.
    """
    names, given = _names(listed), None if listed is None else find_source_ids(listed)
    if listed is None:
        one = isinstance(targets, str | os.PathLike | SkyCoord) or not np.iterable(targets)
        items = [targets] if one else list(targets)
        items = [star for item in items for star in _each(item)]
        targets = items if local is None else _from_catalogue(items, local)
        pairs = zip(items, targets, strict=True)
        names = [old if isinstance(old, str) and new is not old else "" for old, new in pairs]
    elif local is not None and names and given is None:
        targets = _from_catalogue(names, local)
    elif given is not None and np.ma.is_masked(given):
        targets = _with_gaps_filled(listed, given.tolist(), names)
        targets = targets if local is None else _from_catalogue(targets, local)
    found = resolve_targets(targets, get_release("DR3"), cache)
    if len(names) != len(found.ids):
        names = [""] * len(found.ids)
    own = dict(zip(table_source_ids(local).tolist(), _names(local), strict=False)) if local else {}
    names = [
        name or found.asked.get(row) or own.get(each) or (f"Gaia DR3 {each}" if each else "")
        for row, (name, each) in enumerate(zip(names, found.ids.tolist(), strict=True))
    ]
    return np.array(names, str), found.ids


def _with_gaps_filled(table: Table, ids: list[int | None], names: list[str]) -> list[Any]:
    """A table's ids, with the position or else the name of each row that has none."""
    items: list[Any] = list(ids)
    points = table_points(table) if position_columns(table) else np.full((len(ids), 2), np.nan)
    for row in (row for row, each in enumerate(ids) if each is None):
        if np.isfinite(points[row]).all():
            items[row] = SkyCoord(*points[row], unit="deg")
        elif names and names[row]:
            items[row] = names[row]
    return items


def _names(table: Table | None) -> list[str]:
    name = None if table is None else name_column(table)
    if table is None or name is None:
        return []
    return [(text or "").strip() for text in as_text(table[name]).tolist()]


def _is_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and os.path.isfile(item)  # noqa: PTH113 (never raises)


def _lines(path: str | os.PathLike[str]) -> list[Any]:
    """The stars in a file that lists one on each line, perhaps under a heading such as "name"."""
    lines = [line.strip() for line in Path(path).read_text("utf-8-sig", "replace").splitlines()]
    lines = [line.strip('"') for line in lines if line and not line.startswith("#")]
    if lines and name_column(Table({lines[0]: [""]})):
        return lines[1:]
    named = [line for line in lines[1:] or lines if not re.fullmatch(r"[\d\s,;'eE+]*", line)]
    return (
        lines if any(not ID_PATTERN.fullmatch(line) for line in named) else read_ids(path).tolist()
    )


def _each(item: Any) -> list[Any]:
    """The stars in one item. Text that gives a position becomes one."""
    if _is_file(item) and is_id_list(item):
        return [star for line in _lines(item) for star in _each(line)]
    if isinstance(item, str) and (typed := _POSITION.fullmatch(item.strip())):
        unit = u.deg if typed["degrees"] else u.hourangle
        try:
            return [SkyCoord(typed["ra"], typed["dec"], unit=(unit, u.deg))]
        except ValueError as error:
            raise InputError(f"{item!r} is not a position: {error}") from error
    return list(item.ravel()) if isinstance(item, SkyCoord) else [item]


def _from_catalogue(items: list[Any], local: Table) -> list[Any]:
    """The items, with an id in place of each name or position that one star of the table has."""
    ids, by_name = table_source_ids(local), dict[str, set[int]]()
    for name, each in zip(_names(local), ids.tolist(), strict=False):
        by_name.setdefault(_key(name), set()).add(each)
    stars = None
    if any(isinstance(item, SkyCoord) for item in items):
        stars = SkyCoord(*gaia_columns(local, ["ra", "dec"]).values(), unit="deg")

    def settled(item: Any) -> Any:
        if isinstance(item, str) and item.strip():
            matches = by_name.get(_key(item), set())
        elif isinstance(item, SkyCoord) and stars is not None:
            matches = set(ids[stars.separation(item.icrs) < MATCH_RADIUS * u.arcsec].tolist())
        else:
            return item
        return next(iter(matches)) if len(matches) == 1 and None not in matches else item

    return list(map(settled, items))


def _key(name: str) -> str:
    """Signs stay, as BD+20 307 is not BD-20 307."""
    return "".join(name.lower().split())
