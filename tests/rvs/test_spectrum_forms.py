"""The same star gives the same labels in whatever form its spectrum comes."""

import warnings

import numpy as np
import pytest
import specutils
from astropy import units as u
from astropy.nddata import InverseVariance, VarianceUncertainty
from specutils import SpectralRegion, Spectrum, SpectrumCollection, SpectrumList, analysis
from specutils import manipulation as manipulate
from specutils.utils.wcs_utils import vac_to_air
from star_samples import (
    DWARF,
    GIANT,
    label_array,
    numbers,
    population,
    rebuilt,
    shift_in_errors,
)

import gaiaspec_specutils as gs


@pytest.fixture(scope="module")
def star():
    return gs.simulate_rvs(DWARF, snr=120, seed=1)


@pytest.fixture(scope="module")
def plain(star):
    return gs.fit_labels(star)


@pytest.mark.parametrize(("scale", "tilt"), [(1000, 0), (1e-30, 0), (1, 0.05), (3, -0.3)])
def test_scale_and_tilt_do_not_move_the_labels(scale, tilt):
    stack = gs.simulate_rvs(population(30), snr=150, seed=2)
    factor = scale * (1 + tilt * np.linspace(-1, 1, stack.shape[1]))
    changed = rebuilt(stack, flux=stack.data * factor, error=stack.uncertainty.array * factor)
    assert shift_in_errors(gs.fit_labels(changed), gs.fit_labels(stack)) < 0.25


@pytest.mark.parametrize("unit", [u.AA, u.um, u.GHz, u.eV, u.cm**-1])
def test_any_spectral_unit_and_order(star, plain, unit):
    axis = star.spectral_axis.quantity.to(unit, u.spectral())
    assert shift_in_errors(gs.fit_labels(rebuilt(star, axis=axis)), plain) < 0.01
    flipped = rebuilt(
        star, axis=axis[::-1], flux=star.data[::-1], error=star.uncertainty.array[::-1]
    )
    result = gs.RVSFitter()(flipped)
    assert shift_in_errors(result.table, plain) < 0.01
    assert np.std((flipped - result.model_spectra()).data) < 1.1 / 120


@pytest.mark.parametrize("hidden", [np.nan, np.inf, 0.0, -1e30])
def test_what_lies_under_a_mask_makes_no_difference(star, hidden):
    mask = np.random.default_rng(0).random(star.shape) < 0.03
    mask[900:1100] = True
    flux, error = np.where(mask, hidden, star.data), np.where(mask, hidden, star.uncertainty.array)
    spoiled = gs.fit_labels(rebuilt(star, flux=flux, error=error, mask=mask))
    clean = gs.fit_labels(rebuilt(star, mask=mask))
    np.testing.assert_array_equal(label_array(spoiled), label_array(clean))
    assert spoiled["snr"][0] == clean["snr"][0]


def test_a_spike_is_dropped(star, plain):
    flux = star.data.copy()
    flux[np.searchsorted(star.spectral_axis.value, 869.1) + np.arange(3)] += 0.6
    table = gs.fit_labels(rebuilt(star, flux=flux))
    assert table["reliable"][0]
    assert table["dof"][0] < plain["dof"][0]
    assert shift_in_errors(table, plain) < 1


def test_air_wavelengths_declared_or_not(star, plain):
    air = rebuilt(star, axis=vac_to_air(star.spectral_axis.quantity))
    declared, undeclared = gs.fit_labels(air, medium="air"), gs.fit_labels(air)
    assert shift_in_errors(declared, plain) < 0.1
    assert shift_in_errors(undeclared, plain) < 1
    assert numbers(declared["velocity"])[0] == pytest.approx(0, abs=1)
    assert numbers(undeclared["velocity"])[0] == pytest.approx(-82, abs=1.5)


@pytest.mark.parametrize("snr", [25, 150])
def test_shifts_up_to_500_km_s_are_found(snr):
    truth = population(24, seed=3)
    truth["velocity"] = np.r_[-500, 500, 7, -12, 20, -35, np.linspace(-450, 450, 18)]
    table = gs.fit_labels(gs.simulate_rvs(truth, snr=snr, seed=3))
    miss = numbers(table["velocity"]) - truth["velocity"]
    assert np.all(np.abs(miss) < 4 * numbers(table["velocity_error_stat"]))
    assert np.all(
        np.abs(label_array(table) - label_array(truth)) < 4 * label_array(table, "_error")
    )


@pytest.mark.parametrize(("resolving_power", "step"), [(6000, 0.03), (20_000, 0.006)])
def test_another_instrument_with_independent_pixels(resolving_power, step):
    truth = population(300, seed=4, vbroad=(15, 30))
    axis = np.arange(845.0, 871.0, step) * u.nm
    clean = gs.CannonModel.read()(truth, wavelength=axis, resolving_power=resolving_power)
    error = np.full(clean.shape, 0.02)
    flux = clean.data + error * np.random.default_rng(4).standard_normal(clean.shape)
    noisy = rebuilt(clean, flux=flux, error=error)
    table = gs.fit_labels(noisy, resolving_power=resolving_power, isochrone_prior=False)
    pulls = (label_array(table) - label_array(truth)) / label_array(table, "_error_stat")
    assert np.all(np.abs(np.std(pulls[:, :4], axis=0) - 1) < 0.2)


@pytest.mark.parametrize(
    "resampler",
    ["LinearInterpolatedResampler", "SplineInterpolatedResampler", "FluxConservingResampler"],
)
@pytest.mark.parametrize("step", [0.007, 0.03])
def test_resampled_spectra_keep_their_labels_and_errors(star, plain, resampler, step):
    resampled = getattr(manipulate, resampler)()(star, np.arange(846.5, 869.5, step) * u.nm)
    table = gs.fit_labels(resampled)
    assert table["reliable"][0]
    # A resampler smooths, which passes for broadening: that error is systematic.
    errors = np.append(label_array(plain, "_error_stat")[0, :4], numbers(plain["vbroad_error"]))
    assert np.all(np.abs(label_array(table) - label_array(plain)) < 1.5 * errors)
    ratio = label_array(table, "_error_stat") / label_array(plain, "_error_stat")
    assert np.all((ratio[:, :4] > 0.8) & (ratio[:, :4] < 1.4))


def test_parts_of_the_band(star):
    regions = SpectralRegion([(847 * u.nm, 856 * u.nm), (860 * u.nm, 869.5 * u.nm)])
    joined = manipulate.extract_region(star, regions, return_single_spectrum=True)
    for part in (star[200:1900], manipulate.extract_region(star, regions[0]), joined):
        table = gs.fit_labels(part)
        miss = label_array(table) - list(DWARF.values())
        assert np.all(np.abs(miss) < 3.5 * label_array(table, "_error_stat"))


def test_arithmetic_units_and_kinds_of_uncertainty(star, plain):
    in_jansky = rebuilt(star, unit=u.Jy)
    forms = [star * 7, in_jansky.with_flux_unit(u.erg / u.s / u.cm**2 / u.AA)]
    for kind in (VarianceUncertainty, InverseVariance):
        uncertainty = star.uncertainty.represent_as(kind)
        forms.append(Spectrum(star.flux, star.spectral_axis, uncertainty=uncertainty))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        forms.append(
            specutils.Spectrum1D(star.flux, star.spectral_axis, uncertainty=star.uncertainty)
        )
    for form in forms:
        assert shift_in_errors(gs.fit_labels(form), plain) < 0.25


def test_lists_and_collections_keep_their_order(star):
    giant = gs.simulate_rvs(GIANT, seed=2)
    mixed = gs.RVSFitter()(SpectrumList([giant[100:], star, giant]))
    assert list(mixed.table["flags"]) == ["evolved", "", "evolved"]
    assert [each.shape for each in mixed.model_spectra()] == [(2301,), (2401,), (2401,)]
    collection = SpectrumCollection.from_spectra([rebuilt(s, mask=s.mask) for s in (star, giant)])
    assert list(gs.fit_labels(collection)["flags"]) == ["", "evolved"]


def test_model_spectra_work_in_specutils(star):
    scaled = rebuilt(star, flux=star.data * 50, error=star.uncertainty.array * 50, unit=u.Jy)
    result = gs.RVSFitter()(scaled)
    assert result.model_spectra().flux.unit == u.Jy
    assert np.std((scaled - result.model_spectra()).data) == pytest.approx(50 / 120, rel=0.12)
    region = SpectralRegion(853 * u.nm, 856 * u.nm)
    spectra = result.model_spectra(normalised=True), gs.CannonModel.read()(DWARF)
    fitted, true = (analysis.equivalent_width(each, regions=region) for each in spectra)
    assert u.isclose(fitted, true, rtol=0.05)


@pytest.mark.parametrize("width", [0.15, 0.3])
def test_broad_calcium_emission_does_not_bias_the_labels(width):
    truth = population(40, seed=6)
    stack = gs.simulate_rvs(truth, snr=120, seed=6)
    offsets = stack.spectral_axis.value - np.array([[850.036], [854.444], [866.452]])
    emission = 0.5 * np.exp(-((offsets / width) ** 2) / 2).sum(axis=0)
    table = gs.fit_labels(rebuilt(stack, flux=stack.data + emission), isochrone_prior=False)
    pulls = (label_array(table) - label_array(truth)) / label_array(table, "_error_stat")
    assert np.all(np.abs(pulls.mean(axis=0)) < 0.6)


def test_coarser_pixels_do_not_hide_a_low_signal_to_noise_ratio():
    noisy = gs.simulate_rvs(DWARF, snr=19, seed=1)
    axis, flux, error = (
        values[:2400].reshape(-1, 3).mean(axis=1)
        for values in (noisy.spectral_axis.quantity, noisy.data, noisy.uncertainty.array)
    )
    table = gs.fit_labels(rebuilt(None, axis=axis, flux=flux, error=error / np.sqrt(3)))
    assert table["snr"][0] > 25
    assert table["flags"][0] == "low_snr"
