"""What a user's list of inputs stands for: files, stars in the archive, and mistakes."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..exceptions import InputError
from ..io.paths import as_list

#: An id or a designation, even one that a spreadsheet made a float. Nothing else is ever fetched.
_STAR = re.compile(r"(gaia[\s_-]*e?dr\d[\s_-]*)?\d+([.,]\d+(e\+?\d+)?)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Failure:
    """An input that gave no rows.

    Attributes
    ----------
    name : str
        Of the input.
    message : str
        The name and the cause.
    harmless : bool
        It is only another kind of file in a folder, which gets a warning if others gave rows.
    """

    name: str
    message: str
    harmless: bool = False

    def __str__(self) -> str:
        return self.message

    @classmethod
    def of(cls, name: str, error: Exception) -> "Failure":
        """The failure that an error stands for."""
        cause = getattr(error, "strerror", None) or str(error)
        return cls(name, cause if cause.startswith(f"{name}: ") else f"{name}: {cause}")


def checksum(path: Path) -> int:
    """The CRC-32 of a file."""
    value = 0
    with path.open("rb", buffering=0) as stream:
        while block := stream.read(2**17):
            value = zlib.crc32(block, value)
    return value


@dataclass(frozen=True, slots=True)
class File:
    """A file under the name that the user knows it by, as it was when the run began."""

    name: str
    path: str
    size: int
    times: tuple[int, int]
    in_folder: bool

    @classmethod
    def at(cls, path: Path, in_folder: bool = False) -> "File":
        """The file that is now at a path."""
        status = path.stat()
        name = os.fsencode(path).decode(errors="replace")
        times = (status.st_mtime_ns, status.st_ctime_ns)
        return cls(name, str(path.absolute()), status.st_size, times, in_folder)

    def identity(self) -> list[object]:
        """What must not change between attempts. A changed file may keep its size and time."""
        content = None
        with suppress(OSError):  # its reader will say why
            content = checksum(Path(self.path)) if Path(self.path).is_file() else None
        return [self.name, self.path, self.size, self.times[0], content]

    def differs_from(self, identity: list[object]) -> bool:
        """Whether it has changed since its `identity` was taken."""
        if not Path(self.path).is_file():
            return False
        now = File.at(Path(self.path))
        return now.times != self.times and now.identity()[1:] != identity[1:]

    def failure(self, error: Exception) -> Failure:
        """An error from a reader, which knows the file only by its full path."""
        message = str(error).removeprefix(f"{self.path}: ")
        other_kind = isinstance(error, io.NotSpectrumError)
        if other_kind and "'source_id'" in message.lower():
            message += " (to fetch the stars that a table lists, use --ids or ids=)"
        elif other_kind and "XP" in message and "RVS" in message:
            message += " (a run fits one product: choose it with --product or product=)"
        return Failure(self.name, f"{self.name}: {message}", other_kind and self.in_folder)

    def spectra(
        self,
        chunk_size: int,
        product: str = "rvs",
        groups: Sequence[int] | None = None,
        estimate_errors: bool = False,
    ) -> Iterator[io.SpectrumBatch]:
        """Its spectra, or those in some row groups of a compact parquet file."""
        return io.iter_spectra(self.path, chunk_size, product, groups, estimate_errors)


@dataclass(frozen=True)
class Stars:
    """Source ids whose spectra are in the archive."""

    ids: np.ma.MaskedArray
    name = "Gaia archive"

    def identity(self) -> list[object]:
        """What must not change between attempts."""
        return ["the list of ids", hashlib.sha256(self.ids.filled(-1).tobytes()).hexdigest()]

    def failure(self, error: Exception) -> Failure:
        """An error from the archive."""
        return Failure.of(self.name, error)

    def spectra(
        self,
        chunk_size: int,
        product: str = "rvs",
        groups: Sequence[int] | None = None,
        estimate_errors: bool = False,
    ) -> Iterator[io.SpectrumBatch]:
        """Their spectra, from the cache or else the network."""
        from .. import archive

        fetch = archive.iter_xp if product == "xp" else archive.iter_rvs
        return fetch(self.ids, chunk_size=chunk_size)


Input = File | Stars


def find_files(inputs: Any, ignore: Set[str] = frozenset()) -> tuple[list[File], list[Failure]]:
    """The files that paths, folders and patterns stand for, but for those named in ``ignore``."""
    files, failures = [], []
    for item in as_list(inputs):
        if isinstance(item, str | os.PathLike) and Path(item).name in ignore:
            continue
        try:
            paths = io.expand_paths([item])
        except (InputError, OSError) as error:
            failures.append(Failure.of(str(item), error))
            continue
        in_folder = Path(item).expanduser().is_dir()
        for path in (path for path in paths if ignore.isdisjoint(path.parts)):
            try:
                files.append(File.at(path, in_folder))
            except OSError as error:
                failures.append(Failure.of(str(path), error))
    return files, failures


def find_spectra(
    inputs: Any, ids: object = None, ignore: Set[str] = frozenset()
) -> tuple[list[Input], list[Failure]]:
    """As `find_files`, but ids and designations among the inputs, and ``ids``, name stars.

    Each thing found has a ``name``, ``spectra(chunk_size)`` and ``failure(error)``.
    """
    found: list[Any] = []
    failures: list[Failure] = []
    for item in as_list(inputs):
        if not _names_star(item):
            files, missing = find_files([item], ignore)
            found += files
            failures += missing
            continue
        try:
            source_id = _resolve(str(item))[0]
        except InputError as error:
            failures.append(Failure.of(str(item), error))
            continue
        if not (found and isinstance(found[-1], list)):
            found.append([])
        found[-1].append(source_id)
    found = [Stars(np.ma.array(item)) if isinstance(item, list) else item for item in found]
    if ids is not None:
        found.append(Stars(_resolve(ids)))
    return found, failures


def _names_star(item: object) -> bool:
    if isinstance(item, str):
        return bool(_STAR.fullmatch(item.strip())) and not os.path.lexists(item)
    return isinstance(item, int | float | np.number)


def _resolve(stars: object) -> np.ma.MaskedArray:
    from ..archive.config import get_release
    from ..archive.targets import resolve_targets

    return resolve_targets(stars, get_release("DR3"), cache=True).ids
