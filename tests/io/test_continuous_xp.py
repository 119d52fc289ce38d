"""Continuous XP spectra against GaiaXPy's own calibration."""

import numpy as np
import pandas as pd
import pytest
from xp_samples import coefficients

import gaiaspec_specutils as gs
from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import to_batches

gaiaxpy = pytest.importorskip("gaiaxpy")


def read(frame, tmp_path):
    frame.to_parquet(tmp_path / "continuous.parquet")
    return gs.read_spectra(tmp_path / "continuous.parquet", "xp")


def assert_as_gaiaxpy(spectra, given):
    expected, wavelength = gaiaxpy.calibrate(given, save_file=False, disable_info=True)
    (batch,) = to_batches(spectra)
    np.testing.assert_allclose(batch.wavelength, wavelength)
    assert batch.source_id.tolist() == expected["source_id"].tolist()
    error = np.stack(expected["flux_error"])
    np.testing.assert_allclose(batch.error, error, rtol=1e-3)
    np.testing.assert_allclose(batch.flux / error, np.stack(expected["flux"]) / error, atol=1e-3)


def test_stars_with_both_bands_or_one_are_as_gaiaxpy_gives_them(tmp_path):
    frame = coefficients(6)
    for row, band in ((1, "bp"), (4, "rp")):
        for name in frame.filter(like=f"{band}_"):
            frame[name] = frame[name].where(frame.index != row)
    spectra = read(frame, tmp_path)
    assert np.isnan(spectra.data).any(axis=1).tolist() == [i in (1, 4) for i in range(6)]
    assert_as_gaiaxpy(spectra, frame)


def test_dr4_coefficients_are_sampled_but_not_judged_by_the_dr3_model(tmp_path):
    frame = coefficients(2, bp_bases=51).assign(solution_id=4545785689505005568)
    spectra = read(frame, tmp_path)
    assert_as_gaiaxpy(spectra, frame)
    with pytest.raises(InputError, match="DR4"):
        gs.fit_xp(spectra)


def test_missing_or_short_columns_are_named(tmp_path):
    frame = coefficients(2)
    with pytest.raises(InputError, match="lack rp_coefficient_correlations"):
        read(frame.drop(columns="rp_coefficient_correlations"), tmp_path)
    frame["bp_coefficient_errors"] = pd.Series([np.ones(20)] * 2)
    with pytest.raises(InputError, match="bp_coefficient_errors must hold 55"):
        read(frame, tmp_path)


@pytest.mark.parametrize(
    "name", ["XP_CONTINUOUS_RAW.fits", "XP_CONTINUOUS_RAW_with_missing_BP.csv"]
)
def test_real_files_are_as_gaiaxpy_gives_them(real_data, name):
    path = real_data / "formats" / "gaiaxpy" / name
    spectra = gs.read_spectra(path, "xp")
    assert_as_gaiaxpy(spectra, str(path))
    # An M5.5 dwarf, a white dwarf and a star without BP are all beyond the model.
    assert not gs.fit_xp(spectra)["reliable"].any()
