"""The peer: ``thecannon`` 0.7.3, the fastest published Cannon, driven through its own classes."""

import contextlib
import io
from collections.abc import Callable
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from astropy.table import Table
from samples import random_labels, simulated_stars
from specutils import Spectrum

import gaiaspec_specutils as gs

with matplotlib.rc_context():  # Importing it switches matplotlib to TeX.
    from TheCannon import dataset, model

LABELS = ["teff", "logg", "fe_h", "alpha_fe", "vbroad"]
#: The size of the training set of Angelo et al. (2024).
TRAINING_STARS = 563


def quietly(call: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):
        return call(*arguments)


def as_dataset(spectra: Spectrum, labels: Table) -> Any:
    """The same stars as both training and test set."""
    flux, weight = np.array(spectra.data), spectra.uncertainty.array**-2.0
    values = np.column_stack([labels[name] for name in LABELS])
    ids, wavelength = np.arange(len(flux)), spectra.spectral_axis.value
    data = quietly(dataset.Dataset, wavelength, ids, flux, weight, values, ids, flux, weight)
    data.set_label_names(LABELS)
    return data


def thecannon_training(spectra: Spectrum, labels: Table) -> Callable[[], Any]:
    """A call that trains its quadratic model, and returns it."""
    data = as_dataset(spectra, labels)

    def train() -> Any:
        trained = model.CannonModel(2, useErrors=False)
        quietly(trained.train, data)
        return trained

    return train


@cache
def _trained() -> Any:
    labels = random_labels(TRAINING_STARS, seed=7, giants=0)
    return thecannon_training(gs.simulate_rvs(labels, snr=140, seed=7), labels)()


def thecannon_test_step(count: int) -> Callable[[], Any]:
    """A call that fits so many dwarfs, the stars that suit its one quadratic best."""
    data = as_dataset(simulated_stars(count, giants=0), random_labels(count, giants=0))
    trained = _trained()
    return lambda: quietly(trained.infer_labels, data, np.zeros(len(LABELS)))
