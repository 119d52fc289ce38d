"""The "Gaia RVS" and "Gaia XP" formats of specutils."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from specutils import Spectrum
from specutils.io.registers import custom_writer, data_loader

from ..exceptions import InputError
from .arrow import parse_unit
from .grids import stack_batches
from .layouts import XP_UNIT, NotSpectrumError, Rows, implied_grid, in_nanometres, is_xp_grid
from .paths import extension
from .source import Source, named_errors
from .spectra import source_batches, writable, write_spectra
from .spectrum import GaiaSpectrum, to_spectrum

_EXTENSIONS = ["csv", "ecsv", "fits", "fit", "xml", "vot", "parquet", "zip"]

#: A grid within these wavelengths, in nm, was made for the RVS band.
_NEAR_RVS = (835.0, 885.0)


def _source(file: Any) -> Source:
    """A path, or the open file that astropy makes of it."""
    if isinstance(file, str | os.PathLike):
        return Source.from_path(file)
    name = getattr(file, "name", None)
    if isinstance(name, str) and Path(name).is_file():
        return Source.from_path(name)
    file.seek(0)
    content = file.read()
    file.seek(0)
    return Source.from_bytes(content.encode() if isinstance(content, str) else content, "the file")


def _product(source: Source) -> str | None:
    """The product that a file claims to be, even if damaged. None for other people's files."""
    from .compact import compact_header
    from .rows import ContinuousXPError, iter_rows

    if source.kind == "zip":
        return _zip_product(source)
    is_csv = extension(source.name) in (".csv", ".tsv")
    try:
        with named_errors(source.name):
            if header := compact_header(source):
                return "xp" if is_xp_grid(np.array(header["wavelength_nm"])) else "rvs"
            return _rows_product(next(iter_rows(source)), is_csv)
    except ContinuousXPError:
        return "xp"
    except InputError as error:
        with source.open() as stream:
            head = stream.read(2**15)
        if isinstance(error, NotSpectrumError):
            return "rvs" if is_csv and source.path and b"source_id" in head.lower() else None
        has_id = any(mark in head for mark in (b"source_id", b"SOURCEID", b"Source"))
        has_error = b"flux_error" in head or b"e_Flux" in head
        return "rvs" if has_error and (has_id or is_csv) else None


def _zip_product(source: Source) -> str | None:
    found = None
    for member in source.members():
        found = (member.kind != "zip" and _product(member)) or found
        if found == "rvs":
            break
    return found


def _rows_product(rows: Rows, is_csv: bool) -> str | None:
    arrays = rows.arrays
    has_id = "id" in arrays
    if "wavelength" in arrays:
        grid = np.sort(in_nanometres(np.unique(arrays["wavelength"]), rows.units["wavelength"]))
    elif arrays["flux"].ndim == 2 and has_id:
        grid = implied_grid(arrays["flux"].shape[1])
    else:
        return None
    if has_id and is_xp_grid(grid) and parse_unit(rows.units["flux"]) in (None, XP_UNIT):
        return "xp"
    near_rvs = _NEAR_RVS[0] < grid[0] and grid[-1] < _NEAR_RVS[1]
    # specutils' own table readers refuse a flux without a unit, so nothing is taken from them.
    unitless = is_csv or not rows.units["flux"]
    return "rvs" if [has_id, near_rvs, unitless].count(True) >= 2 else None


def _register(label: str, product: str) -> None:
    def identify(origin: str, path: Any, file: Any, *args: Any, **kwargs: Any) -> bool:
        return origin == "read" and _product(_source(file or path or args[0])) == product

    @data_loader(label, identifier=identify, extensions=_EXTENSIONS, priority=10)
    def read(file: Any) -> GaiaSpectrum:
        """Read a Gaia spectrum: 1-D if the file holds one star, and a stack if it holds more."""
        source = _source(file)
        batches = list(source_batches(source, product))
        with named_errors(source.name):
            batch = writable(stack_batches(batches))
        return to_spectrum(batch, single=len(batch) == 1)

    @custom_writer(label)
    def write(spectrum: Spectrum, path: Any, overwrite: bool = False) -> None:
        """Write a spectrum or a stack with its ids, in the format that the extension names."""
        write_spectra(spectrum, path, overwrite)


_register("Gaia RVS", "rvs")
_register("Gaia XP", "xp")
