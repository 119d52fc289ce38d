"""A short cut for the commonest file: one whole RVS spectrum, as the archive's clean CSV."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..catalog.ids import stored_source_ids, unknown_ids
from ..exceptions import InputError
from .assemble import find_release
from .batch import SpectrumBatch
from .layouts import find_roles, implied_grid
from .source import Source

_GRID = implied_grid(2401)
_MAX_BYTES = 2**20


def read_plain_csv(source: Source, product: str) -> SpectrumBatch | None:
    """The spectrum, or None for any other file. The general reader then words every error."""
    if product != "rvs" or source.size > _MAX_BYTES or not source.name.endswith((".csv", ".csv'")):
        return None
    with suppress(pa.ArrowInvalid, InputError, OSError, UnicodeDecodeError):
        with source.open_stored() as stream:
            content = stream.read()
        options = _plain_options(content[: content.find(b"\n", 0, 500) + 1])
        if options is None or not content.endswith(b"\n"):
            return None
        whole = csv.ReadOptions(use_threads=False, block_size=_MAX_BYTES)
        table = csv.read_csv(pa.BufferReader(content), whole, convert_options=options)
        wavelength, flux, error, *ids = (column.to_numpy() for column in table.columns)
        one_star = not ids or (ids[0].dtype == np.int64 and (ids[0] == ids[0][:1]).all())
        if one_star and np.array_equal(wavelength, _GRID) and not np.isnan(error).all():
            star = stored_source_ids(ids[0][:1]) if ids else unknown_ids(1)
            arrays = _GRID.copy(), np.array([flux]), np.array([error])  # Arrow reuses its own
            release = find_release(source.name.rpartition("/")[2])
            return SpectrumBatch(*arrays, star, release=release)
    return None


@lru_cache(maxsize=16)
def _plain_options(header: bytes) -> csv.ConvertOptions | None:
    """How to parse the rows under a header that has the archive's names and no other roles."""
    names = tuple(header.rstrip(b"\r\n").decode("utf-8-sig").split(","))
    types = dict.fromkeys(("wavelength", "flux", "flux_error"), pa.float64())
    types |= {"source_id": pa.int64()} if "source_id" in names else {}
    if set(find_roles(names)[0].values()) != set(types) or len(set(names)) < len(names):
        return None
    return csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""])
