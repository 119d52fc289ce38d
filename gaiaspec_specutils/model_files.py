"""Model files: a NumPy ``.npz`` of plain arrays, with a JSON header that has a version."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from typing import IO, Any, TypeVar

import numpy as np

from .exceptions import InputError

#: Larger contents are refused before they are unpacked.
MAX_BYTES = 2**30
_PREFIX = "gaiaspec-specutils "

T = TypeVar("T")
Arrays = dict[str, np.ndarray]


def digest(contents: Arrays) -> str:
    """A short hash of all that a file would hold."""
    result = hashlib.sha256()
    for array in contents.values():
        result.update(array.tobytes())
    return result.hexdigest()[:16]


def read_model_file(
    file: IO[bytes],
    name: str,
    layout: str,
    version: int,
    assemble: Callable[[dict[str, Any], Arrays], T],
) -> T:
    """What ``assemble`` makes of the header and arrays of a file, with any failure named.

    The header's ``format`` must be ``layout``, and its ``version`` no later than ``version``.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{name}: unpacks to more than the limit of {MAX_BYTES:,} bytes")
            # Reading each member whole checks its checksum before NumPy parses it.
            arrays = {
                member.removesuffix(".npy"): np.load(
                    BytesIO(archive.read(member)), allow_pickle=False
                )
                for member in archive.namelist()
            }
        header = json.loads(arrays.pop("header").item())
        if header["format"] != layout:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] > version:
            raise InputError(
                f"{name}: model format {header['version']} is newer than this release's "
                f"{version}; upgrade gaiaspec-specutils"
            )
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds values that are not finite")
        return assemble(header, arrays)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        MemoryError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        kind = layout.removeprefix(_PREFIX)
        article = "an" if kind.startswith("XP") else "a"
        raise InputError(f"{name}: not {article} {kind} file, or damaged ({error})") from error
