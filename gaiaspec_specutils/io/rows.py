"""The spectral columns of a file in any format, a piece at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..catalog.ids import as_source_ids, stored_source_ids
from ..catalog.names import name_key
from ..exceptions import InputError
from .arrow import from_arrow, to_numpy
from .cells import from_arrow_column, from_numpy_column
from .containers import iter_extensions, iter_votable, open_parquet, read_json
from .dialect import Dialect, read_dialect
from .layouts import NotSpectrumError, Rows, find_roles, not_a_spectrum
from .source import Source, quiet_astropy
from .text import BLOCK_BYTES, is_unterminated, parse_block, read_blocks

_LABELS = ("id", "index")

#: The archive's text files span the whole band, but people drop the blank pixels at its ends.
_BLANK_EDGE_NM = 2.0


class ContinuousXPError(NotSpectrumError):
    """The file holds XP coefficients, which have no rows of flux."""


def iter_rows(source: Source) -> Iterator[Rows]:
    """The spectral columns of a file that is not a zip."""
    readers = {"text": _text_rows, "fits": _fits_rows, "parquet": _parquet_rows}
    before = 0
    for rows in readers.get(source.kind, _xml_or_json_rows)(source):
        _check_pixels(rows.arrays, before)
        before += len(rows.arrays["flux"])
        yield rows


def _check_pixels(arrays: dict[str, np.ndarray], before: int) -> None:
    """Name the first row that is no pixel of a star, such as a row of totals."""
    if "wavelength" not in arrays or arrays["wavelength"].ndim != 1:
        return
    if "id" in arrays and arrays["id"].dtype.kind in "USO":
        ids = arrays["id"]
        for row in np.sort(np.unique(np.ma.filled(ids, "").astype(str), return_index=True)[1]):
            try:
                as_source_ids(ids[row : row + 1])
            except InputError as error:
                raise InputError(f"in data row {before + row + 1}, {error}") from error
    if len(
        bad := np.flatnonzero(~(np.isfinite(arrays["wavelength"]) & (arrays["wavelength"] > 0)))
    ):
        raise InputError(
            f"in data row {before + bad[0] + 1}, the wavelength is missing or not positive"
        )


def _layout(
    names: Sequence[str], units: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, str]]:
    """The name and the unit of the column in each role."""
    roles, units_in_names = find_roles(tuple(names))
    if "coefficients" in roles:
        raise ContinuousXPError("this is a continuous XP spectrum, not an RVS one")
    if "flux" not in roles:
        raise not_a_spectrum(names, "flux")
    return roles, {
        role: str(units.get(name) or units_in_names.get(role, "")) for role, name in roles.items()
    }


def _rows(
    arrays: dict[str, np.ndarray], units: dict[str, str], header: Any, slack: float = np.inf
) -> Rows:
    """Rows, with the id in a header spread over them if they are one star's."""
    keys = [key for key in ("source_id", "SOURCEID", "SOURCE_ID") if key in header]
    flux = arrays["flux"]
    if keys and "id" not in arrays and (flux.ndim == 1 or len(flux) == 1):
        arrays["id"] = stored_source_ids(header[keys[0]]).repeat(len(flux))
    return Rows(arrays, units, slack)


def _arrow_arrays(table: pa.Table, roles: dict[str, str], before: int) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for role, name in roles.items():
        if role in _LABELS:
            column = table[name]
            values, mask = to_numpy(column.cast(pa.int64()) if column.type == pa.null() else column)
            arrays[role] = values if mask is None else np.ma.MaskedArray(values, mask)
        else:
            arrays[role] = from_arrow_column(table[name], name, before)
    return arrays


def _text_types(dialect: Dialect, roles: dict[str, str]) -> dict[str, pa.DataType]:
    """The types to expect, going by the first rows."""
    has_cells = b'"[' in dialect.rows or b'"(' in dialect.rows or "wavelength" not in roles
    types = dict.fromkeys(roles.values(), pa.string() if has_cells else pa.float64())
    for column in (dialect.ecsv or {}).get("datatype", []):
        if column["name"] in types and column["datatype"] in ("float32", "bool", "string"):
            types[column["name"]] = pa.type_for_alias(column["datatype"])
    return types | {roles[role]: pa.int64() for role in _LABELS if role in roles}


def _text_rows(source: Source) -> Iterator[Rows]:
    with source.open() as stream:
        dialect = read_dialect(stream)
        roles, units = _layout(dialect.names, dialect.units)
        types = _text_types(dialect, roles)
        meta = (dialect.ecsv or {}).get("meta", {})
        keys = {name_key(name) for name in dialect.names}
        from_archive = "solutionid" in keys or "eflux" in keys or "solution_id" in meta
        size = BLOCK_BYTES if source.gzipped else min(BLOCK_BYTES, source.size)
        before = 0
        for block in read_blocks(stream, dialect, size):
            table = parse_block(block, dialect, types, list(types))
            if "wavelength" not in roles and not (b"[" in block or b"(" in block):
                _check_holds_no_scalars(table[roles["flux"]], dialect.names)
            slack = _BLANK_EDGE_NM if from_archive else np.inf
            if is_unterminated(block):
                slack = 0.0
            yield _rows(_arrow_arrays(table, roles, before), units, meta, slack)
            before += len(table)


def _check_holds_no_scalars(flux: pa.ChunkedArray, names: list[str]) -> None:
    if set(flux.drop_null().slice(0, 10).to_pylist()) - {"null"}:
        raise not_a_spectrum(names, "wavelength")


def _parquet_rows(source: Source) -> Iterator[Rows]:
    with open_parquet(source) as file:
        empty = from_arrow(file.schema_arrow.empty_table())
        units = {name: column.unit for name, column in empty.columns.items()}
        roles, units = _layout(file.schema_arrow.names, units)
        is_flat = pa.types.is_floating(file.schema_arrow.field(roles["flux"]).type)
        before = 0
        for batch in file.iter_batches(2**18 if is_flat else 256, columns=list(roles.values())):
            yield _rows(_arrow_arrays(pa.table(batch), roles, before), units, empty.meta)
            before += len(batch)


def _numpy_arrays(table: Any, roles: dict[str, str]) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for role, name in roles.items():
        column = table[name]
        if role in _LABELS:
            arrays[role] = np.ma.MaskedArray(np.asarray(column), np.ma.getmask(column))
        else:
            arrays[role] = from_numpy_column(column, name)
    return arrays


def _fits_rows(source: Source) -> Iterator[Rows]:
    return _each_table(iter_extensions(source, 4 * BLOCK_BYTES, every=True), _extension_rows)


def _extension_rows(hdu: Any) -> Rows:
    with quiet_astropy():
        columns = hdu.columns
        roles, units = _layout(columns.names, {c.name: c.unit for c in columns})
        arrays = _numpy_arrays(hdu.data, roles)
        if "id" in roles and (null := columns[roles["id"]].null) is not None:
            arrays["id"] = np.ma.masked_equal(arrays["id"], null)
        return _rows(arrays, units, hdu.header)


def _xml_or_json_rows(source: Source) -> Iterator[Rows]:
    tables = iter_votable(source) if source.kind == "votable" else [read_json(source)]
    return _each_table(tables, _table_rows)


def _table_rows(table: Any) -> Rows:
    roles, units = _layout(table.colnames, {n: c.unit for n, c in table.columns.items()})
    return _rows(_numpy_arrays(table, roles), units, table.meta)


def _each_table(tables: Iterable[Any], read: Callable[[Any], Rows]) -> Iterator[Rows]:
    """The rows of all the tables that hold spectra, since a file may have a table a star."""
    refusals, found = [], False
    for table in tables:
        try:
            yield read(table)
            found = True
        except NotSpectrumError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
