"""Labels, errors and flags of XP spectra."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from scipy.interpolate import CubicSpline
from xp_samples import DWARF, GIANT, LABELS, shifts, simulated, stars, times, values

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.results import has_any
from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import to_spectrum


def masked(table):
    return np.isnan(values(table, "teff"))


@pytest.mark.parametrize("name", LABELS)
def test_simulated_labels_are_recovered(name):
    labels, _, table = stars()
    misses = np.abs(values(table, name) - labels[name]) / values(table, f"{name}_error")
    assert np.mean(misses < 2) > 0.85


def test_the_table_is_laid_out_as_that_of_rvs():
    labels, _, table = stars()
    pairs = [name + suffix for name in LABELS for suffix in ("", "_error")]
    assert table.colnames[:11] == ["source_id", *pairs]
    assert {"snr", "chi2", "dof", "reliable", "flags"} < set(table.colnames)
    assert table["source_id"].tolist() == labels["source_id"].tolist()
    assert (table["teff"].unit, table["extinction_g_error"].unit) == (u.K, u.mag)
    assert table.meta["model"] == gs.XPModel.read().name
    good = table["reliable"]
    assert good.mean() > 0.93
    assert (has_any(table["flags"], "evolved") == (labels["logg"] < 3.5))[good].all()


def test_a_star_is_fitted_alike_alone_and_in_any_company():
    _, batch, table = stars()
    alone = gs.fit_xp(to_spectrum(batch[3:4], single=True))
    many = gs.fit_xp([batch[::-1]] * 7)
    for other in (alone, many[[-4]]):
        assert shifts(table[[3]], other, "teff") < 1e-3


def test_errors_grow_with_the_noise_and_still_hold():
    labels, _, bright = stars()
    faint = gs.fit_xp(simulated(labels, magnitude=17.3))
    for name in ("teff", "logg", "fe_h"):
        error = values(faint, f"{name}_error")
        assert np.nanmedian(error / values(bright, f"{name}_error")) > 2
        assert 0.55 < np.mean(np.abs(values(faint, name) - labels[name]) < error) < 0.92


def test_labels_that_noise_has_left_to_the_training_set_are_not_reliable():
    row = gs.fit_xp(simulated(GIANT, magnitude=18.5))[0]
    assert "low_snr" in row["flags"] and not row["reliable"]


@pytest.mark.parametrize("factor", [1e-12, 1e17, 1e60])
def test_the_scale_does_not_matter(factor):
    _, batch, table = stars()
    assert np.nanmax(shifts(table, gs.fit_xp(times(batch, factor, unit=u.one)), "logg")) < 1e-2


@pytest.mark.parametrize("unit", [u.Jy, u.ph / u.s / u.cm**2 / u.AA, u.erg / u.s / u.cm**2 / u.AA])
def test_other_flux_units_are_converted(unit):
    _, batch, table = stars()
    factor = batch.unit.to(unit, 1.0, u.spectral_density(batch.wavelength * u.nm))
    assert np.nanmax(shifts(table, gs.fit_xp(times(batch, factor, unit=unit)), "teff")) < 1e-2


@pytest.mark.parametrize(
    ("points", "limit", "partial"),
    [
        (np.geomspace(336, 1020, 600), 0.05, False),
        (np.arange(336, 1021, 4.0), 0.3, False),
        (np.linspace(400, 900, 343), 1.5, True),
    ],
)
def test_another_sampling_gives_the_same_labels(points, limit, partial):
    _, batch, table = stars()
    flux, error = (
        CubicSpline(batch.wavelength, a, axis=1)(points) for a in (batch.flux, batch.error)
    )
    other = gs.fit_xp(replace(batch, wavelength=points, flux=flux, error=error))
    assert masked(other).mean() < 0.08
    assert has_any(other["flags"], "partial_spectrum").any() == partial
    for name in LABELS:
        assert np.nanpercentile(shifts(other, table, name), 90) < limit


def test_bad_pixels_are_bridged_whatever_they_hold():
    _, batch, table = stars()
    mask = np.random.default_rng(0).random(batch.flux.shape) < 0.03
    holed = gs.fit_xp(
        replace(batch, flux=np.where(mask, 1.0, batch.flux), error=batch.error * ~mask)
    )
    assert np.nanmax(shifts(table, holed, "teff")) < 0.3
    assert masked(holed).sum() <= masked(table).sum() + 1


def test_stars_without_enough_data_keep_their_rows():
    _, batch, table = stars()
    flux = batch.flux[:6].copy()
    flux[0, batch.wavelength < 636] = flux[1, batch.wavelength > 642] = flux[2] = np.nan
    flux[3], flux[4] = 0, -flux[4]
    found = gs.fit_xp(replace(batch[:6], flux=flux))
    assert found["flags"][:5].tolist() == ["no_data,incomplete"] * 2 + ["no_data"] * 3
    assert masked(found)[:5].all() and not found["reliable"][:5].any()
    assert shifts(found[[5]], table[[5]], "teff") < 1e-3
    assert gs.fit_xp(replace(batch[:1], flux=flux[2:3]))["flags"].tolist() == ["no_data"]


def test_hot_stars_are_masked_at_any_reddening():
    teff, dust = np.meshgrid([9000, 12000, 17000], [0.2, 1, 2])
    labels = {
        "teff": teff.ravel(),
        "logg": 4.1,
        "fe_h": 0,
        "alpha_fe": 0,
        "extinction_g": dust.ravel(),
    }
    table = gs.fit_xp(simulated(labels))
    assert masked(table).all() and has_any(table["flags"], "hot_star").mean() > 0.7


def test_a_blend_of_unlike_stars_is_masked():
    red, blue = simulated(GIANT | {"teff": 4200, "logg": 1.6}), simulated(DWARF | {"teff": 6300})
    table = gs.fit_xp(replace(red, flux=red.flux + 0.5 * blue.flux))
    assert masked(table).all() and "poor_fit" in table["flags"][0]


@pytest.mark.parametrize("shape", ["flat", "black body", "quasar"])
def test_what_is_no_star_is_masked(shape):
    star = simulated(DWARF, magnitude=15)
    x = star.wavelength / 600
    flux = {
        "flat": np.ones_like(x),
        "black body": x**-5 / np.expm1(3 / x),
        "quasar": x**-1.5 * (1 + np.exp(-(((x - 0.9) / 0.02) ** 2))),
    }[shape]
    assert masked(gs.fit_xp(replace(star, flux=star.flux.mean() * flux[None]))).all()


def test_flux_per_frequency_without_its_unit_is_masked():
    _, batch, _ = stars()
    assert masked(gs.fit_xp(times(batch, batch.wavelength**2, unit=u.one))).mean() > 0.9


def test_dereddened_stars_keep_their_labels_or_are_masked():
    labels, batch, table = stars()
    curve = (batch.wavelength / 550) ** -1.25 / 0.8
    dust = np.asarray(labels["extinction_g"])[:, None]
    for excess in (0, 1.5):
        found = gs.fit_xp(times(batch, 10 ** (0.4 * (dust + excess) * curve)))
        assert np.mean(shifts(found, table, "teff") > 3) < 0.05
    assert masked(found).mean() > 0.9


def test_variances_in_place_of_errors_are_flagged():
    star = simulated(DWARF)
    table = gs.fit_xp(replace(star, error=star.error**2))
    assert masked(table).all() and "errors_too_small" in table["flags"][0]


def test_abundances_are_masked_where_the_survey_has_none():
    table = gs.fit_xp(simulated(DWARF | {"teff": 3280, "logg": 4.6, "fe_h": -0.1}))
    assert table["flags"].tolist() == ["no_abundances"]
    assert np.isnan(values(table, "fe_h")).all() and not masked(table).any()


def test_wrong_input_is_refused_with_the_cause():
    rvs = gs.simulate_rvs(
        {"teff": 5400, "logg": 4.5, "fe_h": 0.1, "alpha_fe": 0, "vbroad": 5}, seed=1
    )
    with pytest.raises(InputError, match="fit_labels"):
        gs.fit_xp(rvs)
    with pytest.raises(InputError, match="no spectra"):
        gs.fit_xp([])
    with pytest.raises(InputError, match="must be an XPModel"):
        gs.fit_xp(simulated(DWARF), model=gs.CannonModel.read())


def test_a_prior_sharpens_its_label_and_those_that_go_with_it():
    star = simulated(DWARF | {"extinction_g": 0.5}, magnitude=14.5)
    plain, known = gs.fit_xp(star), gs.fit_xp(star, priors={"extinction_g": (0.5, 0.01)})
    assert values(known, "extinction_g") == pytest.approx(0.5, abs=0.02)
    assert values(known, "teff_error") < 0.85 * values(plain, "teff_error")
    wrong = gs.fit_xp(star, priors={"teff": (4000, 30)})
    assert wrong["flags"].tolist() == ["prior_conflict"] and not wrong["reliable"].any()
    assert values(wrong, "teff") == pytest.approx(values(plain, "teff"))


def test_a_parallax_sharpens_the_gravity():
    sun = {"teff": 5772, "logg": 4.44, "fe_h": 0, "alpha_fe": 0, "extinction_g": 0.3}
    pair = simulated(sun | {"teff": [5772, 5772], "source_id": [1, 2]}, magnitude=14.97)
    rows = {
        "source_id": [1],
        "parallax": [1.0],
        "parallax_error": [0.02],
        "phot_g_mean_mag": [14.97],
    }
    plain, found = gs.fit_xp(pair), gs.fit_xp(pair, photometry=rows)
    assert values(found, "logg_error")[0] < 0.6 * values(plain, "logg_error")[0]
    assert values(found, "logg")[0] == pytest.approx(4.44, abs=0.12)
    assert found["constraints"].tolist() == ["parallax", "none"]
    assert "no_photometry" in found["flags"][1]
