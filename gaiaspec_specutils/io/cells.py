"""Columns of any origin as the float arrays of a spectrum, including array cells in text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from . import limits
from .arrow import to_numpy
from .convert import as_floats
from .text import MISSING

_GAPS = pa.array(["null", "", "None", "NULL", "--"])


def from_arrow_column(column: pa.ChunkedArray, name: str, before: int = 0) -> np.ndarray:
    """Numbers as a 1-D array, or lists and cells such as ``"[1.0,null]"`` as a 2-D one.

    ``before`` is the number of the file's rows above these, for messages.
    """
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_floating(array.type):
        return as_floats(array.to_numpy(zero_copy_only=False))
    if array.type in (pa.string(), pa.large_string()):
        return _parse_cells(array, name, before)
    if pa.types.is_nested(array.type):
        return _from_lists(array, array.flatten())
    values, mask = to_numpy(array)
    return as_floats(values) if mask is None else np.where(mask, np.nan, values)


def from_numpy_column(column: np.ndarray, name: str) -> np.ndarray:
    """The same for a column from FITS or VOTable, where arrays may be objects."""
    values, mask = np.asarray(column), np.ma.getmask(column)
    if values.dtype.kind in "US":
        return _parse_cells(pa.array(values.astype(str)), name)
    if values.dtype.kind == "O":
        cells = [np.ma.filled(np.ma.atleast_1d(cell), np.nan) for cell in values]
        flat = np.concatenate([as_floats(cell) for cell in cells] or [np.empty(0)])
        return _reshape(flat, np.array([cell.size for cell in cells]))
    return np.where(mask, np.nan, as_floats(values)) if mask.any() else as_floats(values)


def _parse_cells(text: pa.Array, name: str, before: int = 0) -> np.ndarray:
    if pc.min(pc.binary_length(text)).as_py() in range(5):
        text = pc.if_else(pc.is_in(text, _GAPS), None, text)
    opened = pc.or_(pc.starts_with(text, "["), pc.starts_with(text, "("))
    if not pc.all(opened, min_count=0).as_py():
        odd = pc.invert(pc.match_substring_regex(text, r"^([\[(].*|[+-]?\d*\.?\d+([eE].?\d+)?)$"))
        odd = pc.and_(odd, pc.invert(pc.is_in(text, pa.array(MISSING))))
        row = pc.index(odd if pc.any(odd).as_py() else pc.invert(opened), True).as_py()
        raise InputError(
            f"column {name!r} must hold numbers with one kind of decimal mark and no thousands "
            f"separators, not {text[row].as_py()[:30]!r} as in data row {before + row + 1}"
        )
    if not pc.all(pc.or_(pc.ends_with(text, "]"), pc.ends_with(text, ")")), min_count=0).as_py():
        raise InputError(f"the file is cut off or damaged: an array in {name!r} is not closed")
    inner = pc.ascii_trim(text, "[]() ")
    if pc.min(pc.binary_length(inner)).as_py() == 0:
        inner = pc.if_else(pc.equal(inner, ""), None, inner)
    if (parsed := _parse_in_place(inner)) is not None:
        return parsed
    lists = pc.split_pattern(inner, ",")
    words = pc.ascii_trim_whitespace(lists.flatten())
    words = pc.if_else(pc.is_in(words, _GAPS), None, words)
    return _from_lists(lists, words.cast(pa.float32()))


def _parse_in_place(cells: pa.Array) -> np.ndarray | None:
    """Parse cells like ``1.0,-2.0,null`` without cutting them up; None for any other spelling.

    Each comma becomes a leading zero of the number after it, so that the text, as it lies, is an
    Arrow array of numbers. This takes half the time of splitting it.
    """
    if cells.null_count or cells.type != pa.string():
        return None
    bounds = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    original = np.frombuffer(cells.buffers()[2], np.uint8, bounds[-1])
    is_start = original == ord(",")
    if is_start[bounds[1:] - 1].any():
        return None
    is_start[bounds[:-1]] = True
    starts = np.flatnonzero(is_start)
    firsts = np.searchsorted(starts, bounds)
    leading = original.take(starts + 1, mode="clip")
    leading[firsts[:-1]] = original[bounds[:-1]]
    odd = np.flatnonzero(leading - ord("0") > 9)  # unsigned, so this is all but the digits
    signs = starts[np.setdiff1d(odd[leading[odd] == ord("-")], firsts, assume_unique=True)]
    after_signs = original.take(signs + 2, mode="clip")
    if not np.isin(leading[odd], list(b"-nN")).all() or (after_signs - ord("0") > 9).any():
        return None
    text = original.copy()
    text[starts] = ord("0")
    text[bounds[:-1]] = original[bounds[:-1]]
    text[signs], text[signs + 1] = ord("-"), ord("0")
    offsets = np.append(starts.astype(np.int32), bounds[-1])
    valid = np.packbits(leading <= ord("9"), bitorder="little")
    buffers = [pa.py_buffer(array) for array in (valid, offsets, text)]
    numbers = pa.Array.from_buffers(pa.string(), starts.size, buffers).cast(pa.float32())
    return _reshape(numbers.to_numpy(zero_copy_only=False), np.diff(firsts))


def _from_lists(lists: pa.Array, flat: pa.Array) -> np.ndarray:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return _reshape(as_floats(flat.to_numpy(zero_copy_only=False)), lengths)


def _reshape(flat: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Rows of these lengths as a 2-D array. An empty row is all NaN."""
    width = int(lengths.max(initial=0))
    if width > limits.MAX_PIXELS or width * len(lengths) > limits.MAX_WHOLE_BYTES // 8:
        raise InputError(f"a spectrum has more than the limit of {limits.MAX_PIXELS:,} pixels")
    full = lengths == width
    if full.all():
        return flat.reshape(len(lengths), width)
    if lengths[~full].any():
        raise InputError(f"its arrays differ in length: {lengths[~full].max()} and {width}")
    result = np.full((len(lengths), width), np.nan, flat.dtype)
    result[full] = flat.reshape(-1, width)
    return result
