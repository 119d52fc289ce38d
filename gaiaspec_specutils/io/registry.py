"""The "Gaia RVS" and "Gaia XP" formats of specutils."""

import io
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits
from specutils import Spectrum
from specutils.io.registers import custom_writer, data_loader

from ..exceptions import InputError
from .arrow import to_numpy
from .assemble import Layout, known_unit
from .batch import stack_batches
from .layouts import XP_UNIT, column_floats, implied_grid, in_nanometres, is_xp_grid, star_ids
from .paths import PathLike
from .readers import stored_tables
from .readers.stored import COMPACT_KEY, StoredTable
from .source import Source, named_errors
from .spectra import FORMATS, Wanted, companion_sampling, raw_chunks, source_batches, writable
from .spectrum import GaiaSpectrum, to_spectrum
from .writers.spectra import write_spectra

_EXTENSIONS = ["csv", "ecsv", "fits", "fit", "xml", "vot", "parquet", "zip"]

#: A grid within these wavelengths, in nm, was made for the RVS band.
_NEAR_RVS = (835.0, 885.0)


def file_product(path: PathLike) -> str | None:
    """Which of Gaia's products a file holds, "rvs" or "xp". None for any other file."""
    source = Source.of(path)
    with named_errors(source.name):
        return _product(source)


def _source(file: Any) -> Source:
    """A path, an open file or an HDUList."""
    if isinstance(file, str | os.PathLike):
        return Source.of(file)
    if isinstance(file, fits.HDUList):
        file.writeto(file := io.BytesIO(), output_verify="ignore")
    if isinstance(name := getattr(file, "name", None), str) and Path(name).is_file():
        return Source.of(name)
    file.seek(0)
    content = file.read()
    file.seek(0)
    return Source.of(content.encode() if isinstance(content, str) else content)


@lru_cache(maxsize=1)  # specutils asks about each of the two formats in turn
def _product(source: Source) -> str | None:
    members = source.members() if source.kind == "zip" else [source]
    found = None
    for member in members:
        for table in stored_tables(member):
            found = _table_product(member, table) or found
            if found == "rvs":
                return found
    return found


def _table_product(source: Source, table: StoredTable) -> str | None:
    """Claim a table by its header. Its first rows only show the band, and whether ids are names.

    specutils' own table readers need a flux unit, so they lose nothing to a claim on one without.
    """
    layout = Layout.of(table.units, table.meta)
    columns = layout.columns
    if "coefficients" in columns or "flux" not in columns:
        return "xp" if "coefficients" in columns else None
    unit, ids = known_unit(layout.units["flux"]), layout.source_id
    grid = None if "wavelength" in columns else layout.grid
    if COMPACT_KEY in table.meta and grid is not None:
        return "xp" if is_xp_grid(grid) else "rvs"
    has_id, role = "id" in columns, "wavelength" if "wavelength" in columns else "flux"
    with suppress(InputError):  # whatever is wrong with the rows, it is for the reader to say
        top = next(raw_chunks(table, [columns[r] for r in (role, "id") if r in columns]))
        ids = np.ma.MaskedArray(*to_numpy(top[columns["id"]][:1])) if has_id else ids
        has_id = ids is not None and bool(star_ids(ids).count() or np.ma.is_masked(ids))
        values = column_floats(top[columns[role]], role)
        if role == "wavelength":
            grid = in_nanometres(np.unique(values), layout.units[role])
        elif values.ndim == 1:
            return None
        elif grid is None and (grid := companion_sampling(source)) is None:
            grid = implied_grid(values.shape[1])
    if has_id and grid is not None and is_xp_grid(np.sort(grid)) and unit in (u.one, XP_UNIT):
        return "xp"
    near_rvs = grid is not None and _NEAR_RVS[0] < grid.min() and grid.max() < _NEAR_RVS[1]
    return "rvs" if [has_id, near_rvs, unit == u.one].count(True) >= 2 else None


def _register(product: str, label: str) -> None:
    def identify(origin: str, path: Any, file: Any, *args: Any, **kwargs: Any) -> bool:
        return origin == "read" and _product(_source(file or path or args[0])) == product

    @data_loader(label, identifier=identify, extensions=_EXTENSIONS, priority=10)
    def read(file: Any) -> GaiaSpectrum:
        """Read a Gaia spectrum: 1-D if the file holds one star, and a stack if it holds more."""
        source = _source(file)
        batches = list(source_batches(source, Wanted(product)))
        with named_errors(source.name):
            batch = writable(stack_batches(batches))
        return to_spectrum(batch, single=len(batch) == 1)

    @custom_writer(label)
    def write(spectrum: Spectrum, path: PathLike, overwrite: bool = False) -> None:
        """Write a spectrum or a stack with its ids, in the format that the extension names."""
        write_spectra(spectrum, path, overwrite)


for _format in FORMATS.items():
    _register(*_format)
