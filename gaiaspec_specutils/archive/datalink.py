"""Spectra out of a DataLink reply.

Parsing FITS headers is most of the cost of a download, and the members of one zip differ only in
their ids and numbers. So the first goes through the full reader, and if the rest repeat its
layout exactly, their rows are taken as they lie.
"""

import io
import re
import zipfile
from typing import NamedTuple

import numpy as np

from ..io import SpectrumBatch, as_source_ids, parse_spectra
from .transport import MAX_REPLY

_BLOCK = 2880
_ROW = np.dtype([("wavelength", ">f8"), ("flux", ">f4"), ("error", ">f4")])
_LAYOUT_KEYS = (b"NAXIS", b"TFIELDS", b"TTYPE", b"TFORM", b"TUNIT", b"TSCAL", b"TZERO", b"TDIM")
_SOURCE_ID = re.compile(rb"SOURCEID= *'(\d+) *'")


class _Member(NamedTuple):
    layout: list[bytes]
    source_id: int
    rows: np.ndarray


def reply_spectra(reply: bytes, product: str) -> list[SpectrumBatch]:
    """The spectra in a zip, a bare file or an empty reply."""
    if not reply:
        return []
    uniform = _uniform_zip(reply, product) if reply.startswith(b"PK") else None
    return parse_spectra(reply, "the reply", product) if uniform is None else [uniform]


def _uniform_zip(reply: bytes, product: str) -> SpectrumBatch | None:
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
    first = parse_spectra(contents[0], "the reply", product)[0]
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
    blocks = range(_BLOCK, len(content), _BLOCK)
    start = next((at for at in blocks if content.startswith(b"XTENSION= 'BINTABLE'", at)), 0)
    cards: dict[bytes, bytes] = {}
    while start and start < len(content) and b"END" not in cards:
        cards[content[start : start + 8].rstrip()] = content[start : start + 80]
        start += 80
    width, count = (cards.get(key, b"")[10:30].strip() for key in (b"NAXIS1", b"NAXIS2"))
    found = _SOURCE_ID.match(cards.get(b"SOURCEID", b""))
    if not (found and width == b"%d" % _ROW.itemsize and count.isdigit()):
        return None
    start += -start % _BLOCK
    if not 0 <= len(content) - start - int(count) * _ROW.itemsize < _BLOCK:
        return None
    layout = [card for key, card in cards.items() if key.startswith(_LAYOUT_KEYS)]
    return _Member(layout, int(found[1]), np.frombuffer(content, _ROW, int(count), start))
