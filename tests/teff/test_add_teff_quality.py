import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table, join, vstack
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import CORE, OUTPUTS, as_vizier, cluster, outputs, solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.gaia import gaia_columns

SUN_LIKE = {"parallax": 20.0, "phot_g_mean_mag": 8.17, "bp_rp": 0.82, "teff_gspphot": 5740.0}


def test_the_flag_picks_better_temperatures_and_the_correction_helps():
    table = gs.add_teff_quality(solved_members())
    error = np.abs(table["teff_gspphot"] - table["teff_true"]).data
    quality = table["teff_quality"].filled(-1)
    assert np.median(error[quality == 0]) > 2 * np.median(error[quality >= 1])
    assert np.ma.median(np.abs(table["teff_corrected"] - table["teff_true"]).data) < np.median(
        error
    )


def test_a_nearby_sun_is_good_and_one_made_too_hot_is_rejected_and_corrected():
    table = gs.add_teff_quality(Table([SUN_LIKE, SUN_LIKE | {"teff_gspphot": 6400.0}]))
    assert table["teff_quality"][0] >= 1
    assert table["teff_quality"][1] == 0
    miss = np.abs(table["teff_corrected"] - 5772).data
    assert np.all(miss < 2 * table["teff_corrected_error"].data)
    assert miss[1] < 0.5 * (6400 - 5772)


def test_columns_are_described_and_the_input_is_untouched():
    table = cluster()
    flagged = gs.add_teff_quality(table)
    assert flagged.colnames == [*cluster().colnames, *OUTPUTS, "teff_quality_basis"]
    assert all(flagged[name].description for name in OUTPUTS)
    assert (flagged["teff_quality"].dtype, flagged["teff_corrected"].unit) == (np.int16, u.K)
    assert flagged.meta["TEFFMOD"] == gs.TeffQualityModel.read().name
    flagged["parallax"][:] = 0
    assert not table.meta
    assert table.pformat() == cluster().pformat()


@pytest.mark.parametrize(
    "convert",
    [
        as_vizier,
        QTable,
        Table.to_pandas,
        lambda table: table.to_pandas().convert_dtypes(),
        lambda table: table.to_pandas().convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.filled(np.nan),
        lambda table: table.filled(-999),
        lambda table: Table(table, names=[f" {name.upper()}" for name in table.colnames]),
        lambda table: Table({name: table[name].astype(str) for name in table.colnames}),
        gs.add_teff_quality,
    ],
)
def test_every_form_of_a_table_gives_the_same_answer(convert):
    table = convert(cluster())
    flagged = gs.add_teff_quality(table)
    assert type(flagged) is type(table)
    assert_array_equal(outputs(flagged), outputs(gs.add_teff_quality(cluster())))


def test_units_are_converted_or_refused():
    table = QTable(cluster())
    table["parallax"] = (table["parallax"] * u.mas).to(u.arcsec)
    table["dec"] = (table["dec"] * u.deg).to(u.rad)
    expected = gs.add_teff_quality(cluster())
    assert_allclose(outputs(gs.add_teff_quality(table)), outputs(expected), rtol=1e-5)
    table["parallax"] = table["parallax"].value * u.pc
    with pytest.raises(gs.InputError, match="'parallax' must hold numbers in mas"):
        gs.add_teff_quality(table)


def test_derived_columns():
    table = solved_members()
    columns = gaia_columns(table)
    galactic = SkyCoord(table["ra"], table["dec"], unit="deg").galactic
    assert_allclose([columns["l"], columns["b"]], [galactic.l.deg, galactic.b.deg], atol=1e-4)
    assert_allclose(columns["bp_g"], table["bp_rp"] - table["g_rp"])
    assert_allclose(columns["pm"] ** 2, table["pmra"] ** 2 + table["pmdec"] ** 2)
    star = Table({"bp_rp": [0.0, 1.0, 5.0], "phot_bp_rp_excess_factor": [1.2] * 3})
    assert_allclose(gaia_columns(star)["c_star"], [0.04564, -0.016844, -0.560257], atol=1e-6)
    kepler_409 = Table({"source_id": [2128215909315876352, 7]})
    assert_allclose(gaia_columns(kepler_409)["b"], [12.6, np.nan], atol=0.4)


def test_a_surveys_columns_are_not_taken_for_gaias():
    table = solved_members()[CORE]
    table["logg"] = table["[Fe/H]"] = table["B"] = table["Teff"] = 1.0
    assert set(gaia_columns(table)) == set(CORE)
    table.remove_column("teff_gspphot")
    with pytest.raises(gs.InputError, match=r"lacks: teff_gspphot \(Teff in VizieR\)"):
        gs.add_teff_quality(table)


def test_a_row_depends_only_on_itself_and_a_gap_equals_a_missing_column():
    table = cluster()
    whole = outputs(gs.add_teff_quality(table))
    many = outputs(gs.add_teff_quality(table[np.arange(20_000) % len(table)]))
    assert_array_equal(many[-len(table) :], whole[np.arange(20_000)[-len(table) :] % len(table)])
    assert_array_equal(outputs(gs.add_teff_quality(table[7:8])), whole[7:8])
    table["mh_gspphot"].mask[::2] = True
    gapped = outputs(gs.add_teff_quality(table))
    table.remove_column("mh_gspphot")
    assert_array_equal(gapped[::2], outputs(gs.add_teff_quality(table))[::2])
    assert_array_equal(gapped[1::2], whole[1::2])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"teff_gspphot": np.nan}, "missing: teff_gspphot"),
        (dict.fromkeys(CORE, np.nan), "missing: phot_g_mean_mag, bp_rp, teff_gspphot"),
        ({"bp_rp": np.nan}, "missing: bp_rp"),
    ],
)
def test_rows_that_cannot_be_judged_are_masked(change, reason):
    table = gs.GaiaTable([SUN_LIKE | change])
    assert_array_equal(outputs(table.with_teff_quality()), [[np.nan] * 5 + [0]])
    assert reason in table.explain_teff_quality()["reason"][0]


def test_a_reddened_giant_taken_for_a_hot_star_is_never_accepted():
    generator, size = np.random.default_rng(0), 3000
    table = solved_members()[np.zeros(size, int)]
    table.remove_columns(["source_id", "ra", "dec"])
    ranges = {"bp_rp": (2, 4.5), "b": (-15, 15), "azero_gspphot": (5, 10), "parallax": (0.05, 1.5)}
    ranges |= {
        "teff_gspphot": (6000, 35000),
        "logg_gspphot": (3.3, 4.4),
        "phot_g_mean_mag": (10, 18),
    }
    for name, limits in ranges.items():
        table[name] = generator.uniform(*limits, size)
    for columns in (table, table[CORE]):
        quality = gs.add_teff_quality(columns)["teff_quality"]
        assert quality.filled(0).max() == 0
        assert not quality.mask[table["teff_gspphot"] > 7500].any()


def test_any_numbers_give_consistent_outputs():
    generator = np.random.default_rng(1)
    table = solved_members()[generator.integers(300, size=20_000)]
    for name in table.colnames[1:]:
        odd = generator.choice([np.nan, np.inf, -np.inf, 0, -1, 1e20, 7], len(table))
        values = table[name] * generator.normal(1, 0.05, len(table))
        table[name] = np.where(generator.random(len(table)) < 0.03, odd, values)
    quality, tight, wide, corrected, error, inside = outputs(gs.add_teff_quality(table)).T
    inside = inside == 1
    assert 0.9 < inside.mean() < 0.99
    assert np.all(
        (tight >= 0) & (tight <= wide) & (wide <= 1) & (error > 20) & (quality >= 0), where=inside
    )
    assert np.isnan(corrected[~inside]).all()
    assert not np.any(quality[~inside] > 0)


@pytest.mark.parametrize("kind", [gs.GaiaTable, QTable])
@pytest.mark.parametrize("suffix", ["fits", "ecsv", "vot", "csv", "parquet"])
def test_results_survive_files(tmp_path, kind, suffix):
    table = cluster()
    table["note"] = MaskedColumn(np.full(len(table), "mine", object))
    flagged = gs.add_teff_quality(kind(table))
    options = {"format": "votable"} if suffix == "vot" else {}
    flagged.write(tmp_path / f"out.{suffix}", **options)
    back = kind.read(tmp_path / f"out.{suffix}", **options)
    assert back["source_id"].tolist() == table["source_id"].tolist()
    assert set(np.array(back["note"], str)) == {"mine"}
    assert_array_equal(back["teff_quality"].mask, flagged["teff_quality"].mask)
    bases = np.ma.filled(back["teff_quality_basis"], "").astype(str)
    assert_array_equal(bases, flagged["teff_quality_basis"].filled(""))
    if suffix == "csv":
        back["teff_in_domain"] = back["teff_in_domain"].astype(str) == "True"
    else:
        assert back["teff_corrected"].unit == u.K
    assert_allclose(outputs(back), outputs(flagged), rtol=1e-6)


def test_a_gaia_table_reads_the_archives_nulls(tmp_path):
    path = tmp_path / "bulk.ecsv"
    cluster().write(path)
    path.write_text(path.read_text().replace('""', "null"))
    table = gs.GaiaTable.read(path)
    assert_array_equal(outputs(table.with_teff_quality()), outputs(gs.add_teff_quality(cluster())))


def test_results_survive_table_operations():
    flagged = gs.GaiaTable(cluster()).with_teff_quality()
    flagged.sort("source_id")
    names = Table({"source_id": flagged["source_id"], "number": np.arange(len(flagged))})
    for table in (vstack([flagged[:100], flagged[100:]]), join(flagged, names)):
        assert isinstance(table, gs.GaiaTable)
        assert_array_equal(outputs(table), outputs(flagged))
    assert len(flagged[flagged["teff_quality"] >= 1]) == (flagged["teff_quality"] >= 1).sum()


def test_empty_tables_keep_their_types():
    assert gs.add_teff_quality(cluster()[:0]).dtype == gs.add_teff_quality(cluster()).dtype
    assert len(gs.TeffQualityModel.bundled().explain(cluster()[:0])) == 0
    frame = cluster().to_pandas()
    assert gs.add_teff_quality(frame[:0]).dtypes.equals(gs.add_teff_quality(frame).dtypes)


def test_dask_partitions_give_the_serial_result():
    dask_frame = pytest.importorskip("dask.dataframe")
    frame = cluster().to_pandas()
    model = pickle.loads(pickle.dumps(gs.TeffQualityModel.bundled()))
    parts = dask_frame.from_pandas(frame, npartitions=3)
    result = parts.map_partitions(gs.add_teff_quality, model=model).compute(scheduler="sync")
    pd.testing.assert_frame_equal(result, gs.add_teff_quality(frame))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (Table({"teff_val": [5000.0]}), "Gaia DR2"),
        (Table([SUN_LIKE | {"designation": "Gaia DR4 1"}]), "Gaia DR4"),
        (
            Table({"DR2Name": ["x"], "Teff": [5e3], "Plx": [1.0], "Gmag": [9.0], "BP-RP": [1]}),
            "DR2",
        ),
        (Table({"parallax": [1.0]}), "phot_g_mean_mag .* bp_rp .* teff_gspphot"),
        (Table([SUN_LIKE | {"bp_rp": "red"}]), "'bp_rp' must hold numbers"),
        ([SUN_LIKE], "not list"),
    ],
)
def test_unusable_tables_get_a_message(table, message):
    with pytest.raises(gs.InputError, match=message):
        gs.add_teff_quality(table)


@pytest.mark.parametrize("as_frame", [False, True])
def test_missing_columns_are_fetched(archive, as_frame):
    table = cluster()[:20]
    archive.add_sources(table[1:])
    mine = table["source_id", "parallax"]
    with pytest.warns(gs.MissingDataWarning):
        flagged = gs.add_teff_quality(mine.to_pandas() if as_frame else mine, fetch_missing=True)
    assert np.isnan(outputs(flagged)[0, 0])
    assert_allclose(outputs(flagged)[1:], outputs(gs.add_teff_quality(table))[1:], rtol=1e-4)
    requests = len(archive.requests)
    gs.add_teff_quality(table, fetch_missing=True)
    assert len(archive.requests) == requests


def test_real_tables_give_a_result_or_a_cause(real_data):
    formats = real_data / "formats"
    ordinary = gs.add_teff_quality(gs.read_table(formats / "tables" / "gdr3_sm.fits"))
    assert ordinary["teff_in_domain"].sum() == 323
    for name, cause in (("gdr2_sm.fits", "DR2"), ("asu.tsv", "lacks: phot_g_mean_mag")):
        with pytest.raises(gs.InputError, match=cause):
            gs.add_teff_quality(gs.read_table(formats / "tables" / name))
    paths = sorted(formats.glob("astroquery/1714556098855O*"))
    model = gs.TeffQualityModel.bundled()
    results = [model.predict(gs.read_table(path)).corrected for path in paths]
    assert_allclose(results, [results[0]] * 4, rtol=1e-4, equal_nan=False)
