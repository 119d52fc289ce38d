"""Files to and from spectra and tables."""

import importlib
from typing import TYPE_CHECKING

from .arrow import from_arrow, table_meta, to_arrow
from .batch import SpectrumBatch, stack_batches
from .layouts import NotSpectrumError
from .paths import PathLike, atomic_path, check_output, expand_paths, output_format
from .tables import (
    check_chunk_size,
    extra_content,
    is_id_list,
    iter_arrow,
    iter_table,
    read_ids,
    read_table,
    row_groups,
)
from .writers.tables import write_chunks, write_table

if TYPE_CHECKING:
    from .registry import file_product
    from .spectra import is_compact, iter_spectra, parse_spectra, read_spectra, table_spectra
    from .spectrum import GaiaSpectrum, to_batches, to_spectrum
    from .writers.spectra import write_spectra

__all__ = [
    "GaiaSpectrum",
    "NotSpectrumError",
    "PathLike",
    "SpectrumBatch",
    "atomic_path",
    "check_chunk_size",
    "check_output",
    "expand_paths",
    "extra_content",
    "file_product",
    "from_arrow",
    "is_compact",
    "is_id_list",
    "iter_arrow",
    "iter_spectra",
    "iter_table",
    "output_format",
    "parse_spectra",
    "read_ids",
    "read_spectra",
    "read_table",
    "row_groups",
    "stack_batches",
    "table_meta",
    "table_spectra",
    "to_arrow",
    "to_batches",
    "to_spectrum",
    "write_chunks",
    "write_spectra",
    "write_table",
]


def __getattr__(name: str) -> object:
    """Load what needs specutils on first use, since importing it takes seconds."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = (".registry", ".spectra", ".spectrum", ".writers.spectra")
    modules = [importlib.import_module(home, __name__) for home in homes]
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
