"""The compact parquet form of spectra: one row a star, and the grid in the metadata."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..catalog.ids import as_source_ids
from ..exceptions import InputError
from .arrow import to_numpy
from .batch import SpectrumBatch
from .containers import open_parquet
from .grids import join_runs, same_grid
from .layouts import check_product, in_nanometres
from .source import Source

FORMAT_VERSION = 1
_KEY = b"gaiaspec_spectra"
_GROUP_STARS = 250
#: Arrow decodes larger batches at half the speed.
_READ_STARS = 500


def write_compact(batches: Iterable[SpectrumBatch], path: Path) -> None:
    """Write batches on one grid as they come. Masked pixels become NaN."""
    groups = join_runs(batches, _GROUP_STARS)
    first = next(groups, None)
    if first is None:
        raise InputError("there are no spectra to write")
    grid = first.wavelength
    header = {"version": FORMAT_VERSION, "unit": str(first.unit), "wavelength_nm": grid.tolist()}
    pixels = pa.list_(pa.field("element", pa.float32(), nullable=False), grid.size)
    arrays = [pa.field(name, pixels, nullable=False) for name in ("flux", "flux_error")]
    schema = pa.schema([("source_id", pa.int64()), *arrays], {_KEY: json.dumps(header)})
    # Noise does not compress, so plain pages cost no space and are the quickest to read.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["source_id"]}
    with pq.ParquetWriter(path, schema, write_page_checksum=True, **options) as writer:
        for batch in chain([first], groups):
            if not same_grid(grid, batch.wavelength):
                raise InputError("the spectra in a parquet file must share one wavelength grid")
            ids = pa.array(batch.source_id.data, mask=np.ma.getmaskarray(batch.source_id))
            flux = batch.flux if batch.mask is None else np.where(batch.mask, np.nan, batch.flux)
            flat = (np.ravel(np.asarray(values, np.float32)) for values in (flux, batch.error))
            lists = [pa.FixedSizeListArray.from_arrays(values, type=pixels) for values in flat]
            writer.write_table(pa.table([ids, *lists], schema=schema))


def compact_header(source: Source) -> dict[str, Any] | None:
    """The version, unit and grid of a compact file, or None for any other file."""
    if source.kind != "parquet":
        return None
    with open_parquet(source) as file:
        text = (file.metadata.metadata or {}).get(_KEY)
    return json.loads(text) if text else None


def iter_compact(
    source: Source,
    header: dict[str, Any],
    product: str,
    stars: int,
    groups: Sequence[int] | None = None,
) -> Iterator[SpectrumBatch]:
    """A file's stars, or those of some row groups, in read-only batches of up to ``stars``."""
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"it is in version {header['version']} of the compact format, and this release "
            f"reads up to version {FORMAT_VERSION}; upgrade the package"
        )
    wavelength = in_nanometres(np.array(header["wavelength_nm"]), "nm")
    check_product(wavelength, product)
    unit = u.Unit(header["unit"])
    with open_parquet(source, buffer_size=0) as file:
        for batch in file.iter_batches(
            min(stars, _READ_STARS), row_groups=groups, use_threads=False
        ):
            flux, error = (
                to_numpy(batch[name])[0].reshape(len(batch), wavelength.size)
                for name in ("flux", "flux_error")
            )
            values, mask = to_numpy(batch["source_id"])
            ids = as_source_ids(np.ma.MaskedArray(values, mask if mask is not None else False))
            yield SpectrumBatch(wavelength, flux, error, ids, unit=unit)
