"""A short cut for the commonest file of all: one star's whole RVS spectrum, as clean CSV.

Working out a file's layout costs more than parsing it. A file that is not exactly of this kind is
left to the general reader, which also words every error.
"""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..catalog.ids import stored_source_ids, unknown_ids
from ..exceptions import InputError
from ..threads import default_threads, ordered_map
from .batch import SpectrumBatch
from .layouts import find_roles, implied_grid
from .source import Source

_MAX_BYTES = 2**20
_FILES_AT_ONCE = 25
_COLUMNS = {"wavelength": "wavelength", "flux": "flux", "error": "flux_error"}
_WHOLE = csv.ReadOptions(use_threads=False, block_size=_MAX_BYTES)
_GRID = implied_grid(2401)


def read_plain_csv(source: Source) -> SpectrumBatch | None:
    """The star in such a file, or None for any other file."""
    if source.size < _MAX_BYTES and source.name.endswith(".csv"):
        with suppress(pa.ArrowInvalid, InputError, OSError, UnicodeDecodeError):
            return _parse(source)
    return None


def read_plain_csvs(sources: list[Source]) -> list[SpectrumBatch | None]:
    """`read_plain_csv` for each file, on threads if there are many."""
    groups = [sources[i : i + _FILES_AT_ONCE] for i in range(0, len(sources), _FILES_AT_ONCE)]
    threads = default_threads() if len(groups) > 2 else 1
    found = ordered_map(lambda group: list(map(read_plain_csv, group)), groups, threads)
    return [star for group in found for star in group]


def _parse(source: Source) -> SpectrumBatch | None:
    with source.open_stored() as stream:
        content = stream.read()
    options = _options(content[: content.find(b"\n", 0, 500) + 1])
    if options is None or not content.endswith(b"\n"):
        return None
    table = csv.read_csv(pa.BufferReader(content), _WHOLE, convert_options=options)
    wavelength, flux, error, *ids = (column.to_numpy() for column in table.columns)
    if not np.array_equal(wavelength, _GRID) or np.isnan(error).all():
        return None
    if ids and (ids[0].dtype != np.int64 or ids[0].min() != ids[0].max()):
        return None
    source_id = stored_source_ids(ids[0][:1]) if ids else unknown_ids(1)
    # Copies let Arrow use the same memory for the next file.
    return SpectrumBatch(_GRID.copy(), np.array([flux]), np.array([error]), source_id)


@lru_cache(maxsize=16)
def _options(header: bytes) -> csv.ConvertOptions | None:
    """How to parse the rows under a header that has the archive's names and no other roles."""
    names = tuple(header.rstrip(b"\r\n").decode("utf-8-sig").split(","))
    if not set(_COLUMNS.values()) <= set(names) or len(set(names)) < len(names):
        return None
    roles = find_roles(names)[0]
    if roles not in (_COLUMNS, _COLUMNS | {"id": "source_id"}):
        return None
    types = dict.fromkeys(_COLUMNS.values(), pa.float64())
    types |= {"source_id": pa.int64()} if "id" in roles else {}
    return csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""])
