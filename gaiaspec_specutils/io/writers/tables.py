"""Writing a table, whole or in chunks, in the format that its extension names."""

import gzip
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
from astropy.table import Table

from ...catalog.publication import format_table
from ...exceptions import InputError
from ..arrow import to_arrow
from ..paths import PathLike, atomic_path, check_output, output_format
from ..source import quiet_astropy
from .binary import write_fits, write_parquet, write_votable
from .output import Output
from .text import write_csv, write_ecsv

if TYPE_CHECKING:
    import pandas as pd


def write_table(
    table: "Table | pd.DataFrame | pa.Table", path: PathLike, overwrite: bool = False
) -> None:
    """Write a table atomically, in the format that the extension names.

    Parameters
    ----------
    table : `~astropy.table.Table`, `pandas.DataFrame` or ``pyarrow.Table``
    path : path-like
        Ending in ``.ecsv``, ``.fits``, ``.vot``, ``.xml``, ``.parquet``, ``.csv`` or ``.tsv``,
        and then, except for parquet, perhaps ``.gz``. For a paper, ``.tex`` and ``.mrt`` get the
        main columns, rounded to their errors.
    overwrite : bool, optional
    """
    meta = None
    if isinstance(table, Table):
        table, meta = to_arrow(table), table.meta
    elif hasattr(table, "iloc"):
        named_index = any(table.index.names)
        frame = table.reset_index() if named_index else table
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    elif not isinstance(table, pa.Table):
        raise InputError(f"expected a Table or a DataFrame, not {type(table).__name__}")
    write_chunks(lambda: [table], path, overwrite, meta)


def write_chunks(
    tables: Callable[[], Iterable[pa.Table]],
    path: PathLike,
    overwrite: bool = False,
    meta: Mapping[str, Any] | None = None,
) -> None:
    """`write_table` for Arrow tables of one schema, which are gone through twice.

    Memory is constant, except for VOTable, for papers, and for arrays of varying length.
    """
    kind = output_format(path)
    check_output(path, overwrite)
    with atomic_path(path) as temporary, quiet_astropy(), _open(temporary) as stream:
        try:
            _WRITERS[kind](Output(tables, kind, meta), stream)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"{path}: the table cannot be written as {kind}: {error}") from error


def _open(path: Path) -> Any:
    return gzip.open(path, "wb", 4) if path.suffix.lower() == ".gz" else path.open("wb")


def _write_for_paper(output: Output, stream: IO[bytes]) -> None:
    stream.write(format_table(output.whole(), output.kind).encode())


_WRITERS = {
    **{"csv": write_csv, "tsv": write_csv, "ecsv": write_ecsv, "parquet": write_parquet},
    **{"fits": write_fits, "votable": write_votable},
    **{"tex": _write_for_paper, "mrt": _write_for_paper},
}
