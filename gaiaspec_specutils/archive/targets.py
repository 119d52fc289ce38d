"""Whatever names the stars, turned into source ids before anything is requested."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from astropy.table import Row, Table

from ..catalog.ids import id_column
from ..exceptions import InputError
from ..io import as_source_ids, iter_table, read_ids, table_source_ids
from .batching import name_some, warn_missing
from .cds import resolve_names
from .config import Release

_DESIGNATION = re.compile(r"Gaia[\s_-]*E?(DR\d)[\s_-]*(.*)", re.IGNORECASE)
_NUMBER = re.compile(r"[\d\s.,+-]*([eE][+-]?\d+)?")
_FILE_NAME = re.compile(
    r".*\.(txt|dat|lis|list|[ct]sv|ecsv|fits?|vot|xml|parquet|gz|xlsx?)|[.~]*[/\\].*", re.IGNORECASE
)


@dataclass(frozen=True)
class Targets:
    """Masked int64 ids in the order asked, and the names that some were asked for by."""

    ids: np.ma.MaskedArray
    names: dict[int, str] = field(default_factory=dict)

    def describe(self, ids: Iterable[int]) -> list[str]:
        return [f"{self.names[i]} ({i})" if i in self.names else str(i) for i in ids]


def resolve_targets(stars: Any, release: Release, cache: bool) -> Targets:
    """Check every id, and only then look up any object names."""
    if isinstance(stars, np.ndarray) and stars.dtype.kind in "iuf":
        return Targets(as_source_ids(stars).ravel())
    if isinstance(stars, Row):
        stars = stars.table[[stars.index]]
    elif isinstance(stars, pd.DataFrame):
        stars = Table.from_pandas(stars)
    if isinstance(stars, Table):
        _check_designations(stars, release)
        return Targets(table_source_ids(stars))
    single = isinstance(stars, str | bytes) or not isinstance(stars, Iterable)
    entries = [entry for star in ([stars] if single else stars) for entry in _expand(star, release)]
    ids = as_source_ids([None if isinstance(entry, _Name) else entry for entry in entries])
    names = {row: str(entry) for row, entry in enumerate(entries) if isinstance(entry, _Name)}
    return _with_names(ids, names, release, cache) if names else Targets(ids)


class _Name(str):
    """Text that is not an id, a designation or a file."""


def _expand(star: Any, release: Release) -> list[Any]:
    """The ids, or the `_Name`, that one item stands for."""
    if isinstance(star, os.PathLike):
        ids = read_ids(star)
        _check_designations(next(iter_table(star, chunk_size=1000)), release)
        return ids.tolist()
    if not isinstance(star, str | bytes):
        return [star]
    text = os.fsdecode(star).strip()
    if _NUMBER.fullmatch(text):
        return [text]
    if os.path.isfile(text) or _FILE_NAME.fullmatch(text):  # noqa: PTH113  (never raises)
        return _expand(Path(text), release)
    if _DESIGNATION.fullmatch(text):
        return [_designated_id(text, release)]
    return [_Name(" ".join(text.split()))]


def _designated_id(text: str, release: Release) -> str:
    found = _DESIGNATION.fullmatch(text.strip())
    if found and found[1].upper() != release.name:
        raise InputError(
            f"{text!r} is not a {release.name} id: the same number can mean another star in "
            "another release"
        )
    return found[2] if found else text


def _check_designations(table: Table, release: Release) -> None:
    """Refuse a table whose ids say that they belong to another release."""
    id_name = id_column(table.colnames)
    for name in table.colnames:
        describes_ids = id_name in (name, None) or name.lower() == "designation"
        if describes_ids and table[name].dtype.kind in "SUO":
            for text in table[name].tolist():
                if isinstance(text, str | bytes):
                    _designated_id(os.fsdecode(text), release)


def _with_names(
    ids: np.ma.MaskedArray, names: dict[int, str], release: Release, cache: bool
) -> Targets:
    resolved = resolve_names(list(names.values()), release, cache)
    ids[list(names)] = resolved
    pairs = list(zip(resolved.tolist(), names.values(), strict=True))
    unknown = [repr(name) for source_id, name in pairs if source_id is None]
    problem = f"SIMBAD has no single Gaia {release.name} id"
    if not ids.count():
        raise InputError(f"{problem} for {name_some(unknown)}")
    warn_missing(problem, unknown)
    return Targets(ids, {source_id: name for source_id, name in pairs if source_id is not None})
