"""The folder of finished parts, with the manifest that says which run they belong to."""

import hashlib
import json
import os
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ..exceptions import InputError
from ..io import atomic_path

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"


class Part(NamedTuple):
    """One chunk's result. These numbers are its file name, so listing the folder gives them."""

    unit: int
    chunk: int
    rows: int
    checksum: int


def folder_for(output: Path) -> Path:
    """Where the parts of an output are kept."""
    target = output.resolve()
    return target.with_name(f"{target.name}.parts")


@dataclass(frozen=True)
class Parts:
    """One run's parts. ``run`` starts each name, so a stray worker cannot add another run's."""

    folder: Path
    run: str

    @classmethod
    def open(cls, folder: Path, settings: dict[str, Any], inputs: list[list[Any]]) -> "Parts":
        """Start a folder, or take up one that the same settings and inputs left."""
        manifest = {"format": FORMAT_VERSION, "settings": settings, "inputs": inputs}
        text = json.dumps(manifest, sort_keys=True)
        folder.mkdir(exist_ok=True)
        if (folder / _MANIFEST).exists():
            difference = _difference(_read_json(folder / _MANIFEST), json.loads(text))
        elif any(not name.name.startswith(".") for name in folder.iterdir()):
            difference = "files but no manifest"
        else:
            difference = None
            _write(folder / _MANIFEST, text.encode())
        if difference:
            raise InputError(
                f"{folder} holds {difference}. To finish that run, repeat it unchanged; to start "
                "afresh, delete the folder or choose another output"
            )
        return cls(folder, hashlib.sha256(text.encode()).hexdigest()[:8])

    def path(self, part: Part) -> Path:
        """The part's file, in Arrow's stream format."""
        return self.folder / f"{self.run}-{'-'.join(map(str, part))}.arrow"

    def add(self, unit: int, chunk: int, table: pa.Table) -> Part:
        """Store a result atomically."""
        content = _serialise(table)
        part = Part(unit, chunk, len(table), zlib.crc32(content))
        _write(self.path(part), content)
        return part

    def read(self, part: Part) -> pa.Table:
        """A result, mapped into memory."""
        with pa.memory_map(str(self.path(part))) as source:
            return pa.ipc.open_stream(source).read_all()

    def present(self) -> list[Part]:
        """The parts now in the folder."""
        names = (name.removesuffix(".arrow").split("-") for name in os.listdir(self.folder))  # noqa: PTH208
        return [Part(*map(int, n[1:])) for n in names if n[0] == self.run and len(n) == 5]

    def intact(self) -> set[Part]:
        """The parts that match their checksums. Others, as after a power cut, are deleted."""
        parts = set(self.present())
        for part in list(parts):
            if zlib.crc32(self.path(part).read_bytes()) != part.checksum:
                self.path(part).unlink()
                parts.remove(part)
        return parts

    def note(self, name: str, content: Any) -> None:
        """Store a small record atomically."""
        _write(self.folder / f"{self.run}-{name}.json", json.dumps(content).encode())

    def noted(self, name: str) -> Any:
        """A record, or None if it is missing or damaged."""
        return _read_json(self.folder / f"{self.run}-{name}.json")

    def remove(self) -> None:
        """Delete the folder, in an order that leaves a valid one if it is interrupted."""
        last = [self.folder / f"{self.run}-output.json", self.folder / _MANIFEST]
        for path in [*set(self.folder.iterdir()).difference(last), *last]:
            if path.is_file():
                path.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def _serialise(table: pa.Table) -> pa.Buffer:
    def write(sink: pa.NativeFile) -> pa.NativeFile:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return sink

    content = pa.allocate_buffer(write(pa.MockOutputStream()).size())
    write(pa.FixedSizeBufferWriter(content))
    return content


def _write(path: Path, content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _difference(old: Any, new: dict[str, Any]) -> str | None:
    """In words, how a stored manifest differs from this run's."""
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
