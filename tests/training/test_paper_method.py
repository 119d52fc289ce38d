"""The method of Angelo et al. (2024), against thecannon and against plain SciPy."""

import contextlib
import io

import matplotlib
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import gaussian_kde
from star_samples import LABELS, label_array, population
from survey_samples import dwarfs, observe

import gaiaspec_specutils as gs

WINDOWS = ((849.5, 850.5), (854.0, 855.0), (866.0, 867.0))
BAND = slice(20, -20)


@pytest.fixture(scope="module")
def labels():
    return dwarfs(200, seed=1)


@pytest.fixture(scope="module")
def batch(labels):
    return observe(labels, seed=1)


@pytest.fixture(scope="module")
def model(batch, labels):
    return gs.CannonModel.train(batch, labels, method="paper", remove_binaries=False)


def fitted_pixels(wavelength):
    return ~np.any([(wavelength > low) & (wavelength < high) for low, high in WINDOWS], axis=0)


def raw_fits(model, spectra):
    """The solver's labels, before any flag masks them."""
    (found,) = gs.RVSFitter(model).map(lambda chunk: chunk.found, spectra)
    assert found.converged.all()
    return model.core.scaling.labels(found.coordinates)


def test_it_fits_the_papers_pixels_and_has_its_density(model, batch, labels):
    assert gs.fit_labels(batch[:1], model=model)["dof"][0] == 2064 - 5
    assert model.core.domain.density_limit == -7
    points = label_array(dwarfs(20, seed=2))
    expected = np.log10(gaussian_kde(label_array(labels).T)(points.T))
    np.testing.assert_allclose(model.log_density(points), expected, atol=1e-3)


def test_it_agrees_with_thecannon(model, batch, labels):
    with matplotlib.rc_context():  # Importing it switches matplotlib to TeX.
        dataset = pytest.importorskip("TheCannon.dataset")
        peer = pytest.importorskip("TheCannon.model").CannonModel(2, useErrors=False)
    others = observe(dwarfs(40, seed=2), seed=2)
    pixels = np.arange(2401)[BAND][fitted_pixels(batch.wavelength[BAND])]
    known = np.arange(200), batch.flux[:, pixels], batch.error[:, pixels] ** -2
    unknown = np.arange(40), others.flux[:, pixels], others.error[:, pixels] ** -2
    with contextlib.redirect_stdout(io.StringIO()):
        data = dataset.Dataset(batch.wavelength[pixels], *known, label_array(labels), *unknown)
        data.set_label_names(list(LABELS))
        peer.train(data)
        peer.infer_labels(data, np.zeros(5))

    centre = model(peer.pivots).data[pixels]
    assert np.median(abs(centre - peer.coeffs[:, 0])) < 1e-4
    fits = gs.fit_labels(others, model=model)
    shift = abs(label_array(fits) - data.test_label_vals) / label_array(fits, "_error")
    assert np.isfinite(shift).mean() > 0.9
    assert np.nanmedian(shift, axis=0).max() < 0.15


def test_it_finds_the_minimum_of_the_penalised_chi_square(labels):
    # A model without noise in its coefficients lets giants run out to the penalty.
    model = gs.CannonModel.train(
        observe(labels, snr=3000), labels, method="paper", remove_binaries=False
    )
    stars = population(16, seed=3)
    spectra, core = observe(stars, seed=3), model.core
    kde, used = gaussian_kde(label_array(labels).T), fitted_pixels(core.wavelength)
    scale, basis = core.scaling.scale, core.basis[:, used]
    first, second = np.triu_indices(5)
    on_kink = 0
    for star, found in enumerate(raw_fits(model, spectra)):
        flux = spectra.flux[star, BAND][used]
        variance = (spectra.error[star, BAND] ** 2 + core.scatter[0] ** 2)[used]

        def objective(x, flux=flux, variance=variance):
            terms = np.r_[1, x, x[first] * x[second]]
            density = kde.logpdf(x * scale + core.scaling.pivot)[0] / np.log(10)
            return np.sum((flux - terms @ basis) ** 2 / variance) * (1 + max(-7 - density, 0))

        here = core.scaling.coordinates(found)
        bounds = list(zip(core.domain.lower, core.domain.upper, strict=True))
        best = min(
            minimize(objective, start, method="Nelder-Mead", bounds=bounds).fun
            for start in (here, np.full(5, 0.1))
        )
        kink = abs(model.log_density(found)[0] + 7) < 0.03
        on_kink += kink
        # The solver rounds the kink over 0.02 dex, and so undercharges by up to 1%.
        assert objective(here) - best < (0.01 * best if kink else 0.25 * best / used.sum())
    assert on_kink >= 2
