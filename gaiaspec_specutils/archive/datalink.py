"""Spectra out of a DataLink reply.

Setting up a FITS table is most of the cost of a download, and the members of one zip differ only in
their ids and numbers. So the first goes through the full reader, and if the rest repeat its
layout exactly, their rows are taken as they lie.
"""

import io
import zipfile
from typing import NamedTuple

import numpy as np
from astropy.io import fits

from ..io import SpectrumBatch, as_source_ids, parse_spectra
from .transport import MAX_REPLY

_BLOCK = 2880
_ROW = np.dtype([("wavelength", ">f8"), ("flux", ">f4"), ("error", ">f4")])
_LAYOUT_KEYS = (b"NAXIS", b"TFIELDS", b"TTYPE", b"TFORM", b"TUNIT", b"TSCAL", b"TZERO", b"TDIM")


class _Member(NamedTuple):
    layout: list[bytes]
    source_id: str
    rows: np.ndarray


def reply_spectra(reply: bytes, name: str, product: str) -> list[SpectrumBatch]:
    """The spectra in a zip, a bare file or an empty reply."""
    if not reply:
        return []
    uniform = _uniform_zip(reply, name, product) if reply.startswith(b"PK") else None
    return parse_spectra(reply, name, product) if uniform is None else [uniform]


def _uniform_zip(reply: bytes, name: str, product: str) -> SpectrumBatch | None:
    with zipfile.ZipFile(io.BytesIO(reply)) as files:
        if sum(entry.file_size for entry in files.infolist()) > MAX_REPLY:
            return None
        contents = [files.read(entry) for entry in files.infolist()]
    members = [member for content in contents if (member := _split(content))]
    if len(members) < max(len(contents), 2) or any(m.layout != members[0].layout for m in members):
        return None
    rows = np.stack([member.rows for member in members])
    wavelength, flux, error = rows["wavelength"], rows["flux"], rows["error"]
    ids = as_source_ids([member.source_id for member in members])
    first = parse_spectra(contents[0], name, product)[0]
    as_read = (
        (wavelength == wavelength[0]).all()
        and np.array_equal(first.source_id, ids[:1])
        and np.array_equal(first.flux, flux[:1], equal_nan=True)
        and np.array_equal(first.error, error[:1], equal_nan=True)
    )
    if not as_read:
        return None
    return SpectrumBatch(first.wavelength, flux.astype(np.float32), error.astype(np.float32), ids)


def _split(content: bytes) -> _Member | None:
    """A FITS file that ends in one table of rows like ``_ROW``, or None for any other."""
    stream = io.BytesIO(content)
    first = stream.seek(max(content.find(b"XTENSION= 'BINTABLE'"), 1))
    if first % _BLOCK:
        return None
    header = fits.Header.fromfile(stream)
    count, start = header["NAXIS2"], stream.tell()
    is_last = 0 <= len(content) - start - count * _ROW.itemsize < _BLOCK
    if not (is_last and header["NAXIS1"] == _ROW.itemsize and "SOURCEID" in header):
        return None
    cards = (content[at : at + fits.Card.length] for at in range(first, start, fits.Card.length))
    layout = [card for card in cards if card.startswith(_LAYOUT_KEYS)]
    return _Member(layout, header["SOURCEID"], np.frombuffer(content, _ROW, count, start))
