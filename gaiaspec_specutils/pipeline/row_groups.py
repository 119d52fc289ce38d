"""Reading some of a parquet file's row groups, so that workers can share the file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..io import SpectrumBatch, as_source_ids, iter_spectra
from ..io.arrow import to_numpy
from ..io.containers import open_parquet
from ..io.source import Source, named_errors


def record_batches(path: str, groups: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
    """The rows of these groups, so many at a time."""
    with named_errors(path), open_parquet(Source.from_path(path)) as file:
        yield from file.iter_batches(rows, groups, use_threads=False)


def compact_spectra(path: str, groups: Sequence[int], stars: int) -> Iterator[SpectrumBatch]:
    """The spectra in these groups of a compact file."""
    first = next(iter_spectra(path, 1))  # which checks the header
    for batch in record_batches(path, groups, stars):
        flux, error = (to_numpy(batch[name])[0] for name in ("flux", "flux_error"))
        values, mask = to_numpy(batch["source_id"])
        ids = as_source_ids(np.ma.MaskedArray(values, False if mask is None else mask))
        yield replace(first, flux=flux, error=error, source_id=ids)
