"""Leave-one-out labels, against really training again."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gaussian_kde
from star_samples import label_array, numbers
from survey_samples import dwarfs, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.training import Regression


@pytest.fixture(scope="module")
def labels():
    return dwarfs(80, seed=1)


@pytest.fixture(scope="module")
def batch(labels):
    return observe(labels, seed=1)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_downdated_coefficients_are_those_of_a_regression_without_the_star(degree):
    rng = np.random.default_rng(degree)
    coordinates, flux = rng.normal(size=(40, 3)), rng.normal(size=(40, 6))
    weight = rng.random((40, 6)) * (rng.random((40, 6)) > 0.1)
    regression = Regression(3, degree, 6)
    regression.add(coordinates, flux, weight)
    design, whole = regression.terms(coordinates), regression.solve()
    downdated = whole - regression.downdates(coordinates, weight * (flux - design @ whole), weight)
    for star, pixel in np.ndindex(40, 6):
        root = np.sqrt(weight[:, pixel]) * (np.arange(40) != star)
        expected = np.linalg.lstsq(design * root[:, None], flux[:, pixel] * root)[0]
        np.testing.assert_allclose(downdated[star, :, pixel], expected, atol=1e-6)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_labels_are_those_of_real_retraining(batch, labels, method):
    stars, train = range(8), gs.CannonModel.train
    left_out = gs.cross_validate(batch, labels, method=method)[:8]
    whole = gs.fit_labels(batch[:8], model=train(batch, labels, method=method))
    models = [train(batch[np.arange(80) != i], labels, method=method) for i in stars]
    again = np.vstack([label_array(gs.fit_labels(batch[[i]], model=models[i])) for i in stars])
    error = label_array(left_out, "_error")
    assert np.isfinite(again + error).all(axis=1).sum() >= 6
    assert np.nanmax(abs(label_array(left_out) - again) / error) < 0.25
    assert np.nanmedian(abs(label_array(left_out) - again) / error) < 0.03
    assert np.nanmedian(abs(label_array(whole) - again) / error) > 0.2


def test_the_density_leaves_the_star_out(batch, labels):
    fits = gs.cross_validate(batch, labels)
    found, given = label_array(fits), label_array(labels)
    rows = np.flatnonzero(fits["reliable"])
    everyone = gaussian_kde(given.T)
    own = np.array([everyone_but(everyone, given, found[i], i) for i in rows])
    np.testing.assert_allclose(numbers(fits["log_density"])[rows], np.log10(own), atol=1e-3)


def everyone_but(kde, given, point, star):
    offsets = np.delete(given, star, axis=0) - point
    distance = np.sum(offsets @ np.linalg.inv(kde.covariance) * offsets, axis=1)
    return np.mean(np.exp(-distance / 2)) / np.sqrt(np.linalg.det(2 * np.pi * kde.covariance))


def test_a_star_does_not_see_its_own_label(batch, labels):
    wrong = labels.copy()
    star = np.argsort(labels["teff"])[40]
    wrong["teff"][star] += 400
    first, second = (gs.cross_validate(batch, each)["teff"][star] for each in (labels, wrong))
    assert abs(first - second).value < 15


def test_every_spectrum_keeps_its_row(batch, labels):
    flux = batch.flux.copy()
    flux[3] = np.nan
    with pytest.warns(gs.MissingDataWarning):
        fits = gs.cross_validate(replace(batch, flux=flux), labels[:0:-1])
    assert fits.colnames == gs.fit_labels(batch[:1]).colnames
    assert fits["source_id"].tolist() == labels["source_id"].tolist()
    assert fits["flags"][3] == "no_data"
    assert abs(fits["teff"][0].value - labels["teff"][0]) < 250
