"""What a user's list of inputs stands for: files, stars in the archive, and mistakes."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..exceptions import InputError
from ..io import NotSpectrumError, SpectrumBatch, expand_paths, iter_spectra

#: An id or a designation, even one that a spreadsheet made a float. Nothing else is ever fetched.
_STAR = re.compile(r"(gaia[\s_-]*e?dr\d[\s_-]*)?\d+([.,]\d+(e\+?\d+)?)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Failure:
    """An input that gave no rows. The message starts with its name."""

    name: str
    message: str

    def __str__(self) -> str:
        return self.message

    @classmethod
    def of(cls, name: str, error: Exception) -> "Failure":
        """The failure that an error stands for."""
        cause = getattr(error, "strerror", None) or str(error)
        return cls(name, cause if cause.startswith(f"{name}: ") else f"{name}: {cause}")


@dataclass(frozen=True, slots=True)
class File:
    """A file under the name that the user knows it by, as it was when the run began."""

    name: str
    path: str
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> "File":
        status = path.stat()
        name = os.fsencode(path).decode(errors="replace")
        return cls(name, str(path.absolute()), status.st_size, status.st_mtime_ns)

    def checksum(self) -> int | None:
        """Of the content, since a changed file may keep its size and time."""
        checksum = 0
        try:
            with Path(self.path).open("rb") as stream:
                while block := stream.read(2**20):
                    checksum = zlib.crc32(block, checksum)
        except OSError:  # its reader will say why
            return None
        return checksum

    def failure(self, error: Exception) -> Failure:
        """An error from a reader, which knows the file only by its full path."""
        message = str(error).removeprefix(f"{self.path}: ")
        if isinstance(error, NotSpectrumError) and "'source_id'" in message.lower():
            message += " (to fetch the stars that a table lists, use --ids or ids=)"
        return Failure(self.name, f"{self.name}: {message}")

    def spectra(self, chunk_size: int) -> Iterator[SpectrumBatch]:
        """Its RVS spectra."""
        return iter_spectra(self.path, chunk_size)


@dataclass(frozen=True)
class Stars:
    """Source ids whose spectra are in the archive."""

    ids: np.ma.MaskedArray
    name = "Gaia archive"

    def failure(self, error: Exception) -> Failure:
        """An error from the archive."""
        return Failure.of(self.name, error)

    def spectra(self, chunk_size: int) -> Iterator[SpectrumBatch]:
        """Their RVS spectra, from the cache or else the network."""
        from ..archive import iter_rvs

        return iter_rvs(self.ids, chunk_size=chunk_size)


Input = File | Stars


def as_list(inputs: Any) -> list[Any]:
    """One input or several, as a list."""
    single = isinstance(inputs, str) or not isinstance(inputs, Iterable)
    return [inputs] if single else list(inputs)


def find_files(inputs: Any, ignore: Path | None = None) -> tuple[list[File], list[Failure]]:
    """The files that paths, folders and patterns stand for, leaving out the folder ``ignore``."""
    files, failures = [], []
    for item in as_list(inputs):
        is_path = isinstance(item, str | os.PathLike)
        if is_path and ignore and Path(item).name == ignore.name and Path(item).is_dir():
            continue
        try:
            paths = expand_paths([item])
        except (InputError, OSError) as error:
            failures.append(Failure.of(str(item), error))
            continue
        for path in paths:
            try:
                if ignore is None or ignore.name not in path.parts:
                    files.append(File.at(path))
            except OSError as error:
                failures.append(Failure.of(str(path), error))
    return files, failures


def find_spectra(
    inputs: Any, ids: Any = None, ignore: Path | None = None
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


def _names_star(item: Any) -> bool:
    if isinstance(item, str):
        return bool(_STAR.fullmatch(item.strip())) and not os.path.lexists(item)
    return isinstance(item, int | float | np.number)


def _resolve(stars: Any) -> np.ma.MaskedArray:
    from ..archive.config import get_release
    from ..archive.targets import resolve_targets

    return resolve_targets(stars, get_release("DR3"), cache=True).ids
