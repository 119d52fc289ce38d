"""Guarding an output file: against a second run, and against the loss of an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..exceptions import InputError


def refuse_input_as_output(output: str | os.PathLike[str] | None, inputs: Iterable[object]) -> None:
    """Refuse an output that is, by whatever name, one of the paths among ``inputs``."""
    if output is None or not (target := Path(output).expanduser()).exists():
        return
    for item in inputs:
        with suppress(OSError):  # such as an object's name, which is no file
            if isinstance(item, str | os.PathLike) and Path(item).expanduser().samefile(target):
                raise InputError(
                    f"{output} is one of the inputs, so it cannot be the output. If it is an "
                    "earlier result, delete it or move it away"
                )


def lock_path(output: Path) -> Path:
    """The hidden file beside an output that a run keeps locked."""
    target = output.expanduser().resolve()
    return target.with_name(f".{target.name}.lock")


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Keep other runs away from an output. The system frees the lock of a killed process."""
    path = lock_path(output)
    lock = FileLock(path, timeout=0)
    try:
        with path.open("a") as opened:
            lock.acquire()
            # A run that ended meanwhile deleted the file, and a lock on that keeps nobody out.
            if not os.path.samestat(os.fstat(opened.fileno()), path.stat()):
                raise Timeout(str(path))
    except (Timeout, FileNotFoundError):
        lock.release()
        raise InputError(
            f"another run is writing {output}. Wait for it to end, or choose another output"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes it only once it is released
            path.unlink()
        lock.release()
