"""Gaia's parallax, magnitude and colour as constraints on the labels."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table, vstack
from gaia_samples import SOLAR_ROW, gaia_rows, model_stars
from star_samples import DWARF, label_array, numbers, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils import Photometry
from gaiaspec_specutils.cannon.model.scaling import Scaling
from gaiaspec_specutils.constraints.combine import Posterior, constrain

TRUTH = population(6)
SUN = DWARF | {"teff": 5772, "logg": 4.438, "fe_h": 0.0, "alpha_fe": 0.0}


def catalogue(truth, extinction=0.1, parallax=4.0):
    return gaia_rows(truth, extinction, parallax)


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


def test_scattered_photometry_sharpens_gravity_within_its_errors():
    truth = vstack([model_stars(200, (4800, 6400), (4, 5)), model_stars(200, (4400, 5000), (2, 3))])
    truth["source_id"], rng = np.arange(1, 401), np.random.default_rng(4)
    table = catalogue(truth, extinction=rng.exponential(0.1, 400))
    table["phot_g_mean_mag"] += rng.normal(0, 0.05, 400)
    table["bp_rp"] += rng.normal(0, 0.02, 400)
    stars = gs.simulate_rvs(truth, 50, seed=5)
    before = gs.fit_labels(stars, isochrone_prior=False)
    after = gs.fit_labels(stars, photometry=table)
    old, new = (label_array(fit) - label_array(truth) for fit in (before, after))
    assert new[:200, 1].std() < 0.4 * old[:200, 1].std()
    assert np.all((new / label_array(after, "_error")).std(axis=0)[:4] < 1.1)
    assert np.all(label_array(after, "_error_stat") <= label_array(after, "_error"))
    dwarfs, giants = np.median(numbers(after["logg_error"]).reshape(2, -1), axis=1)
    assert giants > 1.5 * dwarfs  # their masses are less well known
    assert np.mean(["prior_conflict" in flags for flags in after["flags"]]) < 0.01


def test_one_extinction_serves_colour_and_parallax():
    clear = solar_fit()
    dusty = {"phot_g_mean_mag": 9.165, "bp_rp": 0.82 + 0.52, "extinction_g": 1 * u.mag}
    known, vague = (solar_fit(**dusty, extinction_g_error=error) for error in (0.02, 2.0))
    assert known["constraints"] == "parallax,colour,extinction_g"
    assert numbers(known["logg"]) == pytest.approx(numbers(clear["logg"]), abs=0.03)
    assert vague["teff_error"] > known["teff_error"]
    # 2 mag are 0.8 dex, but the colour measures the extinction.
    assert known["logg_error"] < vague["logg_error"] < 0.15 * u.dex


@pytest.mark.parametrize("parallax", [-0.3, 0.0, 0.05, np.nan, -999])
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
    # With gravity known and a poor parallax, the flag says more about temperature.
    vague = {"priors": {"logg": (4.44, 0.01)}, "parallax_error": 8.0}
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
        Table(larger, names=["Source", "BP-RP", "Gmag", "Plx", "e_Plx", "GLAT"]),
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


def test_a_model_with_an_extinction_label_takes_the_parallax_and_no_colour():
    names = ("teff", "logg", "fe_h", "extinction_g")
    scaling = Scaling(names, ("log", "linear", "linear", "linear"), np.zeros(4), np.ones(4))
    covariance = np.diag([0.015, 0.3, 0.1, 0.1])[None] ** 2
    before = Posterior(np.array([[np.log(5772), 4.2, 0.0, 0.5]]), covariance, covariance)
    row = SOLAR_ROW | {"phot_g_mean_mag": 8.665, "bp_rp": 3.0, "teff_gspphot": 4000}

    def constrained(**more):
        ids = np.ma.masked_all(1, int)
        return constrain(scaling, before, ids, photometry=row | more, use_colour=False)

    after, findings = constrained()
    assert findings.values["constraints"] == "parallax"
    assert after.mean[0, 1] == pytest.approx(4.43, abs=0.03)
    assert after.covariance[0, 3, 3] == pytest.approx(0.1**2, rel=0.05)
    after, findings = constrained(extinction_g=0.55, extinction_g_error=0.01)
    assert findings.values["constraints"] == "parallax,extinction_g"
    assert after.mean[0, 3] == pytest.approx(0.55, abs=0.005)
