"""Catalogue files in, one flagged table out."""

import copy
import csv
import datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import Table
from run_samples import interrupt_at, names_in
from teff_samples import CORE, EXAMPLE, cluster, outputs

import gaiaspec_specutils as gs
from gaiaspec_specutils import io
from gaiaspec_specutils.pipeline import flag_files


@pytest.fixture(params=[100_000, 170], ids=["one chunk", "many chunks"])
def flag(request):
    return partial(flag_files, chunk_size=request.param)


def assert_flagged(table, original):
    for name in original.colnames:
        assert table[name].tolist() == original[name].tolist()
    np.testing.assert_allclose(outputs(table), outputs(gs.add_teff_quality(original)), rtol=1e-6)


@pytest.mark.parametrize("suffix", [".parquet", ".csv.gz", ".fits"])
def test_the_result_is_that_of_add_teff_quality(tmp_path, flag, suffix):
    gs.write_table(cluster(), tmp_path / f"in{suffix}")
    report = flag(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    table = gs.read_table(report.output)
    assert_flagged(table, cluster())
    levels = table["teff_quality"].tolist()
    assert report.counts == {level: levels.count(level) for level in set(levels)}
    assert names_in(tmp_path) == [f"in{suffix}", f"out{suffix}"]


def test_a_divided_file_resumes(tmp_path):
    flag = partial(flag_files, chunk_size=50)
    pq.write_table(io.to_arrow(cluster()), tmp_path / "in.parquet", row_group_size=100)
    paths = tmp_path / "in.parquet", tmp_path / "out.parquet"
    with pytest.raises(KeyboardInterrupt):
        flag(*paths, jobs=1, progress=interrupt_at(150))
    model = copy.copy(gs.TeffQualityModel.bundled())
    model.fingerprint = "another"
    with pytest.raises(gs.InputError, match="model was"):
        flag(*paths, model=model)
    assert flag(*paths).resumed >= 150
    assert_flagged(gs.read_table(paths[1]), cluster())


def test_tables_with_different_columns_are_united(tmp_path, flag):
    first, second = cluster()[:100], cluster()[100:200][["source_id", *CORE]]
    first["note"], second["note"] = np.ma.masked_all(100), ["seen"] * 100
    first["weight"], second["weight"] = np.ones(100, int), np.full(100, 0.5)
    gs.write_table(first, tmp_path / "a.csv")
    gs.write_table(second, tmp_path / "c.csv")
    gs.write_table(second[["source_id", "parallax"]], tmp_path / "b.csv")
    report = flag(tmp_path)
    assert [failure.name for failure in report.failures] == [str(tmp_path / "b.csv")]
    assert "teff_gspphot" in str(report.failures[0])
    assert_flagged(report.table[:100], first)
    assert_flagged(report.table[100:], second)
    assert report.table["ruwe"].mask[100:].all()


@pytest.mark.parametrize("nested", [False, True])
def test_other_kinds_of_parquet_column_survive(tmp_path, flag, nested):
    arrow = io.to_arrow(cluster())
    numbers = [None if n % 100 == 0 else n for n in range(len(arrow))]
    extras = {
        "small": pa.array(numbers, pa.uint16()),
        "kind": pa.array([n and f"kind {n % 3}" for n in numbers]).dictionary_encode(),
        "seen": pa.array([n and n % 2 == 0 for n in numbers]),
    }
    if nested:
        extras["epochs"] = pa.array([n and [1.5] * (n % 3) for n in numbers])
    for name, values in extras.items():
        arrow = arrow.append_column(name, values)
    pq.write_table(arrow, tmp_path / "in.parquet", row_group_size=100)
    assert not flag(tmp_path / "in.parquet", tmp_path / "out.parquet").failures
    result = io.to_arrow(gs.read_table(tmp_path / "out.parquet"))
    for name, values in extras.items():
        assert result[name].to_pylist() == values.to_pylist()


def test_a_column_in_two_units_is_refused(tmp_path):
    table = cluster()[:5]
    for name, unit in ("a", "pc"), ("b", "kpc"):
        table["distance"] = np.ones(5)
        table["distance"].unit = unit
        gs.write_table(table, tmp_path / f"{name}.ecsv")
    with pytest.raises(gs.InputError, match="'distance' is in pc in one input and kpc"):
        flag_files(tmp_path)


def test_empty_tables_and_coordinates_survive(tmp_path):
    table = cluster()[:4]
    table["position"] = SkyCoord(table["ra"], table["dec"], unit="deg")
    table.write(tmp_path / "sky.ecsv")
    flag_files(tmp_path / "sky.ecsv", tmp_path / "out.ecsv")
    assert isinstance(Table.read(tmp_path / "out.ecsv")["position"], SkyCoord)
    assert isinstance(flag_files(tmp_path / "sky.ecsv").table["position"], SkyCoord)
    gs.write_table(cluster()[:0], tmp_path / "empty.fits")
    assert flag_files(tmp_path / "empty.fits", tmp_path / "out.fits").rows == 0
    assert "teff_quality" in Table.read(tmp_path / "out.fits").colnames


def test_only_a_table_named_alone_is_flagged_in_place(tmp_path, flag):
    path = tmp_path / "stars.fits"
    gs.write_table(cluster(), path)
    with pytest.raises(gs.InputError, match="overwrite"):
        flag(path, path)
    with pytest.raises(gs.InputError, match="one of the inputs"):
        flag(tmp_path, path, overwrite=True)
    flag(path, path, overwrite=True)
    assert_flagged(gs.read_table(path), cluster())


def test_missing_columns_are_fetched_only_if_asked(tmp_path, flag, archive):
    table = cluster()
    archive.add_sources(table)
    gs.write_table(table[["source_id"]], tmp_path / "ids.csv")
    assert "--fetch-missing" in str(flag(tmp_path / "ids.csv").failures[0])
    with pytest.raises(gs.InputError, match="one process"):
        flag(tmp_path / "ids.csv", fetch_missing=True, jobs=2)
    assert archive.requests == []
    flagged = flag(tmp_path / "ids.csv", fetch_missing=True).table
    assert flagged["teff_quality"].tolist() == gs.add_teff_quality(table)["teff_quality"].tolist()


@pytest.mark.parametrize(
    "lines", ["{0}\n{1}\n", "my stars\nGaia DR3 {0}\nGaia DR3 {1}\n", "{0},{1}"]
)
def test_a_bare_list_of_ids_is_flagged_from_the_archive(tmp_path, flag, archive, lines):
    table = cluster()[:2]
    archive.add_sources(table)
    (tmp_path / "ids.txt").write_text(lines.format(*table["source_id"]))
    flagged = flag(tmp_path / "ids.txt", fetch_missing=True).table
    for name, expected in gs.add_teff_quality(table)["source_id", "teff_quality"].columns.items():
        assert flagged[name].tolist() == expected.tolist()


def with_second_hdu(path):
    cluster()[:5].write(path)
    fits.append(path, np.ones(3))


def with_primary_card(path):
    cluster()[:5].write(path)
    fits.setval(path, "OBSERVER", value="me")


def with_second_table(path):
    document = votable.from_table(cluster()[:5])
    document.resources[0].tables.append(votable.from_table(cluster()[:2]).get_first_table())
    document.to_xml(str(path))


def with_comments(path):
    path.write_text("# Members chosen by proper motion\n" + EXAMPLE.read_text())


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("hdus.fits", with_second_hdu),
        ("cards.fits", with_primary_card),
        ("two.vot", with_second_table),
        ("notes.csv", with_comments),
    ],
)
def test_a_file_that_holds_more_than_its_table_is_not_replaced(tmp_path, name, write):
    write(path := tmp_path / name)
    content = path.read_bytes()
    with pytest.raises(gs.InputError, match="would lose"):
        flag_files(path, path, overwrite=True)
    assert path.read_bytes() == content


def test_a_private_file_stays_private(tmp_path):
    gs.write_table(cluster()[:5], path := tmp_path / "stars.ecsv")
    path.chmod(0o600)
    mode = path.stat().st_mode
    flag_files(path, path, overwrite=True)
    assert path.stat().st_mode == mode


def test_the_columns_of_a_csv_file_stay_as_typed(tmp_path, flag):
    table = cluster()[:200]
    table["ccd"], table["field"] = ["70.10", "70.1"] * 100, ["2E3", "007"] * 100
    table["exposure"] = ["1e2", "300.0"] * 100
    table.write(tmp_path / "in.csv")
    flag(tmp_path / "in.csv", tmp_path / "out.csv")
    before, after = (
        list(csv.reader((tmp_path / name).read_text().splitlines()))
        for name in ("in.csv", "out.csv")
    )
    assert [row[: len(table.columns)] for row in after] == before
    expected = outputs(gs.add_teff_quality(table))
    np.testing.assert_allclose(outputs(gs.read_table(tmp_path / "out.csv")), expected, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".parquet", ".fits", ".vot", ".ecsv", ".csv"])
def test_timestamps_are_written(tmp_path, suffix):
    times = pa.array([datetime.datetime(2024, 5, 6, 7, 8, 9), None], pa.timestamp("us"))
    pq.write_table(io.to_arrow(cluster()[:2]).append_column("seen", times), tmp_path / "in.parquet")
    report = flag_files(tmp_path / "in.parquet", tmp_path / f"out{suffix}")
    first, second = gs.read_table(report.output)["seen"]
    assert np.datetime64(first) == np.datetime64("2024-05-06T07:08:09")
    assert second is np.ma.masked


def test_flagging_again_replaces_the_flag(tmp_path):
    flag_files(EXAMPLE, tmp_path / "once.csv")
    flag_files(tmp_path / "once.csv", tmp_path / "twice.csv")
    assert (tmp_path / "twice.csv").read_text() == (tmp_path / "once.csv").read_text()


def test_a_small_file_of_very_many_rows_is_streamed_or_refused(tmp_path):
    rows = pa.table({name: np.full(1_000_000, cluster()[name][0]) for name in CORE})
    with pq.ParquetWriter(tmp_path / "many.parquet", rows.schema) as writer:
        for _ in range(21):
            writer.write_table(rows)
    with pytest.raises(gs.InputError, match="20,000,000 rows needs an output"):
        flag_files(tmp_path / "many.parquet")
    seen = []

    def stop(done, total):
        seen.append((done, total))
        interrupt_at(1)(done, total)

    with pytest.raises(KeyboardInterrupt):
        flag_files(
            tmp_path / "many.parquet", tmp_path / "out.parquet", chunk_size=999, progress=stop
        )
    assert 0 < seen[-1][0] < 10_000
    assert seen[-1][1] == 21_000_000
