"""Stars unlike the catalogue's references: distant, dusty, faint, metal-poor or peculiar."""

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import outputs, solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_batches, write_spectra

DWARF = {"l": 120.0, "b": 20.0, "parallax": 2.0, "parallax_error": 0.02}
DWARF |= {"phot_g_mean_mag": 13.4, "bp_rp": 0.95, "teff_gspphot": 5850.0}
#: A clump giant of 4750 K at 3 kpc, behind 3 mag in G.
GIANT = {"l": 60.0, "b": 1.5, "parallax": 0.31, "parallax_error": 0.035, "source_id": 7}
GIANT |= {"phot_g_mean_mag": 15.9, "bp_rp": 2.75, "teff_gspphot": 9500.0}


def flag(*rows, **options):
    return gs.add_teff_quality(Table(list(rows)), **options)


def fits(teff, error, reliable=True, source_id=7):
    return Table(
        [{"source_id": source_id, "teff": teff, "teff_error": error, "reliable": reliable}]
    )


@pytest.mark.parametrize(
    "change",
    [
        {"parallax": np.nan},
        {"parallax": -0.3, "parallax_error": 0.5},
        {"l": np.nan, "b": np.nan},
        {"l": 80.0, "b": 1.0},
        {"phot_g_mean_mag": 18.9, "parallax": 0.16, "parallax_error": 0.25},
        {"pm": 110.0},
        {"c_star": 0.15},
    ],
)
def test_what_is_poorly_known_widens_the_error_and_masks_nothing(change):
    plain, poor = flag(DWARF)[0], flag(DWARF | change)[0]
    assert plain["teff_quality"] >= 1
    assert poor["teff_in_domain"]
    assert poor["teff_corrected_error"] > 1.15 * plain["teff_corrected_error"]
    assert poor["teff_prob_125"] < plain["teff_prob_125"]


def test_a_reddened_giant_is_corrected_from_its_colour():
    table = gs.GaiaTable([GIANT]).with_teff_quality()
    row, why = table[0], table.explain_teff_quality()[0]
    assert (row["teff_quality"], row["teff_quality_basis"], why["basis"]) == (0, "colour", "colour")
    assert abs(row["teff_corrected"] - 4750) < row["teff_corrected_error"] < 600
    assert row["teff_corrected"] == pytest.approx(why["teff_colour"], abs=5)


def test_the_thermometer_owes_nothing_to_gspphot():
    table = solved_members()
    before = gs.TeffQualityModel.read().explain(table[:20])
    table["teff_gspphot"] *= 1.5
    table["mh_gspphot"] -= 1
    after = gs.TeffQualityModel.read().explain(table[:20])
    assert_array_equal(before["teff_colour"], after["teff_colour"])


@pytest.mark.parametrize(
    ("name", "end"), [("phot_g_mean_mag", 19.0), ("parallax", 0.1), ("bp_rp", 3.5)]
)
def test_nothing_jumps_where_the_training_stars_end(name, end):
    table = Table([DWARF] * 400)
    table[name] = np.linspace(DWARF[name], end, 400)
    if name == "phot_g_mean_mag":
        table["parallax"] *= 10 ** (-0.2 * (table[name] - DWARF[name]))
    table = gs.add_teff_quality(table)
    assert table["teff_quality_basis"][[0, -1]].tolist() == ["catalogue", "colour"]
    teff, error = table["teff_corrected"].data, table["teff_corrected_error"].data
    edge = np.flatnonzero(table["teff_quality_basis"][1:] != table["teff_quality_basis"][:-1])
    assert np.all(np.abs(np.diff(teff))[edge] < 0.3 * error[edge])
    assert np.all(np.abs(np.diff(error))[edge] < 0.15 * error[edge])


@pytest.mark.parametrize("lift", [-2, -5])
def test_a_star_far_below_the_main_sequence_is_rejected(lift):
    star = {"l": 130.0, "b": -11.0, "parallax": 4.0, "bp_rp": 0.92, "phot_g_mean_mag": 12.1 - lift}
    table = Table([star] * 30)
    table["teff_gspphot"] = np.linspace(4800, 6200, 30)
    assert gs.add_teff_quality(table)["teff_quality"].max() == 0


def test_a_colour_redder_than_any_stars_is_rejected():
    table = Table([DWARF | {"bp_rp": 9.0, "parallax": 0.5}] * 30)
    table["teff_gspphot"] = np.linspace(2500, 4000, 30)
    assert gs.add_teff_quality(table)["teff_quality"].max() == 0


def test_the_users_extinction_replaces_the_map():
    known = {"extinction_g": 3.0, "extinction_g_error": 0.05}
    gap = dict.fromkeys(known, np.nan)
    given, vague, less, mapped = flag(
        GIANT | known,
        GIANT | known | {"extinction_g_error": 0.6},
        GIANT | known | {"extinction_g": 2.2},
        GIANT | gap,
    )
    assert abs(given["teff_corrected"] - 4750) < 2 * given["teff_corrected_error"] < 450
    assert given["teff_corrected_error"] < vague["teff_corrected_error"]
    assert less["teff_corrected"] < given["teff_corrected"] - 250
    assert mapped["teff_corrected"] == flag(GIANT)["teff_corrected"][0]


def test_an_xp_temperature_settles_a_reddened_giant():
    table = gs.GaiaTable([GIANT, GIANT | {"source_id": 8}, GIANT | {"teff_gspphot": 4760.0}])
    plain, xp = table.with_teff_quality(), fits(4750.0, 55.0)
    sharp = table.with_teff_quality(xp=xp)
    assert sharp["teff_quality_basis"].tolist() == ["xp", "colour", "xp"]
    assert_allclose(sharp["teff_corrected"][[0, 2]], 4750, atol=20)
    assert 45 < sharp["teff_corrected_error"][0] < 60
    assert sharp["teff_quality"].tolist() == [0, 0, 2]
    assert plain["teff_quality"][2] < 2
    assert_allclose(outputs(sharp)[1], outputs(plain)[1], rtol=1e-5)
    why = sharp.explain_teff_quality(xp=xp)
    total = sum(why[name] for name in why.colnames if name.startswith("shift_"))
    assert_allclose(total, sharp["teff_corrected"] - table["teff_gspphot"], atol=0.1)
    with pytest.raises(gs.InputError, match="pass them as xp="):
        sharp.explain_teff_quality()


def test_xp_spectra_serve_from_memory_files_and_the_archive(archive, tmp_path):
    labels = {"teff": 4600, "logg": 2.4, "fe_h": 0.0, "alpha_fe": 0.04, "extinction_g": 2.7}
    spectrum = gs.XPModel.read().simulate(labels | {"source_id": 7}, seed=1)
    expected = flag(GIANT, xp=spectrum)
    assert expected["teff_quality_basis"][0] == "xp"
    assert expected["teff_corrected"][0] == pytest.approx(4600, abs=100)
    write_spectra(spectrum, tmp_path / "xp.parquet")
    for xp in (tmp_path / "xp.parquet", [spectrum] * 2, gs.fit_xp(spectrum).to_pandas()):
        assert_allclose(outputs(flag(GIANT, xp=xp)), outputs(expected), rtol=1e-3, atol=1e-6)
    assert flag(GIANT, fetch_xp=True)["teff_quality_basis"][0] == "colour"  # the archive has none
    archive.add_xp(to_batches(gs.XPModel.read().simulate(labels | {"source_id": 9}, seed=1))[0])
    fetched = flag(GIANT | {"source_id": 9}, fetch_xp=True)
    assert_allclose(outputs(fetched), outputs(expected), rtol=1e-3, atol=1e-6)


def test_an_xp_temperature_that_conflicts_widens_the_error():
    star = DWARF | {"source_id": 7}
    agreed, opposed = (flag(star, xp=fits(teff, 100.0))[0] for teff in (5700.0, 4500.0))
    assert opposed["teff_corrected_error"] > 2 * agreed["teff_corrected_error"]


@pytest.mark.parametrize("xp", [fits(4750.0, 55.0, False), fits(4750.0, 55.0, source_id=9)])
def test_xp_that_serves_no_row_changes_nothing_and_says_so(xp):
    with pytest.warns(gs.MissingDataWarning, match="xp changes nothing"):
        assert_allclose(outputs(flag(GIANT, xp=xp)), outputs(flag(GIANT)), rtol=1e-5)


def test_unusable_xp_gets_a_message():
    with pytest.raises(gs.InputError, match="fit_xp, which has reliable, teff_error"):
        flag(GIANT, xp=fits(4750.0, 55.0)["source_id", "teff"])
    with pytest.raises(gs.InputError, match="source"):
        flag(DWARF, xp=fits(4750.0, 55.0))
    with pytest.raises(gs.InputError, match="not both"):
        flag(GIANT, xp=fits(4750.0, 55.0), fetch_xp=True)


def test_real_rows_nearly_all_get_a_verdict(real_data):
    field = gs.add_teff_quality(gs.read_table(real_data / "teff" / "field.parquet"))
    assert field["teff_in_domain"].mean() > 0.99
    odd = gs.read_table(real_data / "teff" / "unlabelled.parquet")
    odd = odd[odd["source_id"] == 405873692214746368]
    assert gs.add_teff_quality(odd)["teff_quality"].tolist() == [0]
