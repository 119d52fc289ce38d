"""The bytes of one input: on disk or in memory, gzipped or not, within the size limits."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from astropy.utils.exceptions import AstropyWarning

from ..exceptions import GaiaSpecError, InputError
from . import limits
from .paths import PathLike, is_data_file

_BOM = b"\xef\xbb\xbf"
_SIGNATURES = {b"PK\3\4": "zip", b"PK\5\6": "zip", b"PAR1": "parquet", b"SIMPLE  =": "fits"}


class _Gunzipped(io.RawIOBase):
    """A decompressing stream that refuses to give more than ``limit`` bytes."""

    def __init__(self, stored: IO[bytes], limit: int) -> None:
        import pyarrow as pa

        self._stream = pa.CompressedInputStream(stored, "gzip")  # quicker than the gzip module
        self._limit, self._count = limit, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._count += size
        if self._count > self._limit:
            raise InputError(f"it decompresses to more than its limit of {self._limit:,} bytes")
        return size


@dataclass(frozen=True)
class Source:
    """One file. ``name`` is for messages only, and ``size`` is what the file takes as stored."""

    name: str
    open_stored: Callable[[], IO[bytes]]
    size: int
    path: Path | None = None

    @classmethod
    def from_path(cls, path: PathLike) -> "Source":
        file = Path(path).expanduser()
        with named_errors(str(path)):
            return cls(str(path), lambda: file.open("rb"), file.stat().st_size, file)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Source":
        return cls(name, partial(io.BytesIO, content), len(content))

    @cached_property
    def gzipped(self) -> bool:
        with self.open_stored() as stream:
            return stream.read(2) == b"\x1f\x8b"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content as a stream, decompressed."""
        if self.size > limits.MAX_STREAM_BYTES:
            raise InputError(f"it is larger than the limit of {limits.MAX_STREAM_BYTES:,} bytes")
        with self.open_stored() as stream:
            limit = limits.expansion_limit(self.size)
            yield io.BufferedReader(_Gunzipped(stream, limit), 2**16) if self.gzipped else stream

    @cached_property
    def kind(self) -> str:
        """zip, parquet, fits, votable, json or text, going by the content."""
        with self.open() as stream:
            head = stream.read(1024)
        for signature, kind in _SIGNATURES.items():
            if head.startswith(signature):
                return kind
        head = head.removeprefix(_BOM).lstrip()
        if not head and self.size < 1024:
            raise InputError("the file is empty")
        if head.lower().startswith((b"<!doctype html", b"<html")):
            raise InputError("this is a web page, not a table")
        if head.startswith((b"<?xml", b"<VOTABLE", b"<!")):
            return "votable"
        if b"\0" in head:
            raise InputError("this is not UTF-8 text, FITS, VOTable, parquet or a zip of those")
        return "json" if head.startswith(b"{") else "text"

    def check_fits_in_memory(self, size: int) -> None:
        """Refuse to hold ``size`` bytes of this file at once, if that is past the limit."""
        if size > limits.MAX_WHOLE_BYTES:
            raise InputError(
                f"it is larger than the limit of {limits.MAX_WHOLE_BYTES:,} bytes for a file that "
                "is read whole. Parquet, CSV, ECSV and uncompressed FITS can be read in chunks"
            )

    def read(self) -> bytes:
        """The whole content, decompressed."""
        self.check_fits_in_memory(self.size)
        if self.gzipped:  # measured first, so that a refusal needs no memory
            with self.open() as stream:
                size = 0
                while block := stream.read(2**22):
                    size += len(block)
                    self.check_fits_in_memory(size)
        with self.open() as stream:
            return stream.read()

    def seekable(self) -> str | io.BytesIO:
        """The content in a form that libraries can jump about in."""
        return str(self.path) if self.path and not self.gzipped else io.BytesIO(self.read())

    def members(self) -> Iterator["Source"]:
        """The data files in a zip. Each is read into memory; its name never becomes a path."""
        with zipfile.ZipFile(self.seekable()) as archive:
            entries = [entry for entry in archive.infolist() if is_data_file(entry.filename)]
            limit = limits.expansion_limit(self.size)
            if sum(entry.file_size for entry in entries) > limit:
                raise InputError(f"it decompresses to more than its limit of {limit:,} bytes")
            for entry in entries:
                self.check_fits_in_memory(entry.file_size)
                with archive.open(entry) as stream:
                    content = stream.read(entry.file_size)
                yield Source.from_bytes(content, f"member {entry.filename!r}")


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Turn whatever a parser raises on a file into one `InputError` that starts with its name."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except GaiaSpecError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: the text is not UTF-8; save it as UTF-8") from error
    except Exception as error:  # the parsers raise a dozen unrelated types on damaged bytes
        detail = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(f"{name}: the file is cut off or damaged ({detail})") from error


@contextmanager
def quiet_astropy() -> Iterator[None]:
    """Silence astropy's remarks on non-standard units and keywords, which Gaia's files have."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield
