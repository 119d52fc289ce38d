"""The real spectra and labels that the bundled XP model is made from."""

from pathlib import Path

import numpy as np
import pandas as pd

from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.io.layouts import XP_UNIT

_NAMES = {"teff_ref": "teff", "logg_ref": "logg", "feh_ref": "fe_h", "alpha_m_ref": "alpha_fe"}


def labelled_stars(data: Path) -> tuple[SpectrumBatch, pd.DataFrame]:
    """The spectra of APOGEE stars, and their rows. APOGEE's [alpha/M] stands for [alpha/Fe]."""
    table = pd.read_parquet(data / "xp" / "labels.parquet").rename(columns=_NAMES)
    files = [np.load(path) for path in sorted((data / "xp").glob("flux_*.npz"))]
    flux, error = (
        np.concatenate([file[name] * file["medflux"][:, None] for file in files])
        for name in ("flux", "flux_error")
    )
    ids = np.ma.MaskedArray(table["source_id"].to_numpy(), mask=False)
    return SpectrumBatch(files[0]["wavelength_nm"], flux, error, ids, unit=XP_UNIT), table


def field_stars(data: Path, design: np.ndarray) -> tuple[SpectrumBatch, np.ndarray]:
    """Unlabelled stars down to the archive's limit, and the errors of their coefficients.

    ``design`` turns coefficients into flux. The coefficients' correlations are not known.
    """
    file = np.load(data / "xp" / "coefficients_unlabelled.npz")
    coefficients, errors = (
        np.hstack([file[f"{band}_{name}"] for band in ("bp", "rp")]).astype(float)
        for name in ("coefficients", "coefficient_errors")
    )
    flux, error = coefficients @ design, np.sqrt(errors**2 @ design**2)
    ids = np.ma.MaskedArray(file["source_id"], mask=False)
    return SpectrumBatch(np.arange(336.0, 1021, 2), flux, error, ids, unit=XP_UNIT), errors
