"""How the fit's inner loops are compiled, and the small linear algebra that they share.

The matrices of one star are so small that BLAS spends its time packing them: these loops are
several times quicker. Kernels allocate nothing and check no index; their callers size the arrays.
"""

import ctypes
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

#: `multiply` works on this many rows at once.
ROW_BLOCK = 6
#: Rows of float32 are padded to whole vectors of this many values.
VECTOR = 16
#: The columns of a block that fills the processor's registers.
_WIDE = 2 * VECTOR if binding.get_host_cpu_features().get("avx512f") else VECTOR

#: Keeps a scalar from turning a loop over float32 into one over float64.
f32 = cast(Callable[[float], float], np.float32)

F = TypeVar("F", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},  # NaN and infinity keep their meaning.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # No reference counts, which would cost more than the arithmetic.
}
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def inner(function: F) -> F:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(function, **options))


def kernel(function: F) -> F:
    """Compile a function on its first call, and keep the machine code for later processes."""
    # Numba would not notice a change in a function that this one calls from another file.
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        compiled.enable_caching()
    return cast(F, compiled)


def _empty(*shape: int) -> np.ndarray:
    """Room for float32 that is aligned in memory to a whole vector."""
    size = math.prod(shape)
    memory = np.empty(size + VECTOR, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) // 4 % VECTOR
    return memory[start : start + size].reshape(shape)


def vectors(*shape: int) -> np.ndarray:
    """Zeros of float32, whose rows are padded to whole vectors and aligned in memory."""
    result = _empty(*shape[:-1], -(-shape[-1] // VECTOR) * VECTOR)
    result.fill(0)
    return result


def as_vectors(values: np.ndarray) -> np.ndarray:
    """A copy of some values, laid out as by `vectors`."""
    result = vectors(*values.shape)
    result[..., : values.shape[-1]] = values
    return result


@intrinsic(prefer_literal=True)
def _block(_: Any, left: Any, right: Any, out: Any, i: Any, j: Any, add: Any, width: Any) -> Any:
    """`multiply` for the block of `ROW_BLOCK` rows by ``width`` columns at row i and column j.

    The sums stay in vector registers, which Numba's own loops do not achieve.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), width.literal_value)
        first_row, column, adding = arguments[3:6]
        arrays = [
            context.make_array(t)(context, builder, a)
            for t, a in zip(signature.args[:3], arguments, strict=False)
        ]

        def address(array: int, *index: Any, kind: Any = vector) -> Any:
            item = cgutils.get_item_pointer(
                context, builder, signature.args[array], arrays[array], index
            )
            return builder.bitcast(item, kind.as_pointer())

        last = builder.sub(builder.extract_value(arrays[0].shape, 0), first_row.type(1))
        rows = [builder.add(first_row, first_row.type(n)) for n in range(ROW_BLOCK)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        before = [builder.load(address(2, row, column), align=4) for row in rows]
        sums = [
            cgutils.alloca_once_value(builder, builder.select(adding, b, vector(None)))
            for b in before
        ]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
            values = builder.load(address(1, loop.index, column), align=4)
            for row, total in zip(rows, sums, strict=True):
                factor = builder.load(address(0, row, loop.index, kind=vector.element))
                factor = builder.insert_element(vector(None), factor, cgutils.int32_t(0))
                factor = builder.shuffle_vector(
                    factor, factor, ir.VectorType(cgutils.int32_t, vector.count)(None)
                )
                term = builder.fmul(factor, values, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(2, row, column), align=4)

    return numba.void(left, right, out, numba.intp, numba.intp, numba.boolean, width), generate


@register_jitable(**_OPTIONS)  # Unlike `inner`, it is not compiled anew for constant arguments.
def multiply(
    left: np.ndarray, right: np.ndarray, out: np.ndarray, start: int, stop: int, add: bool
) -> None:
    """Put some columns of ``left @ right`` in ``out``, or add them to it.

    The arrays are float32, and the columns are whole vectors.
    """
    while start < stop:
        wide = stop - start >= _WIDE
        for i in range(0, len(left), ROW_BLOCK):
            if wide:
                _block(left, right, out, i, start, add, _WIDE)  # type: ignore[call-arg]
            else:
                _block(left, right, out, i, start, add, VECTOR)  # type: ignore[call-arg]
        start += _WIDE if wide else VECTOR


def matmul(left: np.ndarray, right: np.ndarray, columns: int | None = None) -> np.ndarray:
    """``left @ right``, or its first columns, for a ``right`` from `as_vectors`, padded alike."""
    width = right.shape[1] if columns is None else min(columns + -columns % VECTOR, right.shape[1])
    out = _empty(len(left), width)
    _matmul(np.ascontiguousarray(left, np.float32).reshape(len(left), len(right)), right, out)
    return out


@kernel
def _matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    multiply(left, right, out, 0, out.shape[1], False)


@inner
def products(rows: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """The Gram matrix ``(rows * weight) @ rows.T``, of as many rows as ``out`` has."""
    last = len(out) - 1
    for i in range(len(out)):
        for k in range(0, i + 1, 4):
            k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            a = b = c = d = f32(0)
            for j in range(len(weight)):
                weighted = rows[i, j] * weight[j]
                a += weighted * rows[k, j]
                b += weighted * rows[k1, j]
                c += weighted * rows[k2, j]
                d += weighted * rows[k3, j]
            out[i, k], out[i, k1], out[i, k2], out[i, k3] = a, b, c, d
        for k in range(i):
            out[k, i] = out[i, k]


@inner
def factorise(gram: np.ndarray, diagonal: np.ndarray, out: np.ndarray) -> None:
    """The LDL' factors of a Gram matrix's curvature, with something added along its diagonal.

    ``out`` gets L below its diagonal, one over D on it, and DL' above it.
    """
    for i in range(len(diagonal)):
        for j in range(i + 1):
            value = gram[i, j] + (diagonal[i] if i == j else 0.0)
            for k in range(j):
                value -= out[k, i] * out[j, k]
            if i == j:
                out[i, i] = 1 / value
            else:
                out[j, i], out[i, j] = value, value * out[j, j]


@inner
def substitute(factors: np.ndarray, values: np.ndarray) -> None:
    """Solve, in place, the equations whose matrix `factorise` has factorised."""
    for i in range(len(values)):
        value = values[i]
        for k in range(i):
            value -= factors[i, k] * values[k]
        values[i] = value
    for i in range(len(values) - 1, -1, -1):
        value = values[i]
        for k in range(i + 1, len(values)):
            value -= factors[i, k] * values[k]
        values[i] = value * factors[i, i]
