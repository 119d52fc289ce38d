"""Print the figures of docs/train_cannon.rst, from simulated surveys. It takes a few minutes."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from peers import TRAINING_STARS, as_dataset, quietly, thecannon_training
from samples import random_labels

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_spectrum
from gaiaspec_specutils.training.recipe import train_survey_model
from gaiaspec_specutils.training.stars import Stars, load_stars
from gaiaspec_specutils.training.surveys import NO_CUTS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from star_samples import label_array, numbers
from survey_samples import dwarfs, measured, observe

SEEDS = (1, 2, 3)
BINARIES = TRAINING_STARS // 10
#: Training thecannon once for each star would take half an hour, so it leaves out groups.
FOLDS = 10


def _peer_left_out(stars: Stars) -> np.ndarray:
    result, rows = np.empty((len(stars.table), 5)), np.arange(len(stars.table))
    for fold in range(FOLDS):
        out = rows % FOLDS == fold
        trained = thecannon_training(to_spectrum(stars.spectra[~out]), stars.table[~out])()
        unseen = as_dataset(to_spectrum(stars.spectra[out]), stars.table[out])
        quietly(trained.infer_labels, unseen, np.zeros(5))
        result[out] = unseen.test_label_vals
    return result


def survey(seed: int) -> tuple[gs.CannonModel, dict[str, Any]]:
    """A model from the whole recipe, and the scores of its cleaning and its leave-one-out fits."""
    truth = dwarfs(TRAINING_STARS + BINARIES, seed)
    snr = 100 + np.random.default_rng(seed).gamma(2, 20, len(truth))
    spectra = observe(truth, snr, seed, BINARIES)
    trained = train_survey_model(load_stars(measured(truth, seed), spectra, cuts=NO_CUTS))
    removed = ~np.isin(truth["source_id"], trained.stars.table["source_id"])
    detectable = numbers(gs.fit_binary(spectra[-BINARIES:])["binary_score"]) > 1
    scores = {
        "singles removed": removed[:-BINARIES].sum(),
        "binaries removed": removed[-BINARIES:].sum(),
        "binaries that the bundled model detects": detectable.sum(),
        "of those, removed": removed[-BINARIES:][detectable].sum(),
    }
    ours = label_array(trained.cross_validate())
    kept = np.isfinite(ours[:, 0])
    scores["masked in leave-one-out"] = np.sum(~kept)
    for name, fits in {"leave-one-out": ours, "thecannon": _peer_left_out(trained.stars)}.items():
        for against, table in {"catalogue": trained.stars.table, "truth": truth[~removed]}.items():
            miss = (fits - label_array(table))[kept]
            scores[f"rms, {name} - {against}"] = np.sqrt(np.mean(miss**2, axis=0))
    return trained.model, scores


def other_stars(model: gs.CannonModel, truth: Table, giants: Table) -> dict[str, Any]:
    """Coverage of the errors for new dwarfs, and the share of giants that get labels."""
    scores = {}
    for snr in (30, 60, 140, 500):
        fits = gs.fit_labels(observe(truth, snr, seed=9), model=model)
        kept = np.array(fits["reliable"])
        within = abs(label_array(fits) - label_array(truth)) < label_array(fits, "_error")
        scores[f"S/N {snr}: coverage"] = within[kept].mean(axis=0)
        scores[f"S/N {snr}: dwarfs reliable"] = kept.mean()
        reliable = gs.fit_labels(observe(giants, snr, seed=9), model=model)["reliable"]
        scores[f"S/N {snr}: giants reliable"] = reliable.mean()
    return scores


def main() -> None:
    """Print each score's mean over the surveys."""
    truth, giants, results = dwarfs(600, seed=9), random_labels(300, seed=9, giants=1), []
    for seed in SEEDS:
        model, scores = survey(seed)
        results.append(scores | other_stars(model, truth, giants))
    with np.printoptions(precision=3, suppress=True):
        for name in results[0]:
            print(f"{name}: {np.mean([each[name] for each in results], axis=0).round(3)}")


if __name__ == "__main__":
    main()
