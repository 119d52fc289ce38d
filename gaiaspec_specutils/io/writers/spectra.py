"""Writing spectra: compact parquet, or a table with one row a pixel."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Column, MaskedColumn, Table

from ...exceptions import InputError
from ..arrow import to_array
from ..assemble import COMPACT_VERSION
from ..batch import SpectrumBatch, join_runs, same_grid, stack_batches
from ..paths import PathLike, atomic_path, check_output, output_format
from ..readers.stored import COMPACT_KEY
from ..spectrum import each_batch
from .tables import write_table

_GROUP_STARS = 250


def write_spectra(spectra: Any, path: PathLike, overwrite: bool = False) -> None:
    """Write spectra atomically, in the format that the extension names.

    Parameters
    ----------
    spectra : Spectrum, SpectrumBatch, or an iterable of those
        A model spectrum, which has no uncertainties, gets errors of zero.
    path : path-like
        ``.parquet`` is the compact form, in single precision. It is written as the spectra
        come, and they must share a grid. The other formats of `write_table` get one row a
        pixel. Masked pixels become NaN.
    overwrite : bool, optional
    """
    kind, batches = output_format(path), each_batch(spectra, missing_errors=np.zeros_like)
    check_output(path, overwrite)
    if kind in ("tex", "mrt"):
        raise InputError(f"{path}: .{kind} is for tables of results, not for spectra")
    if kind != "parquet":
        write_table(_pixel_table(stack_batches(list(batches))), path, overwrite)
        return
    with atomic_path(path) as temporary:
        _write_compact(join_runs(batches, _GROUP_STARS), temporary)


def _pixel_table(batch: SpectrumBatch) -> Table:
    stars, pixels = batch.flux.shape
    table = Table(meta={"release": batch.release} if batch.release else {})
    if stars > 1 and len(np.unique(batch.source_id.compressed())) < stars:
        table["spectrum_index"] = np.repeat(np.arange(stars), pixels)  # the ids would not do
    table["source_id"] = MaskedColumn(batch.source_id.repeat(pixels))
    table["wavelength"] = Column(np.tile(batch.wavelength, stars), unit="nm")
    table["flux"] = Column(batch.flux.ravel(), unit=str(batch.unit) or None)
    table["flux_error"] = Column(batch.error.ravel(), unit=str(batch.unit) or None)
    return table


def _write_compact(groups: Iterator[SpectrumBatch], path: Path) -> None:
    """One row a star, with the grid in the metadata."""
    if (first := next(groups, None)) is None:
        raise InputError("there are no spectra to write")
    grid = first.wavelength
    header = {"version": COMPACT_VERSION, "unit": str(first.unit), "wavelength_nm": grid.tolist()}
    header |= {"release": first.release} if first.release else {}
    pixels = pa.list_(pa.field("element", pa.float32(), nullable=False), grid.size)
    arrays = [pa.field(name, pixels, nullable=False) for name in ("flux", "flux_error")]
    schema = pa.schema([("source_id", pa.int64()), *arrays], {COMPACT_KEY: json.dumps(header)})
    # Noise does not compress, so plain pages cost no space and are the quickest to read.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["source_id"]}
    with pq.ParquetWriter(path, schema, write_page_checksum=True, **options) as writer:
        for batch in chain([first], groups):
            if not same_grid(grid, batch.wavelength):
                raise InputError("the spectra in a parquet file must share one wavelength grid")
            ids = to_array(batch.source_id.data, batch.source_id.mask)
            flat = (np.ravel(np.asarray(array, np.float32)) for array in (batch.flux, batch.error))
            lists = [pa.FixedSizeListArray.from_arrays(values, type=pixels) for values in flat]
            writer.write_table(pa.table([ids, *lists], schema=schema))
