"""Continuous XP spectra, sampled by GaiaXPy."""

import tempfile
from pathlib import Path

import numpy as np

from ..catalog.ids import as_source_ids
from ..exceptions import import_extra
from .batch import SpectrumBatch
from .layouts import XP_UNIT
from .source import Source, quiet_astropy

_SUFFIXES = {"fits": ".fits", "votable": ".xml"}


def sample_continuous(source: Source) -> SpectrumBatch:
    """Calibrate a file of XP coefficients on the archive's grid.

    GaiaXPy is given a file, since with ids it would go online, and it tells formats by extension.
    """
    gaiaxpy = import_extra("gaiaxpy", "xp")
    content = source.read()
    suffix = _SUFFIXES.get(source.kind, ".ecsv" if b"%ECSV" in content[:20] else ".csv")
    with tempfile.TemporaryDirectory() as folder, quiet_astropy():
        path = Path(folder, f"continuous{suffix}")
        path.write_bytes(content)
        frame, wavelength = gaiaxpy.calibrate(str(path), save_file=False, disable_info=True)
    return SpectrumBatch(
        np.asarray(wavelength, np.float64),
        np.stack(frame["flux"].tolist()),
        np.stack(frame["flux_error"].tolist()),
        as_source_ids(frame["source_id"].tolist()),
        unit=XP_UNIT,
    )
