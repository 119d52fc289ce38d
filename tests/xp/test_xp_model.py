"""Reading, writing, training and validating XP models."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from xp_samples import DWARF, GIANT, population, simulated, stars, values

import gaiaspec_specutils as gs
from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import SpectrumBatch


@cache
def survey():
    """Stars whose catalogue is 300 K hotter than the bundled model's scale, with their spectra."""
    labels = population(1500, seed=5)
    spectra = simulated(labels, seed=5)
    labels["teff"] += 300
    return spectra, labels


@cache
def trained():
    return gs.XPModel.train(*survey(), name="warm", epochs=15, holdout=0.2)


def score(table, label, column):
    return table[(table["class"] == "all") & (table["label"] == label)][column][0]


def test_a_model_survives_its_file_and_a_pickle(tmp_path):
    _, batch, table = stars()
    model, path = gs.XPModel.read(), tmp_path / "model.npz"
    model.write(path)
    for copy in (gs.XPModel.read(path), pickle.loads(pickle.dumps(model))):
        assert (copy.name, copy.provenance) == (model.name, model.provenance)
    np.testing.assert_array_equal(
        values(gs.fit_xp(batch, model=path), "teff"), values(table, "teff")
    )
    with pytest.raises(InputError, match="exists"):
        model.write(path)


def test_other_files_are_refused(tmp_path):
    gs.XPModel.read().write(tmp_path / "xp.npz")
    with pytest.raises(InputError, match="not a Cannon model"):
        gs.CannonModel.read(tmp_path / "xp.npz")
    arrays = dict(np.load(tmp_path / "xp.npz"))
    arrays["model.estimator.decoder.layers.0"] = np.ones((3, 3))
    np.savez(tmp_path / "damaged.npz", **arrays)
    with pytest.raises(InputError, match="not an XP model file, or damaged"):
        gs.XPModel.read(tmp_path / "damaged.npz")


def test_spectra_of_another_release_are_refused():
    star = simulated(DWARF)
    assert gs.fit_xp(replace(star, release="DR3"))["reliable"].all()
    with pytest.raises(InputError, match=r"DR4 spectra.*learned from DR3"):
        gs.fit_xp(replace(star, release="DR4"))


def test_simulated_flux_and_noise_follow_the_magnitude():
    bright, faint = (simulated(GIANT, magnitude=g) for g in (10, 15))
    assert bright.flux.mean() / faint.flux.mean() == pytest.approx(100, rel=0.02)
    assert np.median(bright.flux / bright.error) > 3 * np.median(faint.flux / faint.error)
    with pytest.raises(InputError, match="finite"):
        simulated(GIANT | {"logg": np.nan})


def test_a_trained_model_learns_its_catalogue_and_has_errors_that_hold():
    scores = trained().validate(*survey())
    assert trained().name.startswith("warm (")
    assert 200 < scores.meta["stars"] < 400
    assert abs(score(scores, "teff", "offset")) < 50 and score(scores, "teff", "scatter") < 200
    assert score(scores, "teff", "labelled") > 0.85
    assert 0.55 < score(scores, "teff", "coverage") < 0.8


def test_validation_shows_an_offset_and_leaves_out_seen_stars():
    spectra, labels = survey()
    scores = gs.XPModel.read().validate(spectra, labels[::-1])
    assert score(scores, "teff", "offset") == pytest.approx(-300, abs=50)
    seen = np.isin(labels["source_id"] >> 53, trained().provenance["sky_cells"])
    with pytest.raises(InputError, match="outside the sky cells"):
        trained().validate(spectra[seen], labels)


def test_a_model_of_cool_stars_does_not_label_hot_ones():
    hot = simulated(DWARF | {"teff": np.linspace(9000, 15000, 10), "logg": 4.1, "alpha_fe": 0})
    assert not gs.fit_xp(hot, model=trained())["reliable"].any()


def test_extinctions_come_from_the_colour_or_else_the_bundled_model():
    spectra, labels = survey()
    labels = labels[:400]["source_id", "teff", "logg", "fe_h", "alpha_fe"]
    model = gs.XPModel.train(spectra[:400], labels, epochs=1)
    assert model.provenance["extinction_from"] == "the bundled model"

    sun = population(400)
    sun["teff"], sun["logg"], sun["fe_h"], sun["extinction_g"] = 5772, 4.44, 0, 0.5
    spectra = simulated(sun, magnitude=12)
    # The Sun's G - Ks is 1.39, and A_Ks is about 0.14 A_G.
    sun["ks_m"], sun["extinction_g"] = 12 - 1.39 - 0.86 * 0.5, np.nan
    scores = gs.XPModel.read().validate(spectra, sun)
    assert abs(score(scores, "extinction_g", "offset")) < 0.12


def test_training_names_what_it_lacks():
    spectra, labels = survey()
    with pytest.raises(InputError, match="needs 300 complete spectra"):
        gs.XPModel.train(spectra[:100], labels)
    with pytest.raises(InputError, match="lack fe_h"):
        gs.XPModel.train(spectra, labels["source_id", "teff", "logg", "alpha_fe"])
    with pytest.raises(InputError, match="one release"):
        parts = [replace(spectra[:700], release="DR3"), replace(spectra[700:], release="DR4")]
        gs.XPModel.train(parts, labels, epochs=1)


def test_a_file_of_format_1_still_opens_and_computes_the_same():
    """Its networks are tiny and untrained."""
    model = gs.XPModel.read(Path(__file__).parents[1] / "stored" / "xp_1.npz")
    assert model.name == "format 1 sample (aef7bafc48d5d510)"
    wavelength = np.arange(336.0, 1021, 12)
    flux = wavelength[None] / 600
    star = SpectrumBatch(wavelength, flux, np.full_like(flux, 0.01), np.ma.array([1]))
    assert gs.fit_xp(star, model=model)["chi2"][0] == pytest.approx(52.5421, rel=1e-4)
