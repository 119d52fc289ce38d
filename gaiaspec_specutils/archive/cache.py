"""Downloads kept on disk, by server, release, product and id.

Every file appears by an atomic rename and none is changed afterwards, so processes need no
locks. A damaged file counts as absent. The format's version is the top folder's name.
Version 0.1.0 had no folder for the server. What it left is still read, after the server's own.
"""

import hashlib
import os
import shutil
import struct
import time
import uuid
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.config import get_cache_dir_path

from ..exceptions import GaiaSpecWarning
from ..io import atomic_path
from .config import Release, conf

_FORMAT = "archive-v1"
_SPECTRUM_HEADER = struct.Struct("<q8s")  # The source id, and the digest of its wavelength grid.


class StarSpectrum(NamedTuple):
    """One star's wavelengths (float64), flux and error (float32)."""

    wavelength: np.ndarray
    flux: np.ndarray
    error: np.ndarray


def cache_path() -> Path:
    """The folder that holds downloads.

    Returns
    -------
    `pathlib.Path`
        Under ``conf.cache_dir``, or else in astropy's cache folder. It need not exist yet.
    """
    if conf.cache_dir:
        return Path(conf.cache_dir).expanduser() / _FORMAT
    return get_cache_dir_path() / "gaiaspec_specutils" / _FORMAT


def clear_cache() -> None:
    """Delete every cached download."""
    with suppress(FileNotFoundError):
        shutil.rmtree(cache_path())


def digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=8).digest()


def hashed_key(text: str) -> int:
    """An int64 key for something that has no id, such as a name or a position."""
    return int.from_bytes(digest(text.encode()), "little", signed=True)


class Cache:
    """One product of a server and release. When not ``enabled``, it holds and keeps nothing."""

    def __init__(self, server: str, release: Release, product: str, enabled: bool) -> None:
        roots = cache_path() / f"server-{digest(server.rstrip('/').encode()).hex()}", cache_path()
        own, shared = (root / release.name / product for root in roots)
        self.folders = [own, *[shared] * os.path.isdir(shared)] if enabled else []  # noqa: PTH112
        self._writable = enabled

    def absence_age(self, key: int) -> float | None:
        """Seconds since the service said that it has nothing for ``key``, if it ever did."""
        noted = self._read(self._name(key, "absent"))
        return None if noted is None else abs(time.time() - struct.unpack("<d", noted)[0])

    def note_absence(self, key: int, *, expired: bool = False) -> None:
        self._write(self._name(key, "absent"), struct.pack("<d", 0.0 if expired else time.time()))

    @staticmethod
    def _name(key: int, suffix: str) -> str:
        return f"{key % 251}/{key}.{suffix}"  # A prime, since ids share their low bits.

    def _read(self, name: str) -> bytes | None:
        for folder in self.folders:
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if (content := stored[:-4]) and stored[-4:] == _checksum(content):
                    return content
        return None

    def _write(self, name: str, content: bytes) -> None:
        if not self._writable:
            return
        path = self.folders[0] / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as temporary:
                temporary.write_bytes(content + _checksum(content))
        except OSError as error:
            self._writable = False
            warnings.warn(f"downloads are not being cached: {error}", GaiaSpecWarning, stacklevel=2)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


class SpectrumCache(Cache):
    """A file for each star. Wavelength grids are stored once, under their digests."""

    def __init__(self, server: str, release: Release, product: str, enabled: bool) -> None:
        super().__init__(server, release, product, enabled)
        self._grids: dict[bytes, np.ndarray] = {}

    def load(self, source_id: int) -> StarSpectrum | None:
        content = self._read(self._name(source_id, "spectrum"))
        if content is None:
            return None
        stored_id, grid = _SPECTRUM_HEADER.unpack_from(content)
        if grid not in self._grids and (wavelength := self._read(f"grids/{grid.hex()}")):
            self._grids[grid] = np.frombuffer(wavelength, "<f8")
        if stored_id != source_id or grid not in self._grids:
            return None
        values = np.frombuffer(content, "<f4", offset=_SPECTRUM_HEADER.size).reshape(2, -1)
        return StarSpectrum(self._grids[grid], *values)

    def store(self, source_id: int, spectrum: StarSpectrum) -> None:
        grid = digest(wavelength := spectrum.wavelength.astype("<f8").tobytes())
        if grid not in self._grids:
            self._write(f"grids/{grid.hex()}", wavelength)
            self._grids[grid] = spectrum.wavelength
        values = np.array([spectrum.flux, spectrum.error], "<f4").tobytes()
        header = _SPECTRUM_HEADER.pack(source_id, grid)
        self._write(self._name(source_id, "spectrum"), header + values)


class RowCache(Cache):
    """A parquet file for each downloaded batch, beside a list of the keys in its first column."""

    def load(self, keys: np.ndarray) -> list[pa.Table]:
        """Tables that hold, between them, the cached rows for ``keys``, each once."""
        tables = []
        for index in (path for folder in self.folders for path in folder.glob("*.keys")):
            wanted = np.isin(keys, np.frombuffer(self._read(index.name) or b"", "<i8"))
            if wanted.any() and (table := self.load_whole(index.stem)) is not None:
                tables.append(table.filter(pc.is_in(table[0], pa.array(keys[wanted]))))
                keys = keys[~wanted]
        return tables

    def store(self, table: pa.Table) -> None:
        self.store_whole(name := uuid.uuid4().hex, table)
        self._write(f"{name}.keys", table[0].to_numpy().astype("<i8").tobytes())

    def load_whole(self, name: str) -> pa.Table | None:
        content = self._read(f"{name}.rows")
        return pq.ParquetFile(pa.BufferReader(content)).read() if content else None

    def store_whole(self, name: str, table: pa.Table) -> None:
        pq.write_table(table, buffer := pa.BufferOutputStream())
        self._write(f"{name}.rows", buffer.getvalue().to_pybytes())
