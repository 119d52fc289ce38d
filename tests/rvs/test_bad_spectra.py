"""Bad input gets an error or a flagged row, and never costs other stars their results."""

import numpy as np
import pytest
from astropy import units as u
from specutils import Spectrum
from star_samples import DWARF, label_array, population, rebuilt, shift_in_errors

import gaiaspec_specutils as gs


@pytest.fixture(scope="module")
def star():
    return gs.simulate_rvs(DWARF, seed=0)


def test_no_uncertainties(star):
    with pytest.raises(gs.InputError, match="uncertaint"):
        gs.fit_labels(Spectrum(star.flux, star.spectral_axis))


@pytest.mark.parametrize("axis", [(500, 524, 2401), (866, 890, 2401), (336, 1020, 343)])
def test_wrong_band(axis):
    flat = np.ones(axis[2])
    spectrum = rebuilt(None, axis=np.linspace(*axis) * u.nm, flux=flat, error=flat / 100)
    with pytest.raises(gs.InputError, match="RVS band"):
        gs.fit_labels(spectrum)


@pytest.mark.parametrize(
    "options",
    [{"medium": "water"}, {"resolving_power": -5}, {"resolving_power": np.nan}, {"model": 3}],
)
def test_bad_options_are_named(star, options):
    with pytest.raises(gs.InputError, match=next(iter(options))):
        gs.fit_labels(star, **options)


@pytest.mark.parametrize("fill", [np.nan, 0.0, 1.0, -1.0, np.inf])
@pytest.mark.parametrize("bad", [[1], [0, 1, 2]])
def test_empty_spectra_give_flagged_rows(fill, bad):
    stack = gs.simulate_rvs(population(3), seed=0)
    flux = stack.data.copy()
    flux[bad] = fill
    result = gs.RVSFitter()(rebuilt(stack, flux=flux))
    table, good = result.table, np.setdiff1d(range(3), bad)
    assert set(table["flags"][bad]) == {"no_data"}
    assert not table["reliable"][bad].any()
    assert table["teff"].mask[bad].all()
    assert np.isnan(result.covariance[bad]).all()
    assert np.isnan(result.model_spectra().data[bad]).all()
    if len(good):
        assert shift_in_errors(table[good], gs.fit_labels(stack)[good]) < 0.01


@pytest.mark.parametrize("error", [0.0, -0.01, np.nan, np.inf])
def test_unusable_errors_give_a_flagged_row(star, error):
    assert gs.fit_labels(rebuilt(star, error=np.full(star.shape, error)))["flags"][0] == "no_data"


def test_an_empty_stack_gives_an_empty_table(star):
    table = gs.fit_labels(gs.simulate_rvs(population(2), seed=0)[:0])
    assert len(table) == 0
    assert table.colnames == gs.fit_labels(star).colnames


def test_spectra_that_are_not_of_cool_stars_are_never_reliable(star):
    rng = np.random.default_rng(0)
    wavelength = star.spectral_axis.value
    shapes = [np.ones(star.shape), 2 - star.data, star.data[::-1], 1 + np.sin(wavelength * 3) / 4]
    shapes += [rng.permutation(star.data), rng.lognormal(0, 8, star.shape)]
    for width in (0.3, 1.0):
        paschen = [846.96, 850.48, 854.77, 860.08, 866.74]
        lines = [np.exp(-(((wavelength - line) / width) ** 2)) for line in paschen]
        shapes.append(1 - np.linspace(0.03, 0.3, 5) @ lines)
    for snr in (30, 100, 500):
        flux = np.array(shapes) + rng.normal(0, 1 / snr, (len(shapes), len(wavelength)))
        table = gs.fit_labels(rebuilt(star, flux=flux, error=np.full(flux.shape, 1 / snr)))
        assert not table["reliable"].any()
        assert np.isnan(label_array(table)).all()


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_errors_in_another_unit_give_a_flagged_row(star, factor):
    errors = star.uncertainty.array * np.array([[factor], [1]])
    table = gs.characterize(rebuilt(star, flux=np.tile(star.data, (2, 1)), error=errors))
    assert list(table["reliable"]) == [False, True]
