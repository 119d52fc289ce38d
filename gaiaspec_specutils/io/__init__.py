"""Files to and from spectra and tables."""

from ..catalog.ids import as_source_ids, table_source_ids
from . import registry  # noqa: F401 (registers the formats)
from .arrow import from_arrow, to_arrow
from .batch import SpectrumBatch
from .convert import to_batches
from .grids import stack_batches
from .layouts import NotSpectrumError
from .paths import atomic_path, check_output, expand_paths, output_format
from .spectra import iter_spectra, parse_spectra, read_spectra, write_spectra
from .spectrum import GaiaSpectrum, to_spectrum
from .table_writer import write_table
from .tables import iter_table, read_ids, read_table

__all__ = [
    "GaiaSpectrum",
    "NotSpectrumError",
    "SpectrumBatch",
    "as_source_ids",
    "atomic_path",
    "check_output",
    "expand_paths",
    "from_arrow",
    "iter_spectra",
    "iter_table",
    "output_format",
    "parse_spectra",
    "read_ids",
    "read_spectra",
    "read_table",
    "stack_batches",
    "table_source_ids",
    "to_arrow",
    "to_batches",
    "to_spectrum",
    "write_spectra",
    "write_table",
]
