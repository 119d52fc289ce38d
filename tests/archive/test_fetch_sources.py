"""Catalogue rows, by id and by position."""

import re

import numpy as np
import pytest
from archive_samples import IDS, A, B, C, level, sample_sources
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table
from astropy.time import Time

import gaiaspec_specutils as gs
from gaiaspec_specutils import ArchiveError, InputError, MissingDataWarning
from gaiaspec_specutils.archive import SOURCE_COLUMNS, fetch_sources, match_positions


@pytest.mark.parametrize("compressed", [False, True])
def test_rows_come_in_the_order_asked_and_the_cache_repeats_them(archive, compressed):
    archive.gzip_tables = compressed
    archive.add_sources(sample_sources([A, C]))
    for _ in range(2):
        with pytest.warns(MissingDataWarning, match=f"no catalogue row for {B};"):
            table = fetch_sources([C, B, A, C])
        assert table.colnames == list(SOURCE_COLUMNS)
        assert table["source_id"].tolist() == [C, B, A, C]
        assert table["parallax"].tolist() == [3, None, 1, 3]
        assert table["parallax"].unit == u.mas
        assert table["has_rvs"].tolist() == [True, None, True, True]
        assert table["non_single_star"].tolist() == [0, None, 1, 0]
        assert table["teff_gspphot"].mask.all()
    assert len(archive.requests) == 1


def test_five_thousand_rows_are_not_cut(archive):
    archive.add_sources(sample_sources(IDS))
    assert fetch_sources(IDS)["parallax"].tolist() == level(IDS).tolist()


def test_a_result_cut_by_the_server_is_an_error(archive):
    archive.row_limit = 2
    archive.add_sources(sample_sources([A, B, C]))
    with pytest.raises(ArchiveError, match="row limit"):
        fetch_sources([A, B, C])


def test_only_new_ids_are_asked_for(archive):
    archive.add_sources(sample_sources([A, B, C]))
    fetch_sources([A, C])
    assert fetch_sources([A, B, C])["parallax"].tolist() == [1, 2, 3]
    assert archive.requests[-1][1]["QUERY"].endswith(f"IN ({B})")


def test_unknown_stars_and_empty_lists_still_give_every_column(archive):
    with pytest.warns(MissingDataWarning):
        table = fetch_sources(A)
    assert (table["source_id"].tolist(), table["ra"].tolist()) == ([A], [None])
    assert fetch_sources([]).colnames == list(SOURCE_COLUMNS)


def test_more_columns(archive):
    extra = {"teff_gspspec": [5700.0], "phot_variable_flag": ["VARIABLE"]}
    archive.add_sources(Table({"source_id": [A], **extra}))
    fetch_sources(A)
    table = fetch_sources(A, columns=["Phot_Variable_Flag", "ra"], gspspec=True)
    assert {name: table[name].tolist() for name in extra} == extra
    assert "LEFT OUTER JOIN gaiadr3.astrophysical_parameters" in archive.requests[-1][1]["QUERY"]


@pytest.mark.parametrize("name", ["ra, dec", "ra FROM x --", "ra\n", "*", "", 3])
def test_columns_must_be_identifiers(archive, name):
    with pytest.raises(InputError, match="plain gaia_source column names"):
        fetch_sources(A, columns=[name])
    assert not archive.requests


@pytest.mark.parametrize("ids", [[A], IDS], ids=["sync", "async"])
def test_the_servers_objection_is_passed_on(archive, ids):
    with pytest.raises(ArchiveError, match=r"refused the request: Unknown column colour$"):
        fetch_sources(ids, columns="colour")


def test_the_nearest_source_is_matched(archive):
    dec = [60 + 1.5 / 3600, 60 - 0.5 / 3600, 0]
    archive.add_sources(Table({"source_id": [A, B, C], "ra": [10, 10, 359.9999], "dec": dec}))
    ra = MaskedColumn([10, 10, 0, 10, np.nan], mask=[0, 0, 0, 1, 0])
    for _ in range(2):
        with pytest.warns(MissingDataWarning, match="position 1, position 3, position 4;"):
            table = match_positions(ra, [60, 60.001, 0, 60, 0] * u.deg)
        assert table["source_id"].tolist() == [B, None, C, None, None]
        np.testing.assert_allclose(table["separation"].data.compressed(), [0.5, 0.36], rtol=1e-6)
    assert sum("UPLOAD" in form for _, form in archive.requests) == 1


@pytest.mark.parametrize("indexed", [True, False])
def test_a_fast_star_is_followed_to_the_epoch_of_the_position(archive, indexed):
    archive.has_motion_index = indexed
    moved = {"ra": [10 + 32 / 3600, 10], "dec": [60 - 8 / 3600, 60 + 1 / 3600]}
    motion = {"pmra": [1000, np.nan], "pmdec": [-500, np.nan]}
    archive.add_sources(Table({"source_id": [A, B], **moved, **motion}))
    assert match_positions(10, 60)["source_id"].tolist() == [B]
    assert match_positions(10, 60, epoch=2000)["source_id"].tolist() == [A]
    then = SkyCoord(10, 60, unit="deg", obstime="J2000")
    assert match_positions(then, cache=False)["source_id"].tolist() == [A]
    cone = [form["QUERY"] for _, form in archive.requests if "UPLOAD" in form][-1]
    reach = 3600 * float(re.search(r"g.dec, ([\d.]+)\)", cone)[1])
    assert reach == pytest.approx(10 if indexed else 168.4)


def test_positions_go_in_batches(archive):
    stars = sample_sources(IDS[:501])
    archive.add_sources(stars)
    assert match_positions(stars["ra"], stars["dec"])["source_id"].tolist() == IDS[:501]


def test_a_batch_that_times_out_is_halved(archive):
    stars = sample_sources(IDS[:20])
    archive.add_sources(stars)
    archive.stars_in_time = 6
    table = match_positions(stars["ra"], stars["dec"])
    assert table["source_id"].tolist() == IDS[:20]
    assert table["parallax"].tolist() == level(IDS[:20]).tolist()
    archive.stars_in_time = 0
    with pytest.raises(ArchiveError, match="Maximum execution time"):
        fetch_sources(IDS[20:24])


def test_positions_may_be_coordinates_and_quantities(archive):
    archive.add_sources(Table({"source_id": [A], "ra": [150.0], "dec": [-30 + 3 / 3600]}))
    place = SkyCoord([150], [-30], unit="deg")
    for table in (
        match_positions(place.galactic, 0.1 * u.arcmin),
        match_positions(place[0], radius=4 * u.arcsec, epoch=Time("J2000")),
        match_positions(10 * u.hourangle, -30 * u.deg, 4),
        match_positions(ra_deg=150, dec_deg=-30, radius_arcsec=4),
    ):
        assert table["source_id"].tolist() == [A]
        assert table["separation"][0] == pytest.approx(3)


@pytest.mark.parametrize("arguments", [([1, 2], [1]), (1, 91), ("north", 1), (1, 1, 0), (1, 1, 61)])
def test_bad_positions_are_refused(archive, arguments):
    with pytest.raises(InputError):
        match_positions(*arguments)
    assert not archive.requests


def test_dr4_rows_never_pass_for_dr3(archive, tmp_path):
    archive.add_sources(sample_sources([A]))
    with pytest.warns(MissingDataWarning):
        table = fetch_sources([B, A], release="DR4")
    gs.write_table(table, tmp_path / "dr4.csv")
    for rows in (table, table.to_pandas(), gs.read_table(tmp_path / "dr4.csv")):
        with pytest.raises(InputError, match="Gaia DR4 table"):
            gs.add_teff_quality(rows)
    with pytest.raises(InputError, match="not a DR3 id"):
        fetch_sources(table)


def test_dr4_columns_are_found_where_they_are_and_the_rest_are_named(archive):
    stars = sample_sources([A])
    stars["teff_gspphot"], stars["teff_gspspec"] = 5000.0, 5100.0
    archive.add_sources(stars)
    lacking = "DR4 tables lack the columns phot_bp_rp_excess_factor, has_xp_sampled, which"
    for _ in range(2):
        with pytest.warns(MissingDataWarning, match=lacking):
            (row,) = fetch_sources(A, release="DR4", gspspec=True)
        assert (row["has_rvs"], row["teff_gspphot"], row["teff_gspspec"]) == (True, 5000, 5100)
        assert row["phot_bp_rp_excess_factor"] is np.ma.masked
        archive.fail("busy")
    archive.fail(None)
    with pytest.raises(InputError, match=r"lack the columns colour$"):
        fetch_sources(A, release="DR4", columns="colour")


@pytest.mark.filterwarnings("ignore::gaiaspec_specutils.MissingDataWarning")
@pytest.mark.parametrize("service", ["mirror", "vizier"])
def test_a_mirror_gives_the_same_rows(archive, service):
    stars = sample_sources([A, B])
    for step, name in enumerate(["gspphot", "gspphot_lower", "gspphot_upper", "gspspec"]):
        stars[f"teff_{name}"] = 5000.0 + 100 * step + level([A, B])
    archive.add_sources(stars)
    expected = fetch_sources([B, C, A], gspspec=True)
    archive.requests.clear()
    choice = f"{archive.url}mirror/tap" if service == "mirror" else service
    with gs.conf.set_temp("catalogue_service", choice):
        table = fetch_sources([B, C, A], gspspec=True)
    assert archive.requests
    assert not any(path.startswith("/tap-server") for path, _ in archive.requests)
    assert table.colnames == expected.colnames
    assert table["has_rvs"].dtype == bool
    assert table["parallax"].unit == u.mas
    for name in table.colnames:
        assert table[name].tolist() == expected[name].tolist()


def test_an_unknown_service_is_refused(archive):
    with gs.conf.set_temp("catalogue_service", "cds"), pytest.raises(InputError, match="'ari'"):
        fetch_sources(A)
