"""Refining the bundled model with a few stars whose spectra it gets wrong."""

from dataclasses import replace

import numpy as np
import pytest
from star_samples import GIANT, label_array, numbers, shift_in_errors
from survey_samples import dwarfs, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.training.refinement import refine_model


def unlike_the_model(count, seed):
    """Stars that look 150 K cooler than they are, and have lines that the model lacks."""
    labels = dwarfs(count, seed)
    seeming = labels.copy()
    seeming["teff"] -= 150
    batch = observe(seeming, 200, seed)
    centres = np.random.default_rng(0).uniform(847, 869, (30, 1))
    lines = 0.02 * np.exp(-(((batch.wavelength - centres) / 0.04) ** 2)).sum(axis=0)
    return replace(batch, flux=7 * (batch.flux - lines), error=7 * batch.error), labels


def teff_bias(fits, labels):
    return np.nanmedian(numbers(fits["teff"]) - labels["teff"])


@pytest.fixture(scope="module")
def stars():
    return unlike_the_model(16, seed=1)


@pytest.fixture(scope="module")
def refined(stars):
    batch, labels = stars
    return refine_model(batch, labels["source_id", "teff", "logg", "fe_h"])


def test_left_out_stars_come_onto_the_reference_scale(stars, refined):
    assert refined.after["source_id"].tolist() == stars[1]["source_id"].tolist()
    assert teff_bias(refined.before, stars[1]) < -100
    assert abs(teff_bias(refined.after, stars[1])) < 40


def test_the_file_fits_other_stars_better(refined, tmp_path):
    refined.model.write(tmp_path / "refined.npz")
    batch, labels = unlike_the_model(40, seed=2)
    before, after = gs.fit_labels(batch), gs.fit_labels(batch, model=tmp_path / "refined.npz")
    assert abs(teff_bias(after, labels)) < 40
    assert np.median(numbers(after["chi2"])) < 0.8 * np.median(numbers(before["chi2"]))


def test_kinds_of_star_that_were_not_seen_are_left_alone(refined):
    giant = gs.simulate_rvs(GIANT | {"teff": 4200, "logg": 1.5}, seed=0)
    assert shift_in_errors(gs.fit_labels(giant, model=refined.model), gs.fit_labels(giant)) < 0.05


def test_a_model_that_is_right_stays_right():
    labels = dwarfs(12, seed=3)
    refined = refine_model(observe(labels, seed=3), labels)
    shift = abs(label_array(refined.after) - label_array(refined.before))
    assert np.median(shift / label_array(refined.before, "_error_stat")) < 0.3


def test_too_few_stars_and_foreign_labels_are_named(stars):
    batch, labels = stars
    with pytest.raises(gs.InputError, match="too few stars"):
        refine_model(batch[:6], labels)
    with pytest.raises(gs.InputError, match="must include some of teff"):
        refine_model(batch, {"age": np.arange(16.0)})
