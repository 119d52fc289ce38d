"""Gaia's columns and ids in tables that were joined, renamed or indexed."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table, vstack
from astropy_healpix import lonlat_to_healpix
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import CORE, as_vizier, cluster, outputs

import gaiaspec_specutils as gs


def flag(table):
    return outputs(gs.add_teff_quality(table))


def renamed(table, names, form):
    table = table.copy()
    table.rename_columns(names, [form.format(name) for name in names])
    return table


@pytest.fixture
def stars():
    """With ids that hold their positions, as real ones do."""
    stars = cluster()[:60]
    position = stars["ra"].value * u.deg, stars["dec"].value * u.deg
    pixels = lonlat_to_healpix(*position, 4096, order="nested")
    stars["source_id"] = (pixels << 35) + 128 * np.arange(60)
    return stars


@pytest.mark.parametrize("form", ["{}_1", "{}_y", "{}_gaia", "gaiadr3.{}", "{}_mycat", "{}.1"])
@pytest.mark.parametrize("convert", [Table, Table.to_pandas])
def test_a_renamed_column_gives_the_same_verdicts(stars, form, convert):
    for names in (["source_id", "ra", "dec"], ["ruwe"], stars.colnames):
        assert_array_equal(flag(convert(renamed(stars, names, form))), flag(stars))


def test_any_share_of_the_columns_may_carry_a_suffix(stars):
    rng = np.random.default_rng(1)
    for _ in range(10):
        names = [name for name in stars.colnames if rng.random() < 0.4]
        assert_array_equal(flag(renamed(stars, names, "{}_2")), flag(stars))


def test_derived_columns_and_other_releases_are_not_gaias(stars):
    extra = stars.copy()
    for name in (
        "bp_rp_0",
        "parallax_hip",
        "ruwe_dr2",
        "phot_g_mean_mag_abs",
        "parallax_corrected",
    ):
        extra[name] = 3.0
    assert_array_equal(flag(extra), flag(stars))
    extra.remove_column("parallax")
    extra.remove_column("teff_gspphot")
    extra["teff_gspphot_corrected"] = 5000.0
    with pytest.raises(gs.InputError, match="teff_gspphot_corrected"):
        flag(extra)


def test_an_id_gives_the_position_as_integer_text_float_or_index(stars):
    stars.remove_columns([name for name in ("ra", "dec", "l", "b") if name in stars.colnames])
    expected = flag(stars)
    assert not np.array_equal(flag(stars[stars.colnames[1:]]), expected, equal_nan=True)
    assert_array_equal(flag(stars.to_pandas().set_index("source_id")), expected)
    for kind in (str, float):
        other = stars.copy()
        other["source_id"] = stars["source_id"].astype(kind)
        assert_array_equal(flag(other), expected)


def test_gaias_temperature_is_told_from_the_users_by_its_bounds(stars):
    table = renamed(as_vizier(stars), ["Teff", "logg", "b_Teff"], "{}_x")
    table.rename_column("B_Teff", "B_Teff_xa")
    table["Teff"], table["logg"] = 4500.0, 4.0
    assert_array_equal(flag(table), flag(stars))
    table.rename_columns(["Teff", "logg", "Teff_x", "logg_x"], ["Teff_y", "logg_y", "Teff", "logg"])
    assert_array_equal(flag(table), flag(stars))
    table.remove_columns(["b_Teff_x", "B_Teff_xa"])
    with pytest.raises(gs.InputError, match=r"'Teff_y', 'Teff'|'Teff', 'Teff_y'"):
        flag(table)


def test_two_parallaxes_are_refused_unless_they_agree_or_one_is_named(stars):
    table = renamed(stars, ["parallax"], "{}_1")
    table["parallax_2"] = stars["parallax"].round(4)
    assert_array_equal(flag(table), flag(stars))
    table["parallax_2"] += 0.3
    with pytest.raises(gs.InputError, match="'parallax_1', 'parallax_2'"):
        flag(table)
    table.rename_column("parallax_1", "parallax_gaia")
    assert_array_equal(flag(table), flag(stars))


def test_made_up_ids_show_the_unit_but_refuse_nothing():
    table = cluster()
    expected = flag(table)
    table["ra"] = table["ra"].value / 15
    assert_allclose(flag(table), expected, rtol=1e-5)


def test_the_id_settles_which_coordinates_are_meant_and_their_unit(stars):
    expected = flag(stars)
    hours, radians = stars.copy(), stars.copy()
    hours["ra"] = stars["ra"].value / 15
    radians["ra"], radians["dec"] = np.radians(stars["ra"].value), np.radians(stars["dec"].value)
    both = renamed(stars, ["ra", "dec"], "{}_2")
    both["ra_1"], both["dec_1"] = "05:59:40", stars["dec"] + 30
    for table in (hours, radians, both):
        assert_allclose(flag(table), expected, rtol=1e-5)
    stars["dec"][7] += 20
    with pytest.raises(gs.InputError, match=f"in 1 of 60 rows. Source {stars['source_id'][7]}"):
        flag(stars)


@pytest.mark.parametrize(
    ("name", "ours", "other", "message"),
    [
        ("designation", "Gaia DR3 1", "Gaia DR2 1", "Gaia DR2"),
        ("DESIGNATION_1", "Gaia EDR3 1", "Gaia DR4 1", "Gaia DR4"),
        ("ref_epoch", 2016.0, 2015.5, "ref_epoch is 2015.5"),
        ("ref_epoch", 2016.0 * u.yr, 2017.5 * u.yr, "ref_epoch is 2017.5"),
    ],
)
def test_rows_of_another_release_are_refused(stars, name, ours, other, message):
    good, bad = stars[CORE], stars[CORE]
    good[name], bad[name] = ours, other
    assert_array_equal(flag(good), flag(stars[CORE]))
    for table in (bad, vstack([good, bad]), bad.to_pandas()):
        with pytest.raises(gs.InputError, match=message):
            flag(table)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"source_id_gaiadr3": 2**61}, 2**61),
        ({"Source": "Smith 2020", "source_id": 2**61}, 2**61),
        ({"source_id": 7, "Source": 2**61}, 2**61),
        ({"source_id": 2**60, "dr3_source_id": 2**61}, 2**61),
        ({"source_id_dr2": 2**60, "source_id_mine": 2**61}, 2**61),
        ({"source_id_1": 2**61, "source_id_2": 2**61}, 2**61),
        ({"source_id_1": 2**60, "source_id_2": 2**61}, "'source_id_1' and 'source_id_2'"),
        ({"source_id_dr2": 2**60}, "among 'source_id_dr2'"),
    ],
)
def test_which_column_holds_the_ids(columns, expected):
    labels = {"teff": 5700, "logg": 4.4, "fe_h": 0, "alpha_fe": 0, "vbroad": 5} | columns
    fits = Table({name: [value] for name, value in labels.items()})
    fits["teff_error"] = fits["teff_error_stat"] = fits["snr"] = 50.0
    if isinstance(expected, str):
        with pytest.raises(gs.InputError, match=expected):
            gs.pipeline.compare_labels(fits, {"teff": [5700]})
    else:
        assert gs.fit_labels(gs.simulate_rvs(labels, seed=1))["source_id"][0] == expected


def test_a_table_whose_meta_names_another_release_is_refused(stars):
    stars.meta["release"] = "Gaia DR4"
    with pytest.raises(gs.InputError, match="Gaia DR4"):
        flag(stars)


def test_positions_are_found_in_their_usual_forms_without_ids(stars):
    indexed = stars.to_pandas().drop(columns=["ra", "dec"]).set_index("source_id")
    assert_array_equal(flag(indexed.rename_axis(None)), flag(indexed))
    stars.remove_column("source_id")
    expected, where = flag(stars), SkyCoord(stars["ra"].value, stars["dec"].value, unit="deg")
    stars.remove_columns(["ra", "dec"])
    galactic = {"l": where.galactic.l.deg, "b": where.galactic.b.deg}
    for columns in (
        {"_RAJ2000": where.ra.deg, "_DEJ2000": where.dec.deg},
        {"RA (deg)": where.ra.deg, "Dec (deg)": where.dec.deg},
        {"ra": where.ra.to_string(u.hour, sep=":"), "dec": where.dec.to_string(sep=":")},
        {"coord": where},
        {"ra": where.ra.hour, "dec": where.dec.deg} | galactic,
    ):
        assert_allclose(flag(Table(dict(stars) | columns)), expected, rtol=1e-3, atol=1e-3)
    assert_array_equal(flag(Table(dict(stars) | {"b": np.full(60, 0.4)})), flag(stars))
    both = {"ra": where.ra.hour, "dec": where.dec.deg, "RAdeg": where.ra.deg}
    with pytest.raises(gs.InputError, match="'ra', 'RAdeg'"):
        flag(Table(dict(stars) | both))
    with pytest.raises(gs.InputError, match="in radians"):
        flag(Table(dict(stars) | {"ra": where.ra.rad, "dec": where.dec.rad}))


def test_a_parallax_under_another_name_or_unit_is_used_or_named(stars):
    for name in ("Parallax (mas)", "plx_mas", "PLX"):
        assert_array_equal(flag(renamed(stars, ["parallax"], name)), flag(stars))
    with pytest.warns(gs.GaiaSpecWarning, match="does not use 'my parallaxes'"):
        flag(renamed(stars, ["parallax"], "my parallaxes"))
    stars["parallax"] = stars["parallax"].value / 1000
    with pytest.raises(gs.InputError, match="arcseconds"):
        flag(stars)


@pytest.mark.parametrize("text", ["dr2_source_id\n{}\n", "source_id,ref_epoch\n{},2015.5\n"])
def test_a_list_of_dr2_ids_is_not_fetched_as_dr3(text, tmp_path, archive):
    (tmp_path / "ids.csv").write_text(text.format(2**61))
    with pytest.raises(gs.InputError, match="release"):
        gs.fetch_rvs(tmp_path / "ids.csv")
