"""The ways of naming stars, from Python and from the command."""

import numpy as np
import pandas as pd
import pytest
from archive_samples import A, B, C, sample_sources, sample_spectra
from archive_standin import PASSWORD, USER
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table

from gaiaspec_specutils import InputError, MissingDataWarning
from gaiaspec_specutils.archive import fetch_rvs, fetch_sources
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import read_spectra, read_table


@pytest.fixture(autouse=True)
def stock(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.add_spectra(sample_spectra([A, B]))
    archive.add_sources(sample_sources([A, B]))
    archive.add_name("Barnard's Star", A)


@pytest.mark.parametrize(
    "stars",
    [
        (B, A),
        np.array([B, A]),
        np.array([B, A], np.uint64),
        np.array([B, A]).astype("S"),
        [f" {B} ", f"Gaia DR3 {A}"],
        [f"gaia edr3 {B}", "Barnard's  Star"],
        dict.fromkeys([B, A]).keys(),
        Table({"SOURCE_ID": [B, A]}),
        QTable({"designation": [f"Gaia DR3 {B}", f"Gaia DR3 {A}"]}),
        pd.DataFrame({"source_id": [B, A]}),
        pd.DataFrame({"source_id": [B, A], "mass": 1.0}).set_index("source_id"),
        SkyCoord([0.1, 0.05], [0.02, 0.01], unit="deg").galactic,
        [SkyCoord(0.1, 0.02, unit="deg", obstime="J2016"), "Barnard's Star"],
        Table({"name": ["mine", "yours"], "RA": [0.1, 0.05], "Dec": [0.02, 0.01]}),
        Table({"Name": [f"Gaia DR3 {B}", "Barnard's Star"]}),
        pd.Series([B, A], index=[7, 3]),
        pd.Series([B, A], dtype="Int64"),
    ],
)
def test_every_way_of_naming_stars(stars, tmp_path):
    assert fetch_rvs(stars).source_id.tolist() == [B, A]
    assert not list(tmp_path.iterdir())


def test_a_file_of_ids_and_a_table_row(tmp_path):
    (tmp_path / "stars").write_text(f"{B}\n{A}\n")
    for file in ("stars", tmp_path / "stars"):
        assert fetch_rvs(file).source_id.tolist() == [B, A]
    assert fetch_rvs(sample_sources([A, B])[1]).source_id.tolist() == [B]


def test_a_file_of_names_or_positions(tmp_path):
    (tmp_path / "names.csv").write_text("name,mass\nBarnard's Star,0.16\n")
    (tmp_path / "places.csv").write_text("ra,dec\n00:00:24,+00:01:12\n12:00:00,-10:00:00\n")
    assert fetch_rvs("names.csv").source_id.tolist() == [A]
    with pytest.warns(MissingDataWarning, match="no source within 2 arcsec for '180.0"):
        assert fetch_rvs("places.csv").source_id.tolist() == [B, None]


def test_a_position_without_an_epoch_may_be_of_j2000(archive):
    moved = {"ra": [10, 10], "dec": [16 / 3600, 1 / 3600], "pmra": [0, 0], "pmdec": [1000, 0]}
    archive.add_sources(Table({"source_id": [C, C + 1], **moved}))
    places = SkyCoord([10, 10], [0, 16 / 3600], unit="deg")
    assert fetch_sources(places)["source_id"].tolist() == [C, C]


@pytest.mark.parametrize(
    "stars",
    [
        MaskedColumn([B, A], mask=[True, False]),
        pd.Series([None, A], dtype="Int64"),
        [None, A],
    ],
)
def test_a_masked_id_is_a_masked_row(stars):
    assert fetch_rvs(stars).mask.all(axis=1).tolist() == [True, False]
    assert fetch_sources(stars)["source_id"].tolist() == [None, A]


@pytest.mark.parametrize("fetch", [fetch_rvs, fetch_sources])
@pytest.mark.parametrize(
    "stars",
    [
        float(A),
        ["Barnard's Star", A, float(B)],
        np.array([A], float),
        Table({"source_id": [float(A)]}),
        "5.93708E+18",
        "5,93708E+18",
        f"{A}.0",
        -A,
        2**64,
        True,
        f"Gaia DR2 {A}",
        f"Gaia DR4 {A}",
        f"Gaia DR3 {A}) OR (1=1",
        Table({"source_id": [A], "DESIGNATION": [f"Gaia DR2 {A}"]}),
        "no-such-file.txt",
    ],
)
def test_what_is_not_an_id_is_refused_before_any_request(archive, fetch, stars):
    with pytest.raises(InputError):
        fetch(stars)
    assert not archive.requests


def test_dr3_designations_are_not_dr4_ids(archive, tmp_path):
    (tmp_path / "ids.txt").write_text(f"Gaia DR3 {A}\n")
    for stars in (f"Gaia DR3 {A}", "ids.txt"):
        with pytest.raises(InputError, match="DR4"):
            fetch_rvs(stars, release="DR4")
    assert not archive.requests


def test_names_are_data_and_are_cached(archive):
    for _ in range(2):
        with pytest.warns(MissingDataWarning, match="no single Gaia DR3 id for 'Nowhere'"):
            assert fetch_rvs(["Nowhere", "Barnard's Star"]).source_id.tolist() == [None, A]
    assert len(archive.requests) == 2
    assert "Barnard" not in archive.requests[0][1]["QUERY"]
    with pytest.raises(InputError, match="'Elsewhere'"):
        fetch_rvs("Elsewhere")


def test_a_named_star_without_data_is_reported_by_its_name(archive):
    archive.add_name("Faint one", C)
    with pytest.warns(MissingDataWarning, match=rf"for Faint one \({C}\)"):
        fetch_rvs([A, "Faint one"])


@pytest.mark.filterwarnings("always::gaiaspec_specutils.MissingDataWarning")
@pytest.mark.parametrize("name", ["out.parquet", "out.fits"])
def test_the_command_writes_spectra(name, capsys):
    assert main(["fetch", str(B), str(C), "Barnard's Star", "-o", name]) == 0
    assert f"no RVS spectrum for {C}" in capsys.readouterr().err
    spectra = read_spectra(name)
    assert spectra.source_id.tolist() == [B, C, A]
    np.testing.assert_array_equal(spectra.flux.value[:, 0], [2, np.nan, 1])


@pytest.mark.parametrize("name", ["out.csv", "out.fits", "out.parquet", "out.vot"])
def test_the_command_writes_catalogue_rows(name):
    assert main(["fetch", str(B), str(A), "--product", "sources", "-o", name]) == 0
    assert read_table(name)["source_id"].tolist() == [B, A]


def test_the_command_signs_in_at_the_terminal_and_prints(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("builtins.input", lambda _: USER)
    monkeypatch.setattr("getpass.getpass", lambda _: PASSWORD)
    assert main(["fetch", str(A), "--login"]) == 0
    assert capsys.readouterr().out.split()[-2:] == [str(A), "25"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [["-o", "kept.fits"], ["-o", "out.jpg"], ["--gspspec"], ["--product=xp", "--service=vizier"]],
)
def test_the_command_checks_its_options_before_any_request(archive, tmp_path, capsys, words):
    (tmp_path / "kept.fits").write_text("kept")
    assert main(["fetch", str(A), *words]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert (tmp_path / "kept.fits").read_text() == "kept"
    assert not archive.requests


@pytest.mark.parametrize("product", ["rvs", "sources"])
@pytest.mark.parametrize("output", ["ids.csv", "./ids.csv", "link.csv"])
def test_the_command_never_replaces_its_list_of_ids(tmp_path, capsys, product, output):
    (tmp_path / "ids.csv").write_text(f"source_id\n{A}\n")
    (tmp_path / "link.csv").symlink_to("ids.csv")
    assert main(["fetch", "ids.csv", "--product", product, "-o", output, "--overwrite"]) == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert (tmp_path / "ids.csv").read_text() == f"source_id\n{A}\n"
