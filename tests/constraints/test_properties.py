"""Radius, luminosity, mass and age from labels, parallax and photometry."""

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.table import QTable, Table, hstack
from gaia_samples import SOLAR_ROW, gaia_rows, model_stars
from scipy.stats import median_abs_deviation
from star_samples import numbers

import gaiaspec_specutils as gs

SUN = {"teff": 5772.0, "teff_error": 40.0, "fe_h": 0.0, "fe_h_error": 0.04} | SOLAR_ROW
K_DWARF = {"teff": 4440.0, "phot_g_mean_mag": 10.45, "bp_rp": 1.43}
MEASURED = ("radius", "luminosity", "mass", "density", "logg_isochrone", "distance")
NUMBERS = [*MEASURED, *(f"{name}_error" for name in MEASURED), "age", "age_lower", "age_upper"]


def star(**changes):
    """The properties of the Sun at 50 pc with some inputs changed, as floats and a set of flags."""
    given = {name: value for name, value in (SUN | changes).items() if value is not None}
    table = gs.add_stellar_properties(QTable([given]))
    flags = set(table["properties_flags"][0].split(",")) - {""}
    return {name: numbers(table[name])[0] for name in NUMBERS} | {"flags": flags}


def values(table):
    return np.column_stack([numbers(table[name]) for name in NUMBERS])


def observed(truth, rng, parallax=10.0, extinction=0.0):
    table = gaia_rows(truth, extinction, parallax)
    table["bp_rp"] += rng.normal(0, 0.02, len(table))
    table["parallax"] += rng.normal(0, 0.02, len(table))
    for name, error in (("teff", 70), ("fe_h", 0.06)):
        table[name], table[f"{name}_error"] = rng.normal(truth[name], error), error
    return table


def test_the_sun_comes_out_right():
    sun = star()
    for name, expected in {"radius": 1, "luminosity": 1, "mass": 1, "distance": 50}.items():
        assert sun[name] == pytest.approx(expected, rel=0.015)
    assert sun["density"] == pytest.approx(1.41, rel=0.03)
    assert sun["logg_isochrone"] == pytest.approx(4.438, abs=0.01)
    assert sun["age_lower"] < 4.57 < sun["age_upper"]
    assert sun["age"] == pytest.approx(4.57, abs=0.7)
    assert sun["flags"] == set()


@pytest.mark.parametrize(
    ("teff", "logg", "parallax", "extinction"),
    [((4000, 7000), (3.8, 5), 10.0, 0.03), ((4200, 5200), (1.8, 3.5), 1.0, 0.4)],
)
def test_simulated_stars_lie_within_their_errors(teff, logg, parallax, extinction):
    truth, rng = model_stars(400, teff, logg), np.random.default_rng(1)
    table = gs.add_stellar_properties(observed(truth, rng, parallax, extinction))
    luminosity, mass = 10 ** truth["log_luminosity"], 10 ** truth["log_mass"]
    radius = np.sqrt(luminosity) * (5772 / truth["teff"]) ** 2
    expected = {"radius": radius, "mass": mass, "logg_isochrone": truth["logg"]}
    for name, true in (expected | {"density": 1.41 * mass / radius**3}).items():
        pulls = (numbers(table[name]) - true) / numbers(table[f"{name}_error"])
        assert abs(np.median(pulls)) < 0.25
        assert 0.62 < np.mean(np.abs(pulls) < 1) < 0.9
    age = 10 ** (truth["log_age"] - 9)
    assert 0.62 < np.mean((table["age_lower"] < age) & (age < table["age_upper"])) < 0.85

    found = {name: numbers(table[name]) for name in MEASURED}
    assert np.allclose(found["luminosity"], found["radius"] ** 2 * (table["teff"] / 5772) ** 4)
    assert np.allclose(
        10 ** (found["logg_isochrone"] - 4.438), found["mass"] / found["radius"] ** 2
    )


def test_exact_inputs_still_carry_the_errors_of_the_scale_and_the_models():
    sun = star(teff_error=0.0, fe_h_error=0.0, parallax_error=0.0, logg=4.438, logg_error=0.0)
    assert sun["radius_error"] > 0.016
    assert sun["mass_error"] > 0.02
    assert sun["age_upper"] - sun["age_lower"] > 1


def test_an_age_that_the_data_do_not_constrain_says_so():
    truth = model_stars(200, (3400, 4800), (4.4, 5.2))
    dwarfs = gs.add_stellar_properties(observed(truth, np.random.default_rng(2)))
    assert np.mean(["age_unconstrained" in flags for flags in dwarfs["properties_flags"]]) > 0.97
    procyon = star(teff=6580.0, phot_g_mean_mag=6.05, bp_rp=0.57)
    assert procyon["flags"] == set()
    assert procyon["age_lower"] < 1.9 < procyon["age_upper"] < 2.5


@pytest.mark.parametrize(
    ("changes", "radius"),
    [
        ({"phot_g_mean_mag": 13.165}, 0.1),
        ({"fe_h": 0.9}, 1.0),
        ({"fe_h": -3.0, "phot_g_mean_mag": 9.665}, 0.53),
        ({"teff": 2300.0}, np.nan),
        ({"teff": 45000.0}, np.nan),
    ],
)
def test_a_star_off_the_grid_is_flagged_and_not_clipped(changes, radius):
    found = star(**changes)
    assert "off_grid" in found["flags"]
    assert np.isnan([found[name] for name in ("mass", "density", "logg_isochrone", "age")]).all()
    assert found["radius"] == pytest.approx(radius, rel=0.06, nan_ok=True)
    assert found["distance"] == pytest.approx(50, abs=0.1)


def test_the_colour_finds_the_dust_and_a_given_extinction_is_used():
    far = {"parallax": 0.98, "parallax_error": 0.01, "phot_g_mean_mag": 14.67 + 0.8}
    assert star(**far, bp_rp=0.82 + 0.8 * 0.52)["radius"] == pytest.approx(1, abs=0.02)
    given = star(**far, bp_rp=None, extinction_g=0.8, extinction_g_error=0.02)
    assert given["radius"] == pytest.approx(1, abs=0.01)
    assert star(**far, bp_rp=None)["radius_error"] > 3 * given["radius_error"]


def test_a_colour_that_nothing_explains_is_flagged_and_widens_the_errors():
    found = star(bp_rp=1.3)
    assert "colour_conflict" in found["flags"]
    assert found["radius_error"] > 0.1


def test_an_independent_gravity_sharpens_the_mass_unless_it_conflicts():
    giant = {"teff": 4750.0, "phot_g_mean_mag": 4.3, "bp_rp": 1.22}
    alone = star(**giant)
    seismic = star(**giant, logg=alone["logg_isochrone"] - 0.05, logg_error=0.005)
    assert seismic["mass_error"] < 0.5 * alone["mass_error"]
    assert seismic["mass"] < 0.95 * alone["mass"]
    wrong = star(**giant, logg=4.0, logg_error=0.1)
    assert "logg_conflict" in wrong["flags"]
    assert wrong["mass"] == pytest.approx(alone["mass"])


@pytest.mark.parametrize("mark", [{"constraints": "parallax,colour"}, {"isochrone_prior": True}])
def test_evidence_in_the_labels_is_not_counted_again(mark, tmp_path):
    rows = QTable([SUN | mark | {"logg": 4.40, "logg_error": 0.03}])
    expected = values(gs.add_stellar_properties(Table([SUN])))
    gs.write_table(rows, tmp_path / "rows.csv")
    gs.write_table(rows, tmp_path / "rows.fits")
    for read in (gs.read_table, Table.read):
        for name in ("rows.csv", "rows.fits"):
            assert np.allclose(values(gs.add_stellar_properties(read(tmp_path / name))), expected)
    frame = gs.add_stellar_properties(pd.read_csv(tmp_path / "rows.csv"))
    assert np.allclose(frame[NUMBERS], expected)
    assert star(logg=4.40, logg_error=0.03)["logg_isochrone_error"] < star()["logg_isochrone_error"]

    lost = {"parallax": np.nan, "logg": 4.4, "logg_error": 0.12}
    assert star(**lost, **mark)["logg_isochrone_error"] == pytest.approx(0.12)
    assert star(**lost)["logg_isochrone_error"] < 0.11


def test_a_fit_with_photometry_feeds_the_properties():
    labels = {"teff": 5772, "logg": 4.438, "fe_h": 0, "alpha_fe": 0, "vbroad": 4}
    fitted = gs.fit_labels(gs.simulate_rvs(labels, 300, seed=1), photometry=SOLAR_ROW)
    joined = hstack([fitted, QTable([SOLAR_ROW])])
    table = gs.add_stellar_properties(joined)
    assert u.allclose(table["radius"].unmasked, 1 * u.R_sun, rtol=0.03)
    del joined["logg"]
    assert np.allclose(values(gs.add_stellar_properties(joined)), values(table))


@pytest.mark.parametrize("parallax", [np.nan, -0.4, 0.01])
def test_without_a_parallax_the_gravity_gives_the_distance(parallax):
    found = star(parallax=parallax, logg=4.44, logg_error=0.1)
    assert "no_parallax" in found["flags"]
    assert abs(found["distance"] - 50) < found["distance_error"] < 10
    assert abs(found["radius"] - 1) < found["radius_error"] < 0.15
    assert np.isnan(star(parallax=parallax)["radius"])


def test_signs_of_a_companion_are_flagged():
    assert "overluminous" not in star(**K_DWARF)["flags"]
    assert "overluminous" in star(**K_DWARF | {"phot_g_mean_mag": 9.7})["flags"]
    assert "binary_candidate" in star(ruwe=8.0)["flags"]
    assert star(ruwe=8.0)["radius_error"] > 0.1
    assert star(flags="binary_candidate", reliable=False)["flags"] == {
        "binary_candidate",
        "unreliable_labels",
    }


def test_gaps_are_flagged():
    assert "assumed_inputs" in star(teff_error=None)["flags"]
    assert "assumed_inputs" in star(fe_h=None)["flags"]
    assert star(fe_h=-9.99)["mass_error"] > 1.3 * star()["mass_error"]
    for gap in (np.nan, 0.0, -999.0):
        assert star(teff=gap)["flags"] == {"no_teff"}


def test_any_numbers_give_a_possible_star_or_a_flag():
    rng, count = np.random.default_rng(0), 600
    ranges = {"teff": (2500, 12000), "fe_h": (-4, 1), "logg": (-1, 7), "bp_rp": (-1, 5)}
    ranges |= {"teff_error": (0, 900), "fe_h_error": (0, 1), "logg_error": (0, 2)}
    ranges |= {"parallax": (-1, 9), "parallax_error": (0, 1), "phot_g_mean_mag": (2, 21)}
    table = Table({"isochrone_prior": rng.random(count) < 0.5})
    for name, limits in ranges.items():
        odd = rng.choice([np.nan, 0, -999, np.inf], count)
        table[name] = np.where(rng.random(count) < 0.1, odd, rng.uniform(*limits, count))
    found = gs.add_stellar_properties(table)
    known = ~found["mass"].mask
    assert known.sum() > 100
    gaps = ~np.isfinite(values(found)[known])
    assert not gaps[:, ["distance" not in name for name in NUMBERS]].any()
    g = table["phot_g_mean_mag"][known]
    assert not gaps[(g > 0) & (g < 30)].any()  # a distance needs G or a parallax
    assert np.all((found["mass"][known] > 0.08) & (found["mass"][known] < 20))
    assert all(found["properties_flags"][~known])


def test_every_form_of_the_table_gives_the_same_result():
    table = Table([SUN, SUN | K_DWARF, SUN | {"teff": np.nan}])
    result = gs.add_stellar_properties(table)
    assert "radius" not in table.colnames
    assert result["radius"].mask.tolist() == [False, False, True]
    units = QTable(table, units={"teff": u.K, "teff_error": u.K, "parallax": u.mas})
    units["parallax"] = units["parallax"].to(u.arcsec)
    names = ["Teff", "e_Teff", "[Fe/H]", "e_[Fe/H]", "Plx", "e_Plx", "Gmag", "BP-RP"]
    for form in (units, Table(table, names=names), table.to_pandas(), result):
        found = gs.add_stellar_properties(form)
        assert type(found) is type(form)
        assert np.allclose(values(found), values(result), equal_nan=True)
    assert gs.add_stellar_properties(table[:0]).colnames == result.colnames


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teff": None}, "needs a teff"),
        ({"parallax": None}, "lacks Gaia's parallax"),
        ({"radius": 1.2}, "table's own radius"),
        ({"teff": 3.76, "teff_error": 0.01}, "must be in K"),
        ({"teff_error": 0.01 * u.dex(u.K)}, "teff_error"),
        ({"logg": 27500.0}, "cannot be 27500"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(changes, message):
    with pytest.raises(gs.InputError, match=message):
        star(**changes)


def test_the_kepler_giants_get_their_seismic_radii_and_gravities(real_data):
    giants = pd.read_parquet(real_data / "isochrones" / "kepler_giants.parquet")
    giants = giants.dropna(subset="radius_seis").rename(
        columns={"teff_ref": "teff", "mh_ref": "m_h"}
    )
    found = gs.add_stellar_properties(giants.assign(teff_error=50, m_h_error=0.05))
    radius = found["radius"] / found["radius_seis"] - 1
    logg = found["logg_isochrone"] - found["logg_seis"]
    for miss, offset, scatter in ((radius, 0.02, 0.03), (logg, 0.03, 0.06)):
        assert abs(miss.median()) < offset
        assert median_abs_deviation(miss, scale="normal") < scatter
    assert 0.6 < np.mean(radius.abs() < found["radius_error"] / found["radius_seis"]) < 0.8
