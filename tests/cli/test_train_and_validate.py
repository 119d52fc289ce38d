"""``gaiaspec train`` and ``gaiaspec validate``, end to end."""

import numpy as np
import pytest
from astropy.table import Table
from survey_samples import dwarfs, galah_dr3, measured, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import write_spectra


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def labels():
    table = dwarfs(110, seed=1)
    return table[table["logg"] > 4][:90]


@pytest.fixture(scope="module")
def folder(labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    (folder / "spectra").mkdir()
    write_spectra(observe(labels, seed=1), folder / "spectra" / "all.parquet")
    labels.write(folder / "labels.csv")
    return folder


def test_train_and_validate_through_the_archive(archive, labels, tmp_path, capsys):
    sources = Table({"source_id": labels["source_id"], "teff_gspspec": labels["teff"] + 50})
    sources["ruwe"], sources["rvs_spec_sig_to_noise"] = 1.0, 140.0
    sources["non_single_star"], sources["has_rvs"] = 0, True
    faults = {"ruwe": 2, "non_single_star": 1, "rvs_spec_sig_to_noise": 60, "has_rvs": False}
    for row, (name, value) in enumerate(faults.items()):
        sources[name][row] = value
    archive.add_sources(sources)
    archive.add_spectra(observe(labels, seed=1)[np.r_[:3, 5:90]])
    galah_dr3(labels[:70]).write(tmp_path / "galah.fits")
    (tmp_path / "binaries.txt").write_text(f"{labels['source_id'][5]}\n")
    model = tmp_path / "model.npz"

    known = "--binaries", tmp_path / "binaries.txt"
    assert run("train", "cannon", tmp_path / "galah.fits", "-o", model, *known) == 0
    printed = capsys.readouterr()
    for cut in ("ruwe < 1.4", "non_single_star = 0", "has_rvs", "not a known binary"):
        assert f"{cut}: removes 1" in printed.err
    assert "64 stars pass the cuts" in printed.err
    assert "Leave-one-out" in printed.out

    labels[60:]["source_id", "teff", "fe_h"].write(tmp_path / "outside.csv")
    outputs = "-o", tmp_path / "scores.ecsv", "--plot", tmp_path / "scores.png"
    assert run("validate", "cannon", tmp_path / "outside.csv", "--model", model, *outputs) == 0
    scores = Table.read(tmp_path / "scores.ecsv")
    ours, gaia, iron = scores[scores["snr"] == "all"]
    assert 20 <= ours["stars"] + ours["unlabelled"] < 24
    assert (ours["rms"] < 120, iron["rms"] < 0.12) == (True, True)
    assert (gaia["source"], round(gaia["bias"])) == ("GSP-Spec", 50)
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_needs_no_archive_and_gives_the_same_model_twice(folder, tmp_path, capsys):
    words = "train", "cannon", folder / "labels.csv", "--spectra", folder / "spectra"
    words += "-o", tmp_path / "model.npz", "--labels", "teff,fe_h,vbroad", "--degree", 3
    assert run(*words) == 0
    first = gs.CannonModel.read(tmp_path / "model.npz")
    assert (first.label_names, first.degree) == (("teff", "fe_h", "vbroad"), 3)
    assert run(*words) == 1
    assert "--overwrite" in capsys.readouterr().err.splitlines()[-1]
    assert run(*words, "--overwrite") == 0
    assert gs.CannonModel.read(tmp_path / "model.npz").fingerprint == first.fingerprint
    assert run("validate", *words[1:5], "--model", tmp_path / "model.npz") == 1
    assert "use --cross-validate" in capsys.readouterr().err


def test_cross_validation_of_the_papers_method(folder, labels, tmp_path, capsys):
    words = "validate", "cannon", folder / "labels.csv", "--spectra", folder / "spectra"
    options = "--method", "paper", "--keep-binaries", "--stars", tmp_path / "stars.fits"
    assert run(*words, *options) == 1
    assert "--method needs --cross-validate" in capsys.readouterr().err
    assert run(*words, *options, "--cross-validate") == 0
    assert "coverage" in capsys.readouterr().out
    stars = Table.read(tmp_path / "stars.fits")
    assert stars["source_id"].tolist() == labels["source_id"].tolist()
    assert 5 < np.ma.std(stars["teff"] - stars["teff_reference"]) < 120


def test_refining(folder, labels, tmp_path, capsys):
    measured(labels[:10]).write(tmp_path / "few.ecsv")
    words = "train", "cannon", tmp_path / "few.ecsv", "--spectra", folder / "spectra"
    assert run(*words, "--refine", "-o", tmp_path / "refined.npz") == 0
    assert "Refined, leave-one-out" in capsys.readouterr().out
    assert gs.CannonModel.read(tmp_path / "refined.npz").provenance["stars"] == 10
    assert run(*words, "-o", tmp_path / "trained.npz") == 1
    assert "too few stars" in capsys.readouterr().err
    assert not (tmp_path / "trained.npz").exists()


@pytest.mark.parametrize("command", ["train", "validate"])
def test_the_kind_of_model_must_be_named(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(command, "catalogue.csv")
    message = capsys.readouterr().err.splitlines()[-1]
    assert "cannon" in message
    assert "teff" in message


def test_the_flag_has_both_commands(tmp_path, capsys):
    Table({"source_id": [1], "logg": [4.4]}).write(tmp_path / "table.csv")
    for command in ("train", "validate"):
        assert run(command, "teff", tmp_path / "table.csv", "-o", tmp_path / "out.ecsv") == 1
        assert "lacks: teff" in capsys.readouterr().err
