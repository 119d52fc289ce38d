"""``gaiaspec fit``: what it prints, and its exit codes."""

import re
import sys
import warnings

import pytest
from run_samples import assert_same_stars, compact_file, labels, star_files, stars

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main


def fit(*words):
    return main(["fit", *map(str, words)])


@pytest.mark.parametrize("width", [60, 80, 250])
def test_the_printed_table_fits_the_terminal(tmp_path, capsys, monkeypatch, width):
    monkeypatch.chdir(tmp_path)
    star_files(tmp_path, 2)
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert fit(".", "--labels-only") == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= width
    giant = labels()[1]
    text = " ".join(line for line in lines if line.startswith(str(giant["source_id"])))
    pairs = re.findall(r"(\S+)±(\S+)", text)
    for name, pair in zip(("teff", "logg", "fe_h", "alpha_fe", "vbroad"), pairs, strict=True):
        value, error = (giant[name + suffix].unmasked.value for suffix in ("", "_error"))
        assert list(map(float, pair)) == pytest.approx([value, error], abs=0.1 * error)
    assert "evolved" in text
    assert "star01.csv" in text


def test_failures_are_named_and_the_rest_is_written(tmp_path, capsys):
    paths = star_files(tmp_path, 2)
    assert fit(*paths, "typo.csv", "-o", tmp_path / "out.ecsv") == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "gaiaspec: error: typo.csv: No such file" in printed.err
    assert re.search(r"2 stars written to .*1 evolved", printed.err)
    assert "chi2_ca" in gs.read_table(tmp_path / "out.ecsv").colnames
    assert fit(*paths, "-o", tmp_path / "out.ecsv") == 1
    assert "--overwrite" in capsys.readouterr().err


def test_the_options_reach_the_fitter(tmp_path):
    (path,) = star_files(tmp_path, 1)
    model = gs.CannonModel.read().with_settings(continuum_degree=2)
    model.write(tmp_path / "model.npz")
    options = ["--model", tmp_path / "model.npz", "--medium", "air", "--resolving-power", 11000]
    assert fit(path, "--labels-only", *options, "-o", tmp_path / "out.ecsv") == 0
    table = gs.read_table(tmp_path / "out.ecsv")
    assert [table.meta[key] for key in ("model", "medium", "profile")] == [model.name, "air", 11000]
    assert "chi2_ca" not in table.colnames


def test_the_isochrone_prior_can_be_left_out(tmp_path):
    path, out = compact_file(tmp_path / "stars.parquet"), tmp_path / "out.fits"
    assert fit(path, "--labels-only", "--no-isochrone-prior", "-o", out) == 0
    assert_same_stars(gs.read_table(out), gs.fit_labels(stars(), isochrone_prior=False))
    assert not gs.read_table(out)["isochrone_prior"].any()


@pytest.mark.parametrize("suffix", [".tex", ".mrt"])
def test_a_table_for_a_paper(tmp_path, suffix):
    out = tmp_path / f"labels{suffix}"
    assert fit(*star_files(tmp_path, 2), "-o", out) == 0
    assert all(str(source_id) in out.read_text() for source_id in stars().source_id[:2])


def test_an_id_is_fetched(archive, capsys):
    archive.add_spectra(stars()[:1])
    assert fit(stars().source_id[0], "--labels-only") == 0
    assert re.search(rf"{stars().source_id[0]} +\d+±", capsys.readouterr().out)


def test_no_input_is_a_usage_error():
    with pytest.raises(SystemExit, match="2"):
        fit()


def test_a_terminal_gets_a_bar_with_the_rate_and_the_time_left(tmp_path, capsys, monkeypatch):
    from tqdm import tqdm

    original = tqdm.__init__
    prompt = {"delay": 0, "mininterval": 0}
    monkeypatch.setattr(tqdm, "__init__", lambda bar, **given: original(bar, **given | prompt))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert fit(compact_file(tmp_path / "a.parquet"), "--labels-only", "-o", tmp_path / "b.csv") == 0
    assert re.search(r"/60.0 \[\d+:\d+<\d+:\d+, .* stars", capsys.readouterr().err)


def test_the_real_spectra_with_their_catalogue(real_data, tmp_path, capsys):
    folder = real_data / "rvs"
    with warnings.catch_warnings(action="default", category=gs.GaiaSpecWarning):
        assert fit(folder, "-o", tmp_path / "labels.ecsv") == 0
    assert re.search("warning: passed over .*labels.csv", capsys.readouterr().err)
    table = gs.read_table(tmp_path / "labels.ecsv")
    assert set(table["source_id"]) == set(gs.read_table(folder / "labels.csv")["source_id"])
