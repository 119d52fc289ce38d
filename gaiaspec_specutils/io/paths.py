"""Finding input files, and writing output files safely."""

import glob
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..exceptions import InputError

PathLike = str | os.PathLike[str]

#: Extension: the format that it is written in.
OUTPUT_FORMATS = {
    **{f".{name}": name for name in ("ecsv", "csv", "tsv", "fits", "parquet", "tex", "mrt")},
    **{".fit": "fits", ".vot": "votable", ".votable": "votable", ".xml": "votable"},
    ".pq": "parquet",
}
_INPUT_EXTENSIONS = {*OUTPUT_FORMATS, ".zip", ".txt", ".dat", ".tbl", ".avro"} - {".tex", ".mrt"}


def extension(name: PathLike) -> str:
    """A file's extension in lower case, leaving aside ``.gz``."""
    return Path(os.fspath(name).lower().removesuffix(".gz")).suffix


def is_data_file(name: PathLike) -> bool:
    """Whether a file in a folder or a zip is visible and has an extension that is read."""
    return extension(name) in _INPUT_EXTENSIONS and not Path(name).name.startswith((".", "_"))


def as_list(inputs: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """One path or several, as a list."""
    return [inputs] if isinstance(inputs, str) or not isinstance(inputs, Iterable) else list(inputs)


def expand_paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that paths, folders and glob patterns stand for.

    Inputs keep their order, and each folder or pattern is sorted. A folder gives its visible
    files with a known extension, without those of its subfolders; ``**`` in a pattern descends.
    A plain path is returned even if it is missing, so that its reader reports it.
    """
    paths: list[Path] = []
    for item in as_list(inputs):
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"expected a path, a folder or a pattern, not {type(item).__name__}")
        path = Path(item).expanduser()
        if path.is_dir():
            found = _folder_files(path)
        elif not path.exists() and glob.has_magic(str(path)):
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            nested = (_folder_files(match) if match.is_dir() else [match] for match in matches)
            found = list(dict.fromkeys(file for files in nested for file in files))
        else:
            found = [path]
        if not found:
            raise InputError(f"{item}: no data files found")
        paths += found
    return paths


def _folder_files(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if entry.is_file())
    return [folder / name for name in names if is_data_file(name)]


def output_format(path: PathLike) -> str:
    """The table format that a path's extension asks for."""
    if extension(path) not in OUTPUT_FORMATS:
        raise InputError(f"{path}: the extension must be one of {', '.join(OUTPUT_FORMATS)}")
    if OUTPUT_FORMATS[extension(path)] == "parquet" and Path(path).suffix.lower() == ".gz":
        raise InputError(f"{path}: parquet cannot be gzipped; leave off the .gz")
    return OUTPUT_FORMATS[extension(path)]


def check_output(path: PathLike, overwrite: bool = False) -> None:
    """Raise `InputError` now if a file could not, or should not, be written at ``path``."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; the output must be a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. To replace it, pass --overwrite (overwrite=True)")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: the folder {path.parent} is not writable")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A hidden temporary path with the same extension, which replaces ``path`` on success."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}{''.join(Path(path).suffixes[-2:])}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
