"""The isochrone prior sharpens ordinary stars, and gives way to the spectra of unusual ones."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from star_samples import DWARF, label_array, numbers

import gaiaspec_specutils as gs


def copies(labels, snr, count=60):
    return gs.simulate_rvs(Table([labels] * count), snr=snr, seed=0)


def test_it_sharpens_the_gravity_of_a_noisy_dwarf():
    stars = copies(DWARF, 40)
    alone, weighed = (gs.fit_labels(stars, isochrone_prior=prior) for prior in (False, True))
    misses = [np.median(np.abs(numbers(t["logg"]) - DWARF["logg"])) for t in (alone, weighed)]
    assert misses[1] < 0.6 * misses[0]
    assert np.median(numbers(weighed["logg_error"] / alone["logg_error"])) < 0.8


@pytest.mark.parametrize(
    "function", [gs.fit_labels, gs.characterize, gs.calcium_activity, gs.fit_binary]
)
def test_the_table_records_it(function):
    stars = copies(DWARF, 60, 2)
    stars.data[1] = np.nan
    weighed, alone = function(stars), function(stars, isochrone_prior=False)
    assert weighed["isochrone_prior"].tolist() == [True, False]
    assert alone["isochrone_prior"].tolist() == [False, False]
    assert numbers(weighed["logg"])[0] != numbers(alone["logg"])[0]


@pytest.mark.parametrize(
    "labels",
    [(4400, 3.9, 0, 0, 15), (5600, 2.4, -1.2, 0.3, 8), (5600, 1.4, 0, 0, 12), (4300, 0.9, 0, 0, 9)],
    ids=["young", "horizontal branch", "yellow supergiant", "red supergiant"],
)
def test_unusual_stars_keep_their_gravity(labels):
    table = gs.fit_labels(copies(dict(zip(DWARF, labels, strict=True)), 120))
    assert abs(np.median(numbers(table["logg"])) - labels[1]) < 0.2


def test_a_star_that_no_isochrone_explains_is_flagged_and_left_alone():
    stars = copies(DWARF | {"teff": 7000, "logg": 2.0, "fe_h": -1.3, "alpha_fe": 0}, 200, 5)
    model = gs.CannonModel(replace(gs.CannonModel.read().core, thresholds={}))
    alone, weighed = (gs.fit_labels(stars, model=model, isochrone_prior=p) for p in (False, True))
    assert all("off_isochrones" in flags for flags in weighed["flags"])
    shift = np.abs(label_array(weighed) - label_array(alone)) / label_array(alone, "_error")
    assert shift.max() < 0.5


def test_the_posterior_is_that_of_weighted_samples():
    star, core = copies(DWARF | {"logg": 4.1}, 50, 1), gs.CannonModel.read().core
    alone, weighed = (gs.RVSFitter(isochrone_prior=prior)(star) for prior in (False, True))
    rng = np.random.default_rng(0)
    samples = rng.multivariate_normal(label_array(alone.table)[0], alone.covariance[0], 100_000)
    weights = 10 ** core.population(core.scaling.coordinates(samples)[:, :4])[0]
    mean = np.average(samples, axis=0, weights=weights)[:4]
    error = np.sqrt(np.diag(np.cov(samples.T, aweights=weights)))[:4]
    assert np.all(np.abs(label_array(weighed.table)[0, :4] - mean) < 0.1 * error)
    np.testing.assert_allclose(label_array(weighed.table, "_error")[0, :4], error, rtol=0.06)


def test_the_statistical_error_is_the_spread_of_repeated_observations():
    table = gs.fit_labels(copies(DWARF, 150, 400))
    spread, stated = label_array(table).std(axis=0), np.median(label_array(table, "_error_stat"), 0)
    np.testing.assert_allclose(spread[:4], stated[:4], rtol=0.2)


def test_it_takes_true_or_false():
    with pytest.raises(gs.InputError, match="isochrone_prior must be True or False"):
        gs.RVSFitter(isochrone_prior="no")
