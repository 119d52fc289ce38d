"""Catalogue files in, one flagged table out."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from run_samples import interrupt_at, names_in, shrink
from teff_samples import CORE, cluster, outputs

import gaiaspec_specutils as gs
from gaiaspec_specutils import io
from gaiaspec_specutils.pipeline import flag_files


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        shrink(monkeypatch, unit_bytes=3000)


def assert_flagged(table, original):
    for name in original.colnames:
        assert table[name].tolist() == original[name].tolist()
    np.testing.assert_allclose(outputs(table), outputs(gs.add_teff_quality(original)), rtol=1e-6)


@pytest.mark.parametrize("suffix", [".parquet", ".csv.gz", ".fits"])
def test_the_result_is_that_of_add_teff_quality(tmp_path, size, suffix):
    gs.write_table(cluster(), tmp_path / f"in{suffix}")
    report = flag_files(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    table = gs.read_table(report.output)
    assert_flagged(table, cluster())
    levels = table["teff_quality"].tolist()
    assert report.counts == {level: levels.count(level) for level in (0, 1, 2, None)}
    assert names_in(tmp_path) == [f"in{suffix}", f"out{suffix}"]


def test_a_divided_file_resumes(tmp_path, monkeypatch):
    shrink(monkeypatch, unit_bytes=2000)
    pq.write_table(io.to_arrow(cluster()), tmp_path / "in.parquet", row_group_size=100)
    paths = tmp_path / "in.parquet", tmp_path / "out.parquet"
    with pytest.raises(KeyboardInterrupt):
        flag_files(*paths, jobs=1, progress=interrupt_at(150))
    model = gs.TeffQualityModel.read(gs.teff.model.BUNDLED_PATH)
    model.fingerprint = "another"
    with pytest.raises(gs.InputError, match="the model was"):
        flag_files(*paths, model=model)
    assert flag_files(*paths).resumed >= 150
    assert_flagged(Table.read(paths[1]), cluster())


def test_tables_with_different_columns_are_united(tmp_path, size):
    first, second = cluster()[:100], cluster()[100:200][["source_id", *CORE]]
    first["note"], second["note"] = np.ma.masked_all(100), ["seen"] * 100
    first["weight"], second["weight"] = np.ones(100, int), np.full(100, 0.5)
    gs.write_table(first, tmp_path / "a.csv")
    gs.write_table(second, tmp_path / "c.csv")
    gs.write_table(second[["source_id", "parallax"]], tmp_path / "b.csv")
    report = flag_files(tmp_path)
    assert [failure.name for failure in report.failures] == [str(tmp_path / "b.csv")]
    assert "teff_gspphot" in str(report.failures[0])
    assert_flagged(report.table[:100], first)
    assert_flagged(report.table[100:], second)
    assert report.table["ruwe"].mask[100:].all()


@pytest.mark.parametrize("nested", [False, True])
def test_other_kinds_of_parquet_column_survive(tmp_path, size, nested):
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
    assert not flag_files(tmp_path / "in.parquet", tmp_path / "out.parquet").failures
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
    gs.write_table(cluster()[:0], tmp_path / "empty.fits")
    assert flag_files(tmp_path / "empty.fits", tmp_path / "out.fits").rows == 0
    assert "teff_quality" in Table.read(tmp_path / "out.fits").colnames


def test_only_a_table_named_alone_is_flagged_in_place(tmp_path, size):
    path = tmp_path / "stars.fits"
    gs.write_table(cluster(), path)
    with pytest.raises(gs.InputError, match="overwrite"):
        flag_files(path, path)
    with pytest.raises(gs.InputError, match="one of the inputs"):
        flag_files(tmp_path, path, overwrite=True)
    flag_files(path, path, overwrite=True)
    assert_flagged(gs.read_table(path), cluster())


def test_missing_columns_are_fetched_only_if_asked(tmp_path, size, archive):
    table = cluster()
    archive.add_sources(table)
    gs.write_table(table[["source_id"]], tmp_path / "ids.csv")
    assert "--fetch-missing" in str(flag_files(tmp_path / "ids.csv").failures[0])
    with pytest.raises(gs.InputError, match="one process"):
        flag_files(tmp_path / "ids.csv", fetch_missing=True, jobs=2)
    assert archive.requests == []
    flagged = flag_files(tmp_path / "ids.csv", fetch_missing=True).table
    assert flagged["teff_quality"].tolist() == gs.add_teff_quality(table)["teff_quality"].tolist()


@pytest.mark.parametrize(
    "lines", ["{0}\n{1}\n", "my stars\nGaia DR3 {0}\nGaia DR3 {1}\n", "{0},{1}"]
)
def test_a_bare_list_of_ids_is_flagged_from_the_archive(tmp_path, size, archive, lines):
    table = cluster()[:2]
    archive.add_sources(table)
    (tmp_path / "ids.txt").write_text(lines.format(*table["source_id"]))
    flagged = flag_files(tmp_path / "ids.txt", fetch_missing=True).table
    for name, expected in gs.add_teff_quality(table)["source_id", "teff_quality"].columns.items():
        assert flagged[name].tolist() == expected.tolist()
