"""Files to and from spectra and tables."""

from ..catalog.ids import as_source_ids, table_source_ids
from .arrow import from_arrow, to_arrow
from .batch import SpectrumBatch, join_runs, stack_batches
from .layouts import NotSpectrumError
from .paths import PathLike, atomic_path, check_output, expand_paths, output_format
from .registry import file_product
from .spectra import is_compact, iter_spectra, parse_spectra, read_spectra, table_spectra, write_spectra
from .spectrum import GaiaSpectrum, to_batches, to_spectrum
from .tables import check_chunk_size, is_id_list, iter_arrow, iter_table, read_ids, read_table, row_groups
from .writer import write_chunks, write_table

__all__ = [
    *("GaiaSpectrum", "SpectrumBatch", "iter_spectra", "read_spectra", "write_spectra"),
    *("iter_table", "read_ids", "read_table", "write_table"),
]
