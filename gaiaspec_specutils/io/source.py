"""The bytes of one input: on disk or in memory, gzipped or not, within the size limits."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import pyarrow as pa
from astropy.utils.exceptions import AstropyWarning

from ..exceptions import GaiaSpecError, GaiaSpecWarning, InputError
from .paths import PathLike, is_data_file

#: Bytes of a file or table that is held in memory whole.
MAX_WHOLE_BYTES = 2 * 2**30
#: Compressed data may grow by this factor, or to this size. Gaia's files grow by 3 to 15.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 2**28

_SIGNATURES = {
    "zip": (b"PK\3\4", b"PK\5\6"),
    "parquet": (b"PAR1",),
    "fits": (b"SIMPLE  =",),
    "avro": (b"Obj\1",),
    "asdf": (b"#ASDF",),
    "votable": (b"<?xml", b"<VOTABLE", b"<!"),
    "json": (b"{",),
}
_WORKBOOK = "this is a spreadsheet's workbook; save the sheet as CSV, with the ids as text"


class _Gunzipped(io.RawIOBase):
    """A decompressing stream that stops where its file has grown too much."""

    def __init__(self, stored: IO[bytes], source: "Source") -> None:
        self._stream = pa.CompressedInputStream(stored, "gzip")  # quicker than the gzip module
        self._source, self._count = source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        size: int = self._stream.readinto(buffer)
        self._count += size
        self._source.check_expansion(self._count)
        return size


@dataclass(frozen=True)
class Source:
    """One file. ``name`` is for messages, and ``size`` is what the file takes as stored."""

    name: str
    content: Path | bytes
    size: int
    modified: int = 0

    @classmethod
    def of(cls, content: PathLike | bytes, name: str = "the file") -> "Source":
        if isinstance(content, bytes):
            return cls(name, content, len(content))
        path = Path(content).expanduser()
        with named_errors(str(content)):
            status = path.stat()
        return cls(str(content), path, status.st_size, status.st_mtime_ns)

    def open_stored(self) -> IO[bytes]:
        content = self.content
        return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)

    @cached_property
    def gzipped(self) -> bool:
        with self.open_stored() as stream:
            return stream.read(2) == b"\x1f\x8b"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content as a stream, decompressed."""
        with self.open_stored() as stream:
            yield io.BufferedReader(_Gunzipped(stream, self), 2**16) if self.gzipped else stream

    @cached_property
    def kind(self) -> str:
        """The format that the first bytes announce, or else "text"."""
        with self.open() as stream:
            head = stream.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not head and self.size < 1024:
            raise InputError("the file is empty")
        if head.lower().startswith((b"<!doctype html", b"<html")):
            raise InputError("this is a web page, not a table")
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(_WORKBOOK)
        kind = next((kind for kind, marks in _SIGNATURES.items() if head.startswith(marks)), "text")
        if kind == "text" and b"\0" in head:
            raise InputError("this is not UTF-8 text, FITS, VOTable, parquet or a zip of those")
        return kind

    def check_expansion(self, size: int) -> None:
        """Refuse a file that has grown to ``size`` bytes, if that is past the limit."""
        if size > (limit := max(MAX_EXPANSION * self.size, FREE_EXPANSION_BYTES)):
            raise InputError(f"it decompresses to more than its limit of {limit:,} bytes")

    def read(self) -> bytes:
        """The whole content, decompressed."""
        check_fits_in_memory(self.size)
        with self.open() as stream:
            content = io.BytesIO()
            while block := stream.read(2**22):
                content.write(block)
                check_fits_in_memory(content.tell())
        return content.getvalue()

    def seekable(self) -> str | io.BytesIO:
        """The content in a form that libraries can jump about in."""
        if self.gzipped:
            return io.BytesIO(self.read())
        return str(self.content) if isinstance(self.content, Path) else io.BytesIO(self.content)

    def members(self) -> Iterator["Source"]:
        """The data files in a zip. Each is read into memory; its name never becomes a path."""
        with zipfile.ZipFile(self.seekable()) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise InputError(_WORKBOOK)
            entries = [entry for entry in archive.infolist() if is_data_file(entry.filename)]
            self.check_expansion(sum(entry.file_size for entry in entries))
            for entry in entries:
                check_fits_in_memory(entry.file_size)
                with archive.open(entry) as stream:
                    content = stream.read(entry.file_size)
                yield Source.of(content, f"member {entry.filename!r}")


def check_fits_in_memory(size: int) -> None:
    """Refuse to hold ``size`` bytes at once, if that is past the limit."""
    if size > MAX_WHOLE_BYTES:
        raise InputError(
            f"it is larger than the limit of {MAX_WHOLE_BYTES:,} bytes for a table that is held "
            "whole. Parquet, CSV, ECSV and uncompressed FITS can be handled in chunks"
        )


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Turn whatever a parser raises on a file into one `InputError` that starts with its name."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except (GaiaSpecError, GaiaSpecWarning):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror or error}") from error
    except Exception as error:  # the parsers raise a dozen unrelated types
        detail = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        cause = f"the file cannot be read ({detail})"
        if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in detail:
            cause = "the text is not UTF-8; save it as UTF-8"
        elif isinstance(error, OSError | zipfile.BadZipFile) or "magic bytes" in detail:
            cause = f"the file is cut off or damaged ({detail})"
        raise InputError(f"{name}: {cause}") from error


@contextmanager
def quiet_astropy() -> Iterator[None]:
    """Silence astropy's remarks on non-standard units and keywords, which Gaia's files have."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield
