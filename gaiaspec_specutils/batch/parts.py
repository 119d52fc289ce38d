"""The folder of finished parts, with the manifest that says which run they belong to."""

import hashlib
import json
import shutil
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ..exceptions import InputError
from ..io import atomic_path
from .inputs import checksum

_FORMAT_VERSION = 2
_MANIFEST = "manifest.json"


class Part(NamedTuple):
    """One chunk's result. These numbers are its file name, so listing the folder gives them."""

    unit: int
    chunk: int
    rows: int
    checksum: int


class Listing(NamedTuple):
    """Each unit's parts by chunk, and the units that have all of theirs."""

    parts: defaultdict[int, dict[int, Part]]
    complete: set[int]

    def in_order(self) -> list[Part]:
        """All the parts."""
        return sorted(part for chunks in self.parts.values() for part in chunks.values())


@dataclass(frozen=True)
class Parts:
    """One run's parts. ``run`` starts each name, so a stray worker cannot add another run's."""

    folder: Path
    run: str

    @classmethod
    def open(
        cls, folder: Path, settings: dict[str, object], inputs: list[list[object]], units: int
    ) -> "Parts":
        """Start a folder, or take up one that the same settings and inputs left."""
        text = json.dumps({"format": _FORMAT_VERSION, "settings": settings, "inputs": inputs})
        folder.mkdir(exist_ok=True)
        difference = None
        if names := {path.name for path in folder.iterdir() if not path.name.startswith(".")}:
            difference = "files but no manifest"
        if _MANIFEST in names:
            difference = _difference((folder / _MANIFEST).read_bytes(), json.loads(text))
        if difference and names != {_MANIFEST}:
            raise InputError(
                f"{folder} holds {difference}. To finish that run, repeat it unchanged; to start "
                "afresh, delete the folder or choose another output"
            )
        with atomic_path(folder / _MANIFEST) as draft:
            draft.write_text(text)
        return cls(folder, hashlib.sha256(f"{text}{units}".encode()).hexdigest()[:12])

    def add(self, unit: int, chunk: int, table: pa.Table) -> None:
        """Store a result atomically."""
        draft = self.folder / f".{uuid.uuid4().hex}"
        with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        draft.replace(self._path(Part(unit, chunk, len(table), checksum(draft))))

    def add_count(self, unit: int, chunks: int) -> None:
        """Note how many chunks a unit has, once it has been read to its end."""
        (self.folder / f"{self.run}-{unit}-{chunks}.count").touch()

    def read(self, part: Part) -> pa.Table:
        """A result, mapped into memory."""
        with pa.memory_map(str(self._path(part))) as source:
            return pa.ipc.open_stream(source).read_all()

    def listing(self) -> Listing:
        """What is now in the folder."""
        parts: defaultdict[int, dict[int, Part]] = defaultdict(dict)
        for unit, chunk, *details in self._numbers(".arrow"):
            parts[unit][chunk] = Part(unit, chunk, *details)
        return Listing(parts, {u for u, count in self._numbers(".count") if len(parts[u]) == count})

    def discard_damaged(self) -> None:
        """Delete the parts that do not match their checksums, as after a power cut."""
        for part in (Part(*numbers) for numbers in self._numbers(".arrow")):
            if checksum(self._path(part)) != part.checksum:
                self._path(part).unlink()

    def discard(self, units: set[int]) -> None:
        """Delete all that is stored of some units."""
        for path in list(self.folder.glob(f"{self.run}-*")):
            if int(path.name.split("-")[1]) in units:
                path.unlink()

    def remove(self) -> None:
        """Delete the folder. The manifest goes last, so that it stays valid if interrupted."""
        for path in sorted(self.folder.iterdir(), key=lambda path: path.name == _MANIFEST):
            if path.is_file():
                path.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, part: Part) -> Path:
        return self.folder / f"{self.run}-{'-'.join(map(str, part))}.arrow"

    def _numbers(self, suffix: str) -> list[list[int]]:
        paths = self.folder.glob(f"{self.run}-*{suffix}")
        return [[int(word) for word in path.stem.split("-")[1:]] for path in paths]


def _difference(stored: bytes, new: dict[str, Any]) -> str | None:
    """In words, how a stored manifest differs from this run's."""
    try:
        old = json.loads(stored)
    except ValueError:
        old = None
    if not isinstance(old, dict) or old.keys() != new.keys() or old["format"] != new["format"]:
        return "a manifest that is damaged or from another release"
    for key, value in new["settings"].items():
        if (before := old["settings"].get(key)) != value:
            return f"parts made with other settings: {key} was {before}, and is now {value}"
    for before, now in zip(old["inputs"], new["inputs"], strict=False):
        if before != now:
            change = "has changed" if before[0] == now[0] else f"has given way to {now[0]}"
            return f"parts made from other inputs: {before[0]} {change}"
    if len(old["inputs"]) != len(new["inputs"]):
        return f"parts made from {len(old['inputs'])} inputs, not {len(new['inputs'])}"
    return None
