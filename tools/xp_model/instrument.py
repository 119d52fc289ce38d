"""Measuring XP's noise, Gaia's G passband and the intrinsic G - Ks of stars."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline, RegularGridInterpolator
from scipy.optimize import least_squares, nnls

from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.stellar import dust
from gaiaspec_specutils.xp.instrument import Instrument
from gaiaspec_specutils.xp.training.extinction import colour_terms, per_excess

from .data import field_stars

#: Stars behind a column of less than this A_V set the zero of the colours.
CLEAR_SKY = 0.2
#: The weight of MIST's colour of a star, where that of an observed, nearly unreddened one is 1.
MIST_WEIGHT = 0.05


def measure(
    data: Path, design: np.ndarray, batch: SpectrumBatch, table: pd.DataFrame
) -> Instrument:
    """The instrument, from training stars and from unlabelled faint ones."""
    field, errors = field_stars(data, design)
    passband = g_passband(batch, table["phot_g_mean_mag"].to_numpy(float))
    faint = field.flux @ passband < 10 ** (-0.4 * 15)
    modes = design * np.median(errors[faint], axis=0)[:, None]
    modes = (modes / np.linalg.norm(modes, axis=0)).astype(np.float32)
    bright = batch[:: len(batch) // faint.sum()]
    law = variance_law(
        np.vstack([bright.flux, field.flux[faint]]), np.vstack([bright.error, field.error[faint]])
    )
    return Instrument(batch.wavelength, modes, law, passband, intrinsic_colour(data, table))


def g_passband(batch: SpectrumBatch, magnitude: np.ndarray) -> np.ndarray:
    """The smooth, positive weights that best give the catalogue's G."""
    knots = np.linspace(330 - 2 * 87, 1026 + 2 * 87, 13)
    splines = BSpline.design_matrix(batch.wavelength, knots, 2).toarray()
    terms = batch.flux @ splines * 10 ** (0.4 * magnitude[:, None]) * 1e8
    keep = np.ones(len(terms), bool)
    for limit in (0.2, 0.05, 0.03):
        weights = nnls(terms[keep], np.ones(keep.sum()))[0]
        keep = np.abs(terms @ weights - 1) < limit
    return splines @ weights * 1e8


def variance_law(flux: np.ndarray, error: np.ndarray) -> np.ndarray:
    """In each pixel, the median variance as background, photon noise and a share of the flux."""
    unit, law = 1e-18, []
    for values, errors in zip(flux.T.clip(0) / unit, error.T / unit, strict=True):
        powers = np.vander(values, 3, increasing=True)
        fit = least_squares(
            lambda logs, p=powers, e=errors: np.log(p @ np.exp(logs) / e**2),
            np.log([0.1, 0.01, 1e-5]),
            bounds=(-20, 10),
            loss="soft_l1",
            f_scale=0.3,
            ftol=1e-4,
        )
        law.append(np.exp(fit.x) * unit ** np.array([2.0, 1, 0]))
    return np.transpose(law)


def intrinsic_colour(data: Path, table: pd.DataFrame) -> np.ndarray:
    """A polynomial that follows real stars where the sky is clear, and MIST where none is."""
    labels = table[["teff", "logg", "fe_h"]].to_numpy(float)
    grid = np.load(data / "isochrones" / "bolometric_corrections.npz")
    bands, unreddened = list(grid["bands"]), grid["bc"][:, :, :, 0]
    colours = unreddened[..., bands.index("2MASS_Ks")] - unreddened[..., bands.index("Gaia_G_EDR3")]
    mist = RegularGridInterpolator(
        (grid["teff"], grid["logg"], grid["feh"]), colours.transpose(1, 2, 0)
    )
    predicted = mist(np.nan_to_num(labels).clip(max=12000))

    observed = (table["phot_g_mean_mag"] - table["ks_m"]).to_numpy(float)
    column = dust.whole_column(table["l"].to_numpy(), table["b"].to_numpy())[0]
    clear = (column < CLEAR_SKY) & np.isfinite(observed) & (labels[:, 0] < 7000)
    in_g = column * dust.observed_band_ratios(table["bp_rp"].to_numpy(float), column)[0]
    in_front = np.where(labels[:, 1] > 4.2, 0.6, 1.0)  # dwarfs lie within the dust layer
    dereddened = observed - in_front * in_g / per_excess(observed)

    terms = np.vstack([colour_terms(labels), colour_terms(labels[clear])])
    colour = np.r_[predicted, dereddened[clear]]
    prior = weight = np.r_[np.full(len(labels), MIST_WEIGHT), np.ones(clear.sum())]
    for _ in range(10):  # Huber's reweighting
        root = np.sqrt(weight)
        coefficients = np.linalg.lstsq(terms * root[:, None], colour * root, rcond=1e-7)[0]
        weight = prior / np.maximum(np.abs(terms @ coefficients - colour) / 0.1, 1)
    return coefficients
