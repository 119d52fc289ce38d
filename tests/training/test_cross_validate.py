"""Leave-one-out labels, against really training again."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gaussian_kde
from star_samples import label_array, numbers
from survey_samples import dwarfs, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.regression import Regression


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


def shifts_from_retraining(batch, labels, **options):
    """How far leave-one-out labels, and the whole model's, lie from really retrained ones."""
    options |= {"remove_binaries": False}
    left_out = gs.cross_validate(batch, labels, **options)[:12]
    whole = gs.fit_labels(batch[:12], model=gs.CannonModel.train(batch, labels, **options))
    again = []
    for star in range(12):
        model = gs.CannonModel.train(batch[np.arange(80) != star], labels, **options)
        (found,) = gs.RVSFitter(model).map(lambda chunk: chunk.found, batch[[star]])
        again.append(model.core.scaling.labels(found.coordinates)[0])
    error = label_array(left_out, "_error")
    return (np.max(abs(label_array(fits) - again) / error, axis=1) for fits in (left_out, whole))


def test_linear_labels_are_those_of_real_retraining(batch, labels):
    left_out, whole = shifts_from_retraining(batch, labels, degree=1)
    assert left_out.max() < 0.15 < np.median(whole)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_quadratic_labels_are_too_unless_there_are_rival_minima(batch, labels, method):
    left_out, whole = shifts_from_retraining(batch, labels, method=method)
    assert np.sum(left_out < 0.2) >= 9
    assert np.nanmedian(whole) > 0.5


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
    first, second = (
        gs.cross_validate(batch, each, remove_binaries=False)["teff"][star]
        for each in (labels, wrong)
    )
    assert abs(first - second).value < 15


def test_every_spectrum_keeps_its_row(batch, labels):
    flux = batch.flux.copy()
    flux[3] = np.nan
    with pytest.warns(gs.MissingDataWarning):
        fits = gs.cross_validate(replace(batch, flux=flux), labels[:0:-1])
    assert fits.colnames == [
        name for name in gs.fit_labels(batch[:1]).colnames if name != "isochrone_prior"
    ]
    assert fits["source_id"].tolist() == labels["source_id"].tolist()
    assert fits["flags"][3] == "no_data"
    assert abs(fits["teff"][0].value - labels["teff"][0]) < 250
