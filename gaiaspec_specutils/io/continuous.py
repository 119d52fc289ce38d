"""Continuous XP spectra, sampled by GaiaXPy."""

import numpy as np

from ..exceptions import import_extra
from .batch import SpectrumBatch
from .layouts import XP_UNIT


def sample_continuous(columns: dict[str, np.ndarray]) -> SpectrumBatch:
    """Calibrate XP coefficients, under the archive's column names, on the archive's grid."""
    import pandas as pd

    def cells(values: np.ndarray) -> list[object]:
        return [row if np.ndim(row) == 0 or not np.isnan(row).all() else np.nan for row in values]

    ids = np.ma.asarray(columns["source_id"])
    frame = pd.DataFrame({name: cells(values) for name, values in columns.items()})
    frame["source_id"] = np.arange(len(ids))
    gaiaxpy = import_extra("gaiaxpy", "xp")
    frame, wavelength = gaiaxpy.calibrate(frame, save_file=False, disable_info=True)
    flux, error = (np.stack(frame[name].tolist()) for name in ("flux", "flux_error"))
    return SpectrumBatch(np.asarray(wavelength, np.float64), flux, error, ids, XP_UNIT)
