"""Runs on XP spectra."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from astropy.table import Table
from run_samples import interrupt_at, star_files, stars, xp_stars

import gaiaspec_specutils as gs
from gaiaspec_specutils import io
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.pipeline import fit_files, flag_files


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    io.write_spectra(xp_stars()[:1], tmp_path / "in" / "a.ecsv")
    io.write_spectra(xp_stars()[1:], tmp_path / "in" / "b.parquet")
    return tmp_path / "in"


def assert_as_fit_xp(table, rows=slice(None)):
    expected = Table(gs.fit_xp(xp_stars()[rows]))
    assert table.colnames == [*expected.colnames, "file"]
    assert table["source_id"].tolist() == expected["source_id"].tolist()
    assert table["flags"].tolist() == expected["flags"].tolist()
    np.testing.assert_allclose(table["teff"], expected["teff"], atol=1)


def test_xp_files_are_recognised_and_printed(folder, capsys):
    assert_as_fit_xp(fit_files(folder).table)
    assert main(["fit", str(folder)]) == 0
    header, _, first, *_ = capsys.readouterr().out.splitlines()
    assert header.split()[:6] == ["source_id", "teff", "logg", "fe_h", "alpha_fe", "extinction_g"]
    assert len(re.findall("±", first)) == 5


def test_an_xp_run_resumes_on_an_executor(folder, tmp_path):
    out = tmp_path / "out.parquet"
    with pytest.raises(KeyboardInterrupt):
        fit_files(folder, out, chunk_size=5, jobs=1, progress=interrupt_at(10))
    with ThreadPoolExecutor(2) as pool:
        assert fit_files(folder, out, chunk_size=5, scheduler=pool).resumed >= 10
    assert_as_fit_xp(gs.read_table(out))


def test_in_a_mixed_folder_the_product_chooses(folder):
    star_files(folder, 2)
    with pytest.warns(gs.GaiaSpecWarning, match="passed over .*--product"):
        assert fit_files(folder, labels_only=True).rows == 2
    with pytest.warns(gs.GaiaSpecWarning, match="passed over .*star0"):
        assert_as_fit_xp(fit_files(folder, product="xp").table)


def test_xp_spectra_are_fetched_by_id(archive, tmp_path):
    archive.add_spectra(xp_stars()[:2], "XP_SAMPLED")
    ids = map(str, xp_stars().source_id[:2])
    assert main(["fit", *ids, "--product", "xp", "-o", str(tmp_path / "out.ecsv")]) == 0
    assert_as_fit_xp(gs.read_table(tmp_path / "out.ecsv"), slice(2))


@pytest.mark.parametrize("option", [{"medium": "air"}, {"isochrone_prior": False}])
def test_options_for_rvs_are_refused(folder, option):
    with pytest.raises(gs.InputError, match="only for RVS"):
        fit_files(folder, **option)


def test_real_sampled_and_continuous_files(real_data):
    pytest.importorskip("gaiaxpy")
    report = fit_files(real_data / "formats" / "gaiaxpy" / "XP_*_RAW*")
    assert report.failures == []
    assert len(set(report.table["file"])) == 14


@pytest.fixture
def catalogue(tmp_path):
    """Reddened giants, of which the first thirty have XP spectra."""
    giant = {"parallax": 0.4, "parallax_error": 0.02, "phot_g_mean_mag": 13.0, "bp_rp": 1.4}
    rows = Table([giant | {"l": 60.0, "b": 1.5, "teff_gspphot": 4700.0}] * 40)
    rows["source_id"] = stars().source_id[:40]
    gs.write_table(rows, tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def assert_flagged_with_xp(path, catalogue):
    expected = gs.add_teff_quality(gs.read_table(catalogue), xp=xp_stars())
    table = gs.read_table(path)
    assert table["teff_quality_basis"].tolist() == expected["teff_quality_basis"].tolist()
    np.testing.assert_allclose(table["teff_corrected"], expected["teff_corrected"], atol=1)
    return table["teff_quality_basis"].tolist().count("xp")


def test_the_flag_takes_files_of_xp_spectra(folder, catalogue, tmp_path, capsys):
    out = tmp_path / "out.fits"
    assert main(["flag", str(catalogue), "--xp", str(folder), "typo.csv", "-o", str(out)]) == 1
    assert (count := assert_flagged_with_xp(out, catalogue))
    said = capsys.readouterr().err
    assert f"{count} judged mainly by XP" in said
    assert "typo.csv: No such file" in said


def test_the_xp_files_are_inputs_too(folder, catalogue, tmp_path):
    with pytest.raises(gs.InputError, match="one of the inputs"):
        flag_files(catalogue, folder / "b.parquet", xp=folder, overwrite=True)
    flag = partial(flag_files, catalogue, tmp_path / "out.fits", chunk_size=10, jobs=1)
    with pytest.raises(KeyboardInterrupt):
        flag(xp=folder, progress=interrupt_at(20))
    with pytest.raises(gs.InputError, match="xp was"):
        flag(xp=folder / "a.ecsv")
    assert flag(xp=folder).resumed == 20


@pytest.mark.filterwarnings("ignore:.*no XP spectrum")
def test_the_flag_fetches_xp_spectra(archive, catalogue, tmp_path):
    archive.add_spectra(xp_stars(), "XP_SAMPLED")
    assert main(["flag", str(catalogue), "--fetch-xp", "-o", str(tmp_path / "out.fits")]) == 0
    assert assert_flagged_with_xp(tmp_path / "out.fits", catalogue)
