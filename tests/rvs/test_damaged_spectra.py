"""Spectra that were altered before the fit get right labels, or a flag that names the cause."""

import numpy as np
import pytest
from damage_samples import GUARDS, altered, clipped_spline, filled, running_median, upper_envelope
from pair_samples import binaries, copies, flagged, with_emission
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from star_samples import DWARF, GIANT, numbers, population, rebuilt

import gaiaspec_specutils as gs


@pytest.fixture(scope="module")
def stars():
    labels = {name: [DWARF[name], GIANT[name]] * 2 for name in DWARF}
    return gs.simulate_rvs(labels, snr=150, seed=4)


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda flux: running_median(flux, 201), "renormalised"),
        (clipped_spline, "renormalised"),
        (upper_envelope, "renormalised"),
        (filled(0.0, 0.3), "filled_lines"),
        (filled(1.0, 0.15), "filled_lines"),
        (filled("linear", 1.0), "filled_lines"),
        (filled("cubic", 0.3), "filled_lines"),
        (lambda flux: (flux + 0.25) / 1.25, "flux_offset"),
        (lambda flux: (flux - 0.2) / 0.8, "flux_offset"),
        (lambda flux: gaussian_filter1d(flux, 3), "smoothed"),
        (lambda flux: uniform_filter1d(flux, 11), "smoothed"),
    ],
)
def test_damage_is_named(stars, change, flag):
    table = gs.fit_labels(altered(stars, change))
    assert flagged(table, flag).all() and not table["reliable"].any()
    assert not any(flagged(table, other).any() for other in GUARDS if other != flag)


@pytest.mark.parametrize("snr", [40, 200])
def test_no_width_of_running_median_leaves_wrong_reliable_labels(snr):
    truth = population(24)
    spectra = gs.simulate_rvs(truth, snr=snr, seed=snr)
    for width in (51, 101, 301, 701):
        table = gs.fit_labels(altered(spectra, lambda flux, w=width: running_median(flux, w)))
        for name in ("teff", "logg", "fe_h"):
            miss = np.abs(numbers(table[name]) - truth[name]) / numbers(table[f"{name}_error"])
            assert np.all(miss[table["reliable"]] < 3.5)


def test_a_shifted_star_is_tested_in_its_own_frame():
    spectra = copies(DWARF | {"velocity": 180.0}, 3, snr=150)
    assert flagged(gs.fit_labels(altered(spectra, clipped_spline)), "renormalised").all()


def test_variances_given_as_errors_are_flagged(stars):
    table = gs.fit_labels(rebuilt(stars, error=stars.uncertainty.array**2))
    assert flagged(table, "errors_too_small").all() and not table["reliable"].any()


def test_sound_spectra_raise_no_such_flag():
    spectra = gs.simulate_rvs(population(200), snr=np.geomspace(30, 5000, 200), seed=8)
    rotators = copies(DWARF | {"vbroad": 60.0}, 5)
    cautious = rebuilt(rotators, error=3 * rotators.uncertainty.array)
    sloping = rebuilt(rotators, flux=rotators.data * np.linspace(0.7, 1.4, 2401))
    for each in (spectra, rotators, cautious, sloping, with_emission(copies(count=5), 0.03)):
        table = gs.fit_labels(each)
        assert sum(flagged(table, flag).sum() for flag in GUARDS) <= len(table) // 100


def test_fit_labels_takes_no_double_lined_pair_for_a_giant():
    table = gs.fit_labels(binaries(90, count=10, snr=40))
    assert not table["reliable"].any() and flagged(table, "binary_candidate").sum() >= 8
    assert gs.fit_labels(copies(GIANT | {"vbroad": 30.0}, 5))["reliable"].all()
