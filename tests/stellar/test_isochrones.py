"""The bundled grid, against the Sun and the standard dwarf sequence."""

import numpy as np
import pytest

from gaiaspec_specutils.stellar import isochrones, main_sequence, relations

SUN = np.array([5772.0]), np.array([4.438]), np.array([0.0])


def test_the_grid_is_small_and_names_its_sources():
    assert isochrones.GRID_PATH.stat().st_size < 4e6
    with np.load(isochrones.GRID_PATH) as stored:
        assert stored["version"] == isochrones.GRID_VERSION
        assert "MIST" in str(stored["provenance"])


def test_the_population_is_sorted_and_normalised_at_each_metallicity():
    stars = isochrones.population()
    assert np.all(np.diff(stars.fe_h * 100 + stars.ln_teff) >= 0)
    assert -1 < stars.logg.min() < stars.logg.max() < 5.6
    which = np.unique(stars.fe_h, return_inverse=True)[1]
    assert np.allclose(np.bincount(which, stars.weight), 1, atol=0.02)


def test_the_sun_lies_on_the_grid():
    assert relations.colour(*SUN) == pytest.approx(0.82, abs=0.01)
    correction = relations.bolometric_correction(*SUN)
    assert relations.log_luminosity(4.67, correction) == pytest.approx(0, abs=0.002)
    assert relations.log_mass(SUN[0], 0.0, 0.0) == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("logg", [1.5, 3.0, 4.5])
def test_the_colour_falls_with_temperature(logg):
    assert np.all(np.diff(relations.colour(np.linspace(3300, 9000, 500), logg, 0.0)) < 0)


def test_the_grid_agrees_with_the_dwarf_sequence():
    teff = np.linspace(3800, 7500, 30)
    log_luminosity = relations.dwarf_band(teff, 0.0)[0]
    log_mass = relations.log_mass(teff, log_luminosity, 0.0)
    assert np.allclose(log_mass * np.log(10), main_sequence.log_mass(teff), atol=0.07)


def test_an_unknown_label_gives_an_unknown_colour():
    assert np.isnan(relations.colour(np.array([np.nan, 5000]), 4.5, 0.0)).tolist() == [True, False]
