"""Files to and from spectra and tables."""

from .arrow import from_arrow, to_arrow
from .batch import SpectrumBatch
from .convert import to_batches
from .grids import stack_batches
from .ids import as_source_ids, table_source_ids
from .paths import atomic_path, check_output, expand_paths, output_format
from .spectrum import GaiaSpectrum, to_spectrum
from .table_writer import write_table
from .tables import iter_table, read_ids, read_table
