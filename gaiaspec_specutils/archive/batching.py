"""Downloading what the cache lacks, a batch at a time, and reporting what does not exist."""

import warnings
from collections.abc import Callable, Collection, Sequence

from tqdm import tqdm

from ..exceptions import MissingDataWarning
from .cache import Cache
from .config import conf
from .transport import TemporaryError

_NAMED = 20


def progress_bar(total: int, label: str, progress: bool | None) -> tqdm:
    """A bar on stderr. When ``progress`` is None, it shows on a terminal, after a second."""
    if progress is None:
        return tqdm(total=total, desc=label, unit=" stars", disable=None, delay=1, leave=False)
    return tqdm(total=total, desc=label, unit=" stars", disable=not progress)


def download_batches(
    keys: Sequence[int],
    download: Callable[[list[int]], Collection[int]],
    batch_size: int,
    cache: Cache,
    bar: tqdm,
) -> list[int]:
    """Call ``download``, which keeps its results and returns the keys it found, on each batch.

    A key that a reply leaves out is not asked for again until ``conf.missing_expiry`` has
    passed, and after that the old answer serves only if the service cannot be reached. A reply
    with nothing in it may be a fault, so it settles nothing: its keys are returned.
    """
    ages, expiry = {key: cache.absence_age(key) for key in keys}, conf.missing_expiry
    new = [key for key, age in ages.items() if age is None]
    queue = new + [key for key, age in ages.items() if age is not None and age >= expiry]
    bar.update(len(keys) - len(queue))
    unsettled = []
    for start in range(0, len(queue), batch_size):
        batch = queue[start : start + batch_size]
        try:
            found = set(download(batch))
        except TemporaryError:
            if start < len(new):
                raise
            break
        if found:
            for key in set(batch) - found:
                cache.note_absence(key)
        else:
            unsettled += batch
        bar.update(len(batch))
    return unsettled


def name_some(stars: Sequence[object]) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(stars) - _NAMED:,} more" if len(stars) > _NAMED else ""
    return ", ".join(map(str, stars[:_NAMED])) + rest


def warn_missing(what: str, stars: Sequence[object]) -> None:
    """Name the stars that keep their places as masked rows."""
    if stars := list(dict.fromkeys(stars)):
        rows = "its row is" if len(stars) == 1 else "their rows are"
        message = f"{what} for {name_some(stars)}; {rows} masked"
        warnings.warn(message, MissingDataWarning, stacklevel=3)
