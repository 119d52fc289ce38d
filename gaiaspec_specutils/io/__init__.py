"""Files to and from spectra and tables. The names outside ``__all__`` serve the other folders."""

# ruff: noqa: F401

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
    "SpectrumBatch",
    "iter_spectra",
    "iter_table",
    "read_ids",
    "read_spectra",
    "read_table",
    "write_spectra",
    "write_table",
]

#: What needs specutils, which takes seconds to import, is loaded on first use.
_LAZY = {
    "registry": ("file_product",),
    "spectra": ("is_compact", "iter_spectra", "parse_spectra", "read_spectra", "table_spectra"),
    "spectrum": ("GaiaSpectrum", "to_batches", "to_spectrum"),
    "writers.spectra": ("write_spectra",),
}


def __getattr__(name: str) -> object:
    for module, names in _LAZY.items():
        if name in names:
            importlib.import_module(".registry", __name__)  # adds Gaia's formats to specutils
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
