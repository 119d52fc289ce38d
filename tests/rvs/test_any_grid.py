"""Spectra that each have their own wavelength grid."""

import tracemalloc

import numpy as np
import pytest
from astropy import units as u
from astropy.nddata import StdDevUncertainty
from specutils import Spectrum
from star_samples import DWARF, LABELS, label_array, numbers

import gaiaspec_specutils as gs

STAR = DWARF | {"vbroad": 12.0}
EVEN = np.arange(845.5, 870.5, 0.013)
GRIDS = {
    "even": EVEN,
    "logarithmic": np.geomspace(845.5, 870.5, 3000),
    "coarse": np.arange(845.5, 870.5, 0.055),
    "two steps": np.r_[np.arange(845.5, 858, 0.008), np.arange(858, 870.5, 0.016)],
    "gaps": EVEN[(np.abs(EVEN - 857.3) > 0.8) & (np.abs(EVEN - 862) > 0.11)],
    "ragged": EVEN + np.random.default_rng(0).uniform(-0.002, 0.002, len(EVEN)),
    "short": EVEN[(EVEN > 847.9) & (EVEN < 868.1)],
    "half": EVEN[EVEN < 859.3],
}


def observed(wavelength, velocity, noise, seed=0):
    model = gs.CannonModel.read()
    flux = model(STAR | {"velocity": velocity}, wavelength=wavelength * u.nm).data
    flux = flux + np.random.default_rng(seed).normal(0, noise, len(flux))
    error = StdDevUncertainty(np.full(len(flux), 0.005))
    return Spectrum(flux=flux * u.one, spectral_axis=wavelength * u.nm, uncertainty=error)


@pytest.mark.parametrize("velocity", [0.0, 5.3, -47.0, 333.0])
@pytest.mark.parametrize("grid", GRIDS)
def test_a_noiseless_star_is_recovered_on_any_grid(grid, velocity):
    table = gs.fit_labels(observed(GRIDS[grid], velocity, 0.0), isochrone_prior=False)
    miss = label_array(table)[0] - [STAR[name] for name in LABELS]
    assert np.all(np.abs(miss) < 0.2 * label_array(table, "_error_stat")[0])
    assert numbers(table["velocity"]) == pytest.approx([velocity], abs=0.05)
    assert table["chi2"][0] < 2


def own_grids(count):
    return [observed(EVEN + 0.0007 * star, 20.0 * (star % 5), 0.005, star) for star in range(count)]


def test_a_star_gives_the_same_result_alone_and_among_other_grids():
    stars = own_grids(9)
    result = gs.RVSFitter(threads=2)(stars)
    alone = [label_array(gs.fit_labels(star))[0] for star in stars[::-1]]
    np.testing.assert_allclose(label_array(result.table), alone[::-1], rtol=1e-6)
    for star, model in zip(stars, result.model_spectra(), strict=True):
        assert np.nanstd((star.data - model.data)[100:-100]) == pytest.approx(0.005, rel=0.1)


def test_memory_does_not_grow_with_the_number_of_grids():
    stars, fitter, peaks = own_grids(60), gs.RVSFitter(threads=1), []
    fitter(stars[:5])
    for some in (stars[5:25], stars[::-1]):
        tracemalloc.start()
        fitter(some)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 40 * 50_000
