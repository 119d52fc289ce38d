"""Training, leave-one-out and refining of spectral models, in Python and by command."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Case
from peers import TRAINING_STARS, thecannon_training
from samples import random_labels

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import write_spectra
from gaiaspec_specutils.training.validation import compare_labels, score_labels


def _command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if main([str(word) for word in words]):
            raise RuntimeError(f"gaiaspec {words[0]} failed")


def _score(fits: object, labels: object) -> object:
    return score_labels(compare_labels(fits, labels))


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    labels = random_labels(5000, seed=7, giants=0)
    stars = gs.simulate_rvs(labels, snr=140, seed=7)
    paper = stars[:TRAINING_STARS], labels[:TRAINING_STARS]
    peer = "thecannon training", thecannon_training(*paper), TRAINING_STARS
    small = "thecannon training", thecannon_training(stars[:100], labels[:100])
    yield Case("CannonModel.train", 100, partial(gs.CannonModel.train, stars[:100], labels), *small)
    yield Case("CannonModel.train", TRAINING_STARS, partial(gs.CannonModel.train, *paper), *peer)
    yield Case("CannonModel.train", len(labels), partial(gs.CannonModel.train, stars, labels))
    as_published = partial(gs.CannonModel.train, *paper, method="paper")
    yield Case("CannonModel.train, the paper's method", TRAINING_STARS, as_published, *peer)
    once = "one thecannon training", *peer[1:]
    yield Case("cross_validate", TRAINING_STARS, partial(gs.cross_validate, *paper), *once)
    yield Case("refine_model", 30, partial(gs.refine_model, stars[:30], labels))
    fitting = "fit_labels", partial(gs.fit_labels, stars)
    yield Case("score_labels", len(labels), partial(_score, fitting[1](), labels), *fitting)

    write_spectra(paper[0], scratch / "training.parquet")
    paper[1].write(scratch / "training.csv")
    words = "cannon", scratch / "training.csv", "--spectra", scratch / "training.parquet"
    train = partial(_command, "train", *words, "-o", scratch / "trained.npz", "--overwrite")
    yield Case("gaiaspec train cannon, with binary removal", TRAINING_STARS, train, *once)
    fitting = "fit_labels", partial(gs.fit_labels, paper[0])
    validate = partial(_command, "validate", *words)
    yield Case("gaiaspec validate cannon", TRAINING_STARS, validate, *fitting)
