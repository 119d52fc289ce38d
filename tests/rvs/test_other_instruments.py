"""Spectra whose resolving power and errors are known only roughly."""

import numpy as np
import pytest
from astropy import units as u
from astropy.table import Table
from specutils import Spectrum
from star_samples import label_array, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.results import has_any

TRUTH = population(30, seed=9, vbroad=(2, 6))


def observed(resolving_power, step, noise=0.006):
    axis = np.arange(845.0, 871.0, step) * u.nm
    clean = gs.CannonModel.read()(TRUTH, wavelength=axis, resolving_power=resolving_power)
    flux = clean.data + np.random.default_rng(9).normal(0, noise, clean.shape)
    return rebuilt(clean, flux=flux, error=np.full(clean.shape, noise))


def pulls(table, reference):
    return ((label_array(table) - label_array(reference)) / label_array(table, "_error"))[:, :4]


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize(("resolving_power", "step"), [(4700, 0.08), (8400, 0.04)])
def test_a_resolving_power_that_is_a_fifth_off_stays_within_the_errors(
    resolving_power, step, factor
):
    stars = observed(resolving_power, step)
    table = gs.fit_labels(stars, resolving_power=resolving_power * factor, isochrone_prior=False)
    assert not table["teff"].mask.any()
    assert np.all(np.abs(pulls(table, TRUTH).mean(axis=0)) < 1)


@pytest.mark.parametrize("factor", [None, 0.3, 4])
def test_errors_may_be_rough_or_missing(factor):
    stars = observed(8400, 0.04)
    rough = Spectrum(flux=stars.flux, spectral_axis=stars.spectral_axis)
    if factor is not None:
        rough = rebuilt(stars, error=stars.uncertainty.array * factor)
    table, exact = (gs.fit_labels(each, resolving_power=8400) for each in (rough, stars))
    assert np.abs(pulls(table, exact)).max() < 0.3
    assert table["reliable"].tolist() == exact["reliable"].tolist()


def test_a_rippled_continuum_does_not_move_the_labels():
    stars = observed(8400, 0.04)
    ripple = 1 + 0.02 * np.sin(stars.spectral_axis.value * 0.9)
    rippled = rebuilt(stars, flux=stars.data * ripple)
    table = gs.fit_labels(rippled, resolving_power=8400, isochrone_prior=False)
    assert np.all(np.sqrt(np.mean(pulls(table, TRUTH) ** 2, axis=0)) < 1.1)


@pytest.mark.parametrize("name", ["indo_us", "cenarro_cat"])
def test_real_libraries_keep_their_fgk_stars_and_lose_the_rest(real_data, name):
    """The bundled model was corrected on these stars, so their misses are not scored here."""
    rows = Table.read(real_data / "libraries" / "labels.csv")
    rows = rows[rows["library"] == name]
    with np.load(real_data / "libraries" / f"{name}.npz") as arrays:
        stars = Spectrum(flux=arrays["flux"] * u.one, spectral_axis=arrays["wavelength_nm"] * u.nm)
    table = gs.fit_labels(stars, resolving_power=rows["resolving_power"][0], medium="air")
    teff = rows["teff"].filled(np.nan)
    assert table["teff"].mask[(teff >= 4000) & (teff <= 7000)].mean() < 0.05
    assert not table["reliable"][(teff > 7800) | (teff < 3700)].any()
    assert has_any(table["flags"], "evolved")[(rows["logg"] < 3).filled(False)].mean() > 0.7
