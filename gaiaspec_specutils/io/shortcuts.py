"""Short cuts for the archive's files of one star each, which come by the thousand.

Each gives None for any other file, and leaves it to the general reader, which words every error.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
from astropy.io import fits
from pyarrow import csv

from ..catalog.ids import stored_source_ids, unknown_ids
from ..exceptions import InputError
from .assemble import find_release
from .batch import SpectrumBatch
from .layouts import find_roles, implied_grid, star_ids
from .source import Source, named_errors

_Reader = Callable[[Source], SpectrumBatch | None]
_GRID = implied_grid(2401)
_MAX_BYTES = 2**20
_FITS_BLOCK, _CARD = 2880, 80
_FITS_ROW = np.dtype([("wavelength", ">f8"), ("flux", ">f4"), ("error", ">f4")])
_LAYOUT_CARDS = (
    *(b"XTENSION", b"NAXIS", b"TFIELDS", b"TTYPE", b"TFORM", b"TUNIT", b"TSCAL", b"TZERO"),
    *(b"TDIM", b"RELEASE", b"END "),
)


def read_plain_csv(source: Source, product: str) -> SpectrumBatch | None:
    """One whole RVS spectrum in a clean CSV file."""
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


def twin_reader(model: Source, star: SpectrumBatch) -> _Reader | None:
    """A reader of the FITS files that differ from ``model`` only in their ids and numbers.

    Setting up a FITS table takes far longer than reading it. So the rows are taken as they lie,
    provided that this gives, for ``model``, the very ``star`` that the general reader found.
    """
    pixels = star.wavelength.size
    length = pixels * _FITS_ROW.itemsize
    start = model.size - length - (-length % _FITS_BLOCK)
    if model.kind != "fits" or len(star) != 1 or start <= 0:
        return None

    def split(source: Source) -> tuple[list[bytes], list[bytes], np.ndarray]:
        """All that must be as in the model, the cards with an id, and the rows."""
        with source.open_stored() as stream:
            content = stream.read()
        cards = [content[at : at + _CARD] for at in range(0, start, _CARD)]
        rows = np.frombuffer(content, _FITS_ROW, pixels, start)
        layout = [card for card in cards if card.startswith(_LAYOUT_CARDS)]
        ids = [card for card in cards if card.startswith(b"SOURCEID=")]
        return [*layout, rows["wavelength"].tobytes()], ids, rows

    def read(source: Source) -> SpectrumBatch | None:
        if source.size != model.size or find_release(source.name) != release:
            return None
        layout, cards, rows = split(source)
        if layout != expected or len(cards) != 1:
            return None
        with named_errors(source.name):
            ids = stored_source_ids(star_ids(fits.Card.fromstring(cards[0]).value))
        flux, error = (rows[name][None].astype(np.float32) for name in ("flux", "error"))
        return replace(star, flux=flux, error=error, source_id=ids)

    expected, release = split(model)[0], find_release(model.name)
    return read if _is_same(read(model), star) else None


def _is_same(found: SpectrumBatch | None, star: SpectrumBatch) -> bool:
    return (
        found is not None
        and found.source_id.tolist() == star.source_id.tolist()
        and np.array_equal(found.flux, star.flux, equal_nan=True)
        and np.array_equal(found.error, star.error, equal_nan=True)
    )
