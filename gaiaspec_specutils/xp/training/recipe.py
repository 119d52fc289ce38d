"""The one way in which XP models are trained, from Python, the command or the bundled build."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...io import SpectrumBatch, to_batches
from ...io.batch import describe_grid, stack_batches
from ...version import __version__
from ..estimator import (
    CLASSES,
    HOT_TEFF,
    LABELS,
    Consensus,
    evidence,
    expected,
    to_coordinates,
)
from ..features import COMPONENTS, FEATURES, Encoder, quality
from ..instrument import Instrument
from ..model import Spectra, XPModel
from ..network import Network, classification_loss, regression_loss, train_networks
from ..sampling import Grid, Samples, good_pixels, is_enough, normalised, per_wavelength
from ..spectra import fit_spectra
from ..storage import Parts
from . import calibration, impostors
from .augment import Augmenter, Stars
from .stars import References, divided, references, sky_cells

MIN_STARS = 300
#: The share of sky cells on which errors and limits are set.
CALIBRATION_SHARE = 0.13
#: The ensemble is as large as 30,000 spectra a second allow.
_MEMBERS, _HIDDEN = 6, (160, 160, 160, 160)
_DECODER_HIDDEN, _CLASSIFIER_HIDDEN = (128, 128), (128, 64)
#: A blend or a distorted star is an impostor if a label misses by this many widths.
_WRONG = 4.0
_MIN_HOT_STARS = 100


def train_model(
    spectra: Spectra,
    labels: Any,
    *,
    name: str,
    holdout: float,
    epochs: int,
    seed: int,
    instrument: Instrument | None = None,
) -> XPModel:
    """See `XPModel.train`. The ``instrument`` is by default that of the bundled model."""
    if not (0 <= holdout <= 0.5 and epochs >= 1):
        raise InputError(f"holdout must be 0-0.5 and epochs 1 or more, not {holdout} and {epochs}")
    batches = [per_wavelength(batch) for batch in to_batches(spectra)]
    instrument = instrument or XPModel.read().parts.instrument
    batch = stack_batches(batches)
    if "," in (batch.release or ""):
        raise InputError(f"the spectra must be of one release, not of {batch.release}")
    place, level = divided(batch.source_id)
    usable, known, origin = _usable(batch, labels, instrument)
    batch, place = batch[usable], place[usable]
    samples = normalised(batch.wavelength, batch.flux, batch.error)
    stars = Stars(samples.flux, samples.error, known.labels)
    stars.labels[stars.labels[:, 0] > HOT_TEFF, 2:4] = 0  # masked, but the decoder reads them

    training = place >= holdout + CALIBRATION_SHARE
    calibrating = (place >= holdout) & ~training & ~known.weak & (known.labels[:, 0] < HOT_TEFF)
    if calibrating.sum() < 10:
        raise InputError("too few cool stars have labels sound enough to set the errors")
    encoder = Encoder.of(Grid.of(batch.wavelength, samples[training]), samples[training])
    augment = Augmenter(encoder.grid, instrument.on(batch.wavelength), np.random.default_rng(seed))
    networks = _networks(encoder, augment, stars[training], epochs)
    estimator = calibration.calibrated(encoder, *networks, augment, stars[calibrating])
    limits = calibration.limits(known.labels[training], estimator(encoder(samples[calibrating])))

    seen = batch.source_id[place >= holdout]
    provenance = {
        "name": name,
        "release": batch.release or "DR3",
        "package": f"gaiaspec-specutils {__version__}",
        "training_stars": int(training.sum()),
        "calibration_stars": int(calibrating.sum()),
        "extinction_from": origin,
        "epochs": epochs,
        "seed": seed,
        "sky_level": level,
        "sky_cells": [] if level is None else np.unique(sky_cells(seen, level)).tolist(),
    }
    return XPModel(Parts(estimator, limits, augment.instrument), provenance)


def _usable(
    batch: SpectrumBatch, labels: Any, instrument: Instrument
) -> tuple[np.ndarray, References, str]:
    """Which spectra are complete and labelled; their labels; and the extinctions' origin."""
    if not is_enough(batch.wavelength) or batch.wavelength.size < 2 * COMPONENTS:
        raise InputError(
            f"training needs the archive's XP sampling, not {describe_grid(batch.wavelength)}"
        )
    known, origin = references(batch, labels, instrument)
    keep = good_pixels(batch).all(axis=1) & np.isfinite(known.labels[:, :2]).all(axis=1)
    keep &= np.isfinite(normalised(batch.wavelength, batch.flux, batch.error).scale)
    counts = np.isfinite(known.labels[keep, :4]).sum(axis=0)
    if counts.min() < MIN_STARS:
        raise InputError(
            f"training needs {MIN_STARS} complete spectra with labels, but of {len(batch)} spectra "
            f"only {counts.min()} are complete and have {LABELS[counts.argmin()]}"
        )
    known = known[keep]
    if origin is None:
        if batch.release not in (None, XPModel.read().release):
            raise InputError(f"training on {batch.release} needs a column extinction_g or ks_m")
        known.labels[:, 4] = fit_spectra(batch[keep])[1].labels[:, 4]
    return keep, known, origin or "the bundled model"


def _networks(
    encoder: Encoder, augment: Augmenter, stars: Stars, epochs: int
) -> tuple[list[Network], Network, Network]:
    """The ensemble, then the decoder of its labels, then the classifier of what that leaves."""
    rng = augment.rng

    def examples() -> tuple[np.ndarray, np.ndarray]:
        samples, labels = augment(stars)
        return encoder(samples), to_coordinates(labels)

    sizes = (FEATURES, *_HIDDEN, 2 * len(LABELS))
    ensemble = [Network.random(sizes, rng) for _ in range(_MEMBERS)]
    train_networks(ensemble, examples, regression_loss, epochs, rng, rate=8e-3, decay=0.05)

    def spectra_by_label() -> tuple[np.ndarray, np.ndarray]:
        features = examples()[0]
        found = Consensus.of(ensemble, features)
        # Scattering the labels teaches it the spectra a little off the stars' narrow sequences.
        labels = found.mean + 0.5 * found.width * rng.standard_normal(found.mean.shape, np.float32)
        return np.hstack([labels, quality(features)]), features[:, :COMPONENTS]

    inputs = len(LABELS) + FEATURES - COMPONENTS
    decoder = Network.random((inputs, *_DECODER_HIDDEN, 2 * COMPONENTS), rng)
    draws = 1 + epochs // 20
    train_networks(
        [decoder], _reused(spectra_by_label, draws), regression_loss, 12, rng, decay=0.01
    )

    hot = _simulated_hot_stars(augment, stars)

    def evidence_by_class() -> tuple[np.ndarray, np.ndarray]:
        return _classified(encoder, ensemble, decoder, augment, Stars.join([stars, *hot]))

    inputs = FEATURES + COMPONENTS + 2 * len(LABELS) + 1
    classifier = Network.random((inputs, *_CLASSIFIER_HIDDEN, len(CLASSES)), rng)
    train_networks([classifier], _reused(evidence_by_class, draws), classification_loss, 5, rng)
    return ensemble, decoder, classifier


def _reused(
    examples: Callable[[], tuple[np.ndarray, np.ndarray]], draws: int
) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Examples that are costly to make, drawn a few times and then used in every epoch."""
    inputs, targets = map(np.concatenate, zip(*(examples() for _ in range(draws)), strict=True))
    return lambda: (inputs, targets)


def _simulated_hot_stars(augment: Augmenter, stars: Stars) -> list[Stars]:
    """Hot stars from the bundled model, if the survey has too few for the classifier to learn."""
    if np.sum(stars.labels[:, 0] > HOT_TEFF) >= _MIN_HOT_STARS:
        return []
    count, bundled = len(stars) // 10, XPModel.read()
    labels = augment.rng.uniform([8000, 3.8, 0, 0, 0], [15000, 4.4, 0, 0, 2.5], (count, 5))
    table = dict(zip(LABELS, labels.T, strict=True))
    batch = to_batches(bundled.simulate(table, seed=augment.rng))[0]
    samples = augment.grid.samples(batch)
    return [Stars(samples.flux, samples.error, labels)]


def _classified(
    encoder: Encoder, ensemble: list[Network], decoder: Network, augment: Augmenter, stars: Stars
) -> tuple[np.ndarray, np.ndarray]:
    """The classifier's evidence and classes, for one draw of real stars and of impostors."""

    def some(share: float) -> Stars:
        return stars[augment.rng.random(len(stars)) < share]

    def judged(samples: Samples, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = encoder(samples)
        found = Consensus.of(ensemble, features)
        misses = np.abs(found.mean - to_coordinates(labels))[:, :3] / found.width[:, :3]
        residuals = expected(decoder, found.mean, features)[1]
        return evidence(found, residuals, features), (misses > _WRONG).any(axis=1)

    samples, labels = augment(stars)
    inputs, classes = [judged(samples, labels)[0]], [(labels[:, 0] > HOT_TEFF).astype(int)]
    for make, share, kind in (
        (impostors.blends, 0.5, "blend"),
        (impostors.distorted, 0.25, "other"),
        (impostors.too_blue, 0.15, "other"),
        (impostors.other_objects, 0.15, "other"),
    ):
        seen, wrong = judged(*augment(make(augment, some(share))))
        inputs.append(seen if make is impostors.other_objects else seen[wrong])
        classes.append(np.full(len(inputs[-1]), CLASSES.index(kind)))
    return np.concatenate(inputs), np.eye(len(CLASSES), dtype=np.float32)[np.concatenate(classes)]
