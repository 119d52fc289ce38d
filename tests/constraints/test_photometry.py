"""Gaia's parallax, magnitude and colour as constraints on the labels."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table, vstack
from star_samples import DWARF, label_array, numbers, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils.constraints import photometry_relations as relations
from gaiaspec_specutils.constraints.photometry import Photometry

TRUTH = population(6)
SUN = DWARF | {"teff": 5772, "logg": 4.438, "fe_h": 0.0, "alpha_fe": 0.0}
#: The Sun at 50 pc: absolute G of 4.67, and BP - RP of 0.82.
SOLAR_ROW = {"parallax": 20, "parallax_error": 0.02, "phot_g_mean_mag": 8.165, "bp_rp": 0.82}


def catalogue(truth, extinction=0.1, parallax=4.0):
    atmosphere = label_array(truth).T[:3]
    magnitude = relations.absolute_g(*atmosphere) + extinction - 5 * np.log10(parallax / 100)
    table = Table({"source_id": truth["source_id"], "phot_g_mean_mag": magnitude})
    table["bp_rp"] = relations.colour(*atmosphere) + 0.54 * extinction
    table["parallax"], table["parallax_error"], table["b"] = parallax - 0.02, 0.02, 10.0
    return table


@pytest.fixture(scope="module")
def spectra():
    return gs.simulate_rvs(TRUTH, seed=1)


def solar_fit(model=None, priors=None, **changes):
    star = gs.simulate_rvs(SUN, 60, seed=2)
    return gs.fit_labels(star, model=model, priors=priors, photometry=SOLAR_ROW | changes)[0]


def test_the_suns_photometry_gives_the_suns_labels():
    row = solar_fit()
    assert row["constraints"] == "parallax,colour"
    assert numbers(row["teff"]) == pytest.approx(5772, abs=70)
    assert numbers(row["logg"]) == pytest.approx(4.438, abs=0.04)
    assert 0.04 < numbers(row["logg_error"]) < 0.08


def test_the_colour_falls_with_temperature():
    teff = np.linspace(*relations.COLOUR_RANGE, 500)
    for logg in (1.5, 4.5):
        assert np.all(np.diff(relations.colour(teff, logg, 0.0)) < 0)


def test_scattered_photometry_sharpens_gravity_within_its_errors():
    truth, rng = population(400, seed=3), np.random.default_rng(4)
    table = catalogue(truth, extinction=rng.exponential(0.15, 400))
    mass = np.where(truth["logg"] > 3.5, 0.035, 0.15)
    table["phot_g_mean_mag"] += 2.5 * rng.normal(0, mass)
    table["bp_rp"] += rng.normal(0, 0.02, 400)
    stars = gs.simulate_rvs(truth, 50, seed=5)
    before, after = gs.fit_labels(stars), gs.fit_labels(stars, photometry=table)
    old, new = (label_array(fit) - label_array(truth) for fit in (before, after))
    assert new[::2, 1].std() < 0.4 * old[::2, 1].std()
    assert np.all((new / label_array(after, "_error")).std(axis=0)[:4] < 1.1)
    assert np.all(label_array(after, "_error_stat") <= label_array(after, "_error"))
    assert numbers(after["logg_error"])[1::2].min() > 0.09  # the masses of giants are unknown
    assert np.mean(["prior_conflict" in flags for flags in after["flags"]]) < 0.01


def test_one_extinction_serves_colour_and_parallax():
    clear = solar_fit()
    dusty = {"phot_g_mean_mag": 9.165, "bp_rp": 0.82 + 0.54, "extinction_g": 1 * u.mag}
    known, vague = (solar_fit(**dusty, extinction_g_error=error) for error in (0.02, 2.0))
    assert known["constraints"] == "parallax,colour,extinction_g"
    assert numbers(known["logg"]) == pytest.approx(numbers(clear["logg"]), abs=0.03)
    assert vague["teff_error"] > known["teff_error"]
    # 2 mag are 0.8 dex, but the colour measures the extinction.
    assert known["logg_error"] < vague["logg_error"] < 0.15 * u.dex


@pytest.mark.parametrize("parallax", [-0.3, 0.0, 0.1, np.nan, -999])
def test_a_poor_parallax_is_not_used(parallax):
    row = solar_fit(parallax=parallax)
    assert row["constraints"] == "colour"
    assert row["reliable"]


def test_a_high_ruwe_widens_the_error_of_gravity():
    assert solar_fit(ruwe=3.0)["logg_error"] > 1.5 * solar_fit(ruwe=1.0)["logg_error"]


def test_another_stars_photometry_is_a_conflict():
    row = solar_fit(phot_g_mean_mag=3.0, bp_rp=1.5)
    assert (row["flags"], row["constraints"], row["reliable"]) == ("prior_conflict", "none", False)
    assert row["teff"] == gs.fit_labels(gs.simulate_rvs(SUN, 60, seed=2))[0]["teff"]


def test_gspphot_is_used_only_if_trusted_and_never_with_what_it_was_made_from():
    # With gravity known and the dust unknown, colour and parallax say little about temperature.
    vague = {"priors": {"logg": (4.44, 0.01)}, "extinction_g": 0.0, "extinction_g_error": 1.0}
    assert solar_fit(teff_gspphot=5750, **vague)["constraints"] == "logg_prior,teff_gspphot"
    assert "teff_gspphot" not in solar_fit(teff_gspphot=9000, **vague)["constraints"]
    assert solar_fit(teff_gspphot=5750, ag_gspphot=3.0)["teff"] == solar_fit()["teff"]


def test_every_form_of_the_catalogue_gives_the_same_result(spectra, tmp_path):
    table = catalogue(TRUTH)
    expected = label_array(gs.fit_labels(spectra, photometry=table))
    larger = vstack([catalogue(population(20, seed=9))[6:], table[::-1], table[:2]])
    in_arcsec = QTable(larger)
    in_arcsec["parallax"] = in_arcsec["parallax"] / 1000 * u.arcsec
    gs.write_table(larger, tmp_path / "rows.fits")
    forms = [
        larger,
        in_arcsec,
        larger.to_pandas(),
        Table(larger, names=["Source", "Gmag", "BP-RP", "Plx", "e_Plx", "GLAT"]),
        tmp_path / "rows.fits",
        pickle.loads(pickle.dumps(Photometry.of(larger))),
    ]
    for form in forms:
        assert np.allclose(label_array(gs.fit_labels(spectra, photometry=form)), expected)


@pytest.mark.parametrize("prepare", [Table, Photometry.of])
@pytest.mark.parametrize("rows", [[1, 2, 5], []])
def test_a_missing_match_is_flagged(spectra, prepare, rows):
    table = gs.fit_labels(spectra, photometry=prepare(catalogue(TRUTH)[np.array(rows, int)]))
    missing = ~np.isin(np.arange(6), rows)
    assert ["no_photometry" in flags for flags in table["flags"]] == list(missing)
    assert np.array_equal(label_array(table)[missing], label_array(gs.fit_labels(spectra))[missing])


def test_the_fingerprint_follows_the_values_and_not_their_order():
    table = catalogue(TRUTH)
    first = Photometry.of(table).fingerprint
    assert Photometry.of(table[::-1]).fingerprint == first
    table["bp_rp"][3] += 0.001
    assert Photometry.of(table).fingerprint != first


def test_priors_and_photometry_combine(spectra):
    table = gs.fit_labels(
        spectra, photometry=catalogue(TRUTH), priors={"fe_h": (TRUTH["fe_h"], 0.02)}
    )
    assert set(table["constraints"]) == {"fe_h_prior,parallax,colour"}
    assert np.all(numbers(table["fe_h_error"]) < 0.02)


def test_unusable_catalogues_are_refused_with_the_cause(spectra):
    table = catalogue(TRUTH)
    floats, other = Table(table), catalogue(TRUTH, parallax=5.0)
    floats["source_id"] = floats["source_id"].astype(float)
    for photometry, message in [
        (floats, "float"),
        (vstack([table, other]), "differing rows"),
        (table["parallax", "bp_rp"], "needs a source_id"),
        (table["source_id", "parallax"], "needs bp_rp"),
        (True, "must be a table"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            gs.fit_labels(spectra, photometry=photometry)
    with pytest.raises(gs.InputError, match="these spectra have none"):
        gs.fit_labels(rebuilt(spectra), photometry=table)


def test_a_trained_model_uses_what_its_labels_allow():
    truth = population(240, seed=6)[::2]
    truth["logg"], truth["alpha_fe"], truth["vbroad"] = 4.44, 0.0, 9.0
    model = gs.CannonModel.train(gs.simulate_rvs(truth, 200, seed=7), truth["fe_h", "teff"])
    row = solar_fit(model)
    assert row["constraints"] == "colour"
    assert numbers(row["teff"]) == pytest.approx(5772, abs=120)

    scaling = replace(model.core.scaling, names=("fe_h", "age"))
    other = replace(model.core, scaling=scaling, trusted={}, thresholds={})
    with pytest.raises(gs.InputError, match="teff label"):
        solar_fit(gs.CannonModel(other))


def test_real_colours_agree_with_reference_temperatures(real_data):
    table = gs.read_table(real_data / "teff" / "labelled.parquet")
    teff = numbers(table["teff_ref"])
    absolute = table["phot_g_mean_mag"] + 5 * np.log10(table["parallax"] / 100)
    unseen = table["weak_reference"] & (table["parallax"] > 15) & (absolute > 3.5)
    unseen &= (teff > 4800) & (teff < 6200)
    unseen = np.ma.filled(unseen, False)
    miss = numbers(table["bp_rp"])[unseen] - relations.colour(teff[unseen], 4.4, -0.1)
    assert len(miss) > 300
    assert np.nanmedian(np.abs(miss)) < 0.025
