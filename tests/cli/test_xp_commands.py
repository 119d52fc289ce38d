"""``gaiaspec train xp`` and ``gaiaspec validate xp``."""

import pytest
from xp_samples import population, simulated

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import write_spectra


def run(*arguments):
    return main(list(map(str, arguments)))


def test_a_model_is_trained_from_files_and_scored_on_other_cells(tmp_path, capsys):
    labels = population(500, seed=2)
    labels["weak_reference"] = labels["teff"] > 6000
    labels.write(tmp_path / "labels.csv")
    write_spectra(simulated(labels), tmp_path / "xp.parquet")
    stars = tmp_path / "labels.csv", "--spectra", tmp_path / "xp.parquet"
    assert run("train", "xp", *stars, "--epochs", 2, "-o", tmp_path / "mine.npz") == 0
    model = gs.XPModel.read(tmp_path / "mine.npz")
    printed = capsys.readouterr().out
    assert model.name.startswith("mine (") and model.name in printed and "coverage" in printed
    assert model.provenance["extinction_from"] == "the catalogue"

    scores = tmp_path / "scores.ecsv"
    assert run("validate", "xp", *stars, "--model", tmp_path / "mine.npz", "-o", scores) == 0
    assert 30 < gs.read_table(scores)["stars"][0] < 80
    assert run("validate", "xp", *stars, "-o", stars[0], "--overwrite") == 1
    assert len(gs.read_table(stars[0])) == 500


def test_the_bundled_model_is_scored_on_spectra_from_the_archive(tmp_path, archive):
    labels = population(200, seed=3)
    seen = gs.XPModel.read().provenance["sky_cells"]
    labels = labels[[cell not in seen for cell in labels["source_id"] >> 53]][:24]
    archive.add_xp(simulated(labels[:20]))
    labels.write(tmp_path / "labels.csv")
    assert run("validate", "xp", tmp_path / "labels.csv", "-o", tmp_path / "scores.csv") == 0
    row = gs.read_table(tmp_path / "scores.csv")[0]
    assert (row["class"], row["label"], row["stars"]) == ("all", "teff", 20)
    assert row["offset"] == pytest.approx(0, abs=60)
