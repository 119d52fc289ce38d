import numpy as np
import pytest
from astropy import units as u
from pair_samples import LINES, binaries, copies, flagged, with_emission
from specutils import SpectralRegion
from specutils.utils.wcs_utils import vac_to_air
from star_samples import DWARF, GIANT, numbers, rebuilt, shift_in_errors

import gaiaspec_specutils as gs

WIDTHS = ("ew_850", "ew_854", "ew_866", "ew_core")


@pytest.mark.parametrize("snr", [30, 200])
def test_emission_is_recovered_with_errors_that_match_its_scatter(snr):
    table = gs.calcium_activity(with_emission(copies(count=200, snr=snr), 0.004))
    for name in WIDTHS:
        pulls = (numbers(table[name]) + 0.004) / numbers(table[name + "_error"])
        assert abs(pulls.mean()) < 0.3
        assert 0.85 < pulls.std() < 1.15


def test_emission_makes_a_star_active_and_leaves_its_labels():
    spectra = copies(count=5)
    quiet, active = gs.calcium_activity(spectra), gs.calcium_activity(with_emission(spectra, 0.03))
    assert not flagged(quiet, "active").any()
    assert flagged(active, "active").all() and active["reliable"].all()
    assert np.all(active["chi2_ca"] > 10 * quiet["chi2_ca"])
    assert shift_in_errors(active, quiet) < 0.5
    for name in WIDTHS:
        assert numbers(active[name]) - numbers(quiet[name]) == pytest.approx([-0.03] * 5, rel=0.01)


def test_deep_cores_or_one_bright_line_are_not_activity():
    assert not flagged(gs.calcium_activity(with_emission(copies(), -0.02)), "active")
    assert not flagged(gs.calcium_activity(with_emission(copies(), 0.1, LINES[1:2])), "active")


def test_a_companions_light_in_the_cores_is_not_activity():
    table = gs.calcium_activity(binaries(150, count=5, snr=40))
    assert not flagged(table, "active").any()


def test_widths_and_chi2_are_sums_over_the_residual():
    spectrum = with_emission(copies(), 0.02)
    row, result = gs.calcium_activity(spectrum)[0], gs.RVSFitter()(spectrum)
    residual = (result.model_spectra().data - spectrum.data)[0]
    level = (result.model_spectra().data / result.model_spectra(normalised=True).data)[0]
    wavelength = spectrum.spectral_axis.value
    inside = [np.abs(wavelength - centre) < 0.499 for centre in (850, 854.5, 866.5)]
    chi2 = np.sum((residual / spectrum.uncertainty.array[0])[np.any(inside, axis=0)] ** 2)
    assert row["chi2_ca"] == pytest.approx(chi2, rel=0.01)
    width = 0.01 * np.sum((residual / level)[inside[1]])
    assert numbers(row["ew_854"]) == pytest.approx(width, rel=0.02)


def test_windows_follow_the_star_and_ignore_the_flux_scale():
    spectra = copies(DWARF | {"velocity": 150.0}, snr=300)
    spectra = with_emission(spectra, 0.03, LINES * (1 + 150 / 299792.458))
    tilt = np.linspace(4e-13, 5e-13, spectra.shape[1])
    scaled = rebuilt(spectra, flux=spectra.data * tilt, error=spectra.uncertainty.array * tilt)
    table = gs.calcium_activity(scaled)
    assert [numbers(table[name])[0] for name in WIDTHS] == pytest.approx([-0.03] * 4, abs=0.002)


@pytest.mark.parametrize("cut", [False, True])
def test_a_gap_in_a_core_masks_that_width_alone(cut):
    spectra = with_emission(copies(), 0.03)
    gap = np.abs(spectra.spectral_axis.value - LINES[2]) < 0.06
    if cut:
        flux, error = spectra.data[:, ~gap], spectra.uncertainty.array[:, ~gap]
        spectra = rebuilt(spectra, axis=spectra.spectral_axis[~gap], flux=flux, error=error)
    else:
        spectra = rebuilt(spectra, mask=gap[None])
    table = gs.calcium_activity(spectra)
    assert np.isnan([numbers(table[name]) for name in ("ew_866", "ew_866_error", "chi2_ca")]).all()
    assert numbers(table["ew_core"]) == pytest.approx([-0.03], abs=0.003)
    assert flagged(table, "active")


def test_scattered_bad_pixels_are_bridged():
    spectra = with_emission(copies(snr=300), 0.03)
    flux = spectra.data.copy()
    flux[:, 4::20] = np.nan
    table = gs.calcium_activity(rebuilt(spectra, flux=flux))
    assert [numbers(table[name])[0] for name in WIDTHS] == pytest.approx([-0.03] * 4, abs=0.002)


@pytest.mark.parametrize(
    "labels",
    [
        GIANT | {"teff": 4200, "logg": 0.7},
        DWARF | {"fe_h": -1.8, "alpha_fe": 0.35},
        DWARF | {"teff": 7200, "logg": 4.2},
    ],
)
def test_other_kinds_of_star_get_widths_and_no_verdict(labels):
    table = gs.calcium_activity(with_emission(copies(labels, snr=200), 0.04))
    assert numbers(table["ew_core"]) == pytest.approx([-0.04], abs=0.005)
    assert table["activity_score"].mask.all() and not flagged(table, "active")
    assert flagged(table, "no_activity_verdict")


@pytest.mark.parametrize("labels", [GIANT, DWARF | {"teff": 4100, "logg": 4.65}])
def test_giants_and_cool_dwarfs_get_a_verdict(labels):
    quiet = copies(labels, snr=200)
    assert numbers(gs.calcium_activity(quiet)["activity_score"]) < 1
    assert flagged(gs.calcium_activity(with_emission(quiet, 0.02)), "active")


def test_a_star_that_does_not_fit_elsewhere_is_not_active():
    spectra = with_emission(copies(snr=200), 0.04)
    ripple = 0.04 * np.sin(20 * spectra.spectral_axis.value)
    table = gs.calcium_activity(rebuilt(spectra, flux=spectra.data + ripple))
    assert flagged(table, "poor_fit") and not flagged(table, "active")
    assert np.isnan(numbers(table["ew_854"])).all()


def test_regions_choose_the_windows_and_not_the_verdict():
    spectra = with_emission(with_emission(copies(snr=300), 0.03), 0.002, [858.0])
    bounds = [(8540, 8550), (8578, 8582), (8583, 8586)] * u.AA
    table = gs.calcium_activity(spectra, SpectralRegion([tuple(each) for each in bounds]))
    default = gs.calcium_activity(spectra)
    assert "ew_850" not in table.colnames
    assert numbers(table["ew_854"]) == pytest.approx(numbers(default["ew_854"]))
    assert table["activity_score"][0] == pytest.approx(default["activity_score"][0])
    widths = [numbers(table[name])[0] for name in ("ew_858_1", "ew_858_2")]
    assert widths == pytest.approx([-0.002, 0], abs=6e-4)


def test_regions_are_in_the_medium_of_the_spectrum():
    spectra = with_emission(copies(snr=300), 0.03)
    air = rebuilt(spectra, axis=vac_to_air(spectra.wavelength))
    table = gs.calcium_activity(air, SpectralRegion(8540.6 * u.AA, 8543.6 * u.AA), medium="air")
    assert numbers(table["ew_854"]) == pytest.approx([-0.03], abs=0.002)


@pytest.mark.parametrize(
    "regions",
    [(854, 855), [], SpectralRegion(656 * u.nm, 657 * u.nm), SpectralRegion(1 * u.pix, 9 * u.pix)],
)
def test_unusable_regions_are_refused(regions):
    with pytest.raises(gs.InputError, match="regions must"):
        gs.calcium_activity(copies(), regions)
