"""The single-star fit recovers simulated stars, with errors that mean what they say."""

import pickle

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table
from reference_fit import reference_fit
from star_samples import (
    DWARF,
    GIANT,
    LABELS,
    label_array,
    numbers,
    population,
    rebuilt,
    shift_in_errors,
)

import gaiaspec_specutils as gs


@pytest.mark.parametrize("snr", [20, 50, 140])
def test_two_thirds_of_the_labels_are_within_one_statistical_error(snr):
    truth = population(1200, seed=snr)
    truth["vbroad"][::4] += 25
    table = gs.fit_labels(gs.simulate_rvs(truth, snr=snr, seed=snr), isochrone_prior=False)
    within = np.abs(label_array(table) - label_array(truth)) < label_array(table, "_error_stat")
    assert np.all(np.abs(within[:, :4].mean(axis=0) - 0.68) < 0.08)
    assert abs(within[::4, 4].mean() - 0.68) < 0.08
    assert np.isnan(label_array(table)).any(axis=1).mean() < 0.03
    assert 0.7 < np.median(numbers(table["chi2"] / table["dof"])) < 1.05


def test_solver_agrees_with_plain_scipy():
    truth = population(6, seed=1, vbroad=(12, 30))
    truth["velocity"] = np.linspace(-4, 4, 6)
    fitter = gs.RVSFitter(isochrone_prior=False)
    stars = gs.simulate_rvs(truth, snr=[60, 60, 100, 100, 250, 250], seed=1)
    (chunk,) = fitter.map(lambda chunk: chunk, stars)
    table = fitter(stars).table
    found = np.column_stack([label_array(table), numbers(table["velocity"])])
    weights = 1 / (chunk.seen.variance + chunk.seen.scatter)
    for i, row in enumerate(truth):
        start = [row[name] for name in (*LABELS, "velocity")]
        pixels = chunk.grid.bins.pixel_wavelength
        best, error, chi2 = reference_fit(
            fitter.model, pixels, chunk.seen.flux[i], weights[i], start
        )
        assert np.all(np.abs(found[i] - best) < 0.15 * error)
        assert table["chi2"][i] == pytest.approx(chi2, abs=0.5)


def test_no_star_ends_in_a_wrong_minimum():
    truth = population(2000, seed=2, vbroad=(3, 35))
    snr = np.random.default_rng(2).uniform(40, 300, len(truth))
    table = gs.fit_labels(gs.simulate_rvs(truth, snr=snr, seed=2), isochrone_prior=False)
    misses = np.abs(label_array(table) - label_array(truth)) / label_array(table, "_error_stat")
    assert np.count_nonzero(~(misses.max(axis=1) < 5.5)) < 2


def test_result_is_described_and_names_its_origin():
    table = gs.fit_labels(gs.simulate_rvs(DWARF, seed=0))
    assert isinstance(table, QTable)
    assert len(table) == 1
    assert all(table[name].info.description for name in table.colnames)
    assert (table["teff_error"].unit, table["vbroad"].unit) == (u.K, u.km / u.s)
    assert gs.__version__ in table.meta["package"]
    assert gs.CannonModel.read().fingerprint in table.meta["model"]
    assert table["source_id"].mask[0]
    assert table["snr"][0] == pytest.approx(100, rel=0.01)


def test_flags_describe_the_star():
    labels = Table([DWARF, GIANT, DWARF])
    table = gs.fit_labels(gs.simulate_rvs(labels, snr=[100, 100, 22], seed=0))
    assert list(table["flags"]) == ["", "evolved", "low_snr"]
    assert list(table["reliable"]) == [True, True, False]
    assert np.isfinite(label_array(table)).all()


def test_total_errors_keep_a_floor_and_match_the_covariance():
    result = gs.RVSFitter(isochrone_prior=False)(gs.simulate_rvs(population(10), snr=3000, seed=0))
    total, noise = label_array(result.table, "_error"), label_array(result.table, "_error_stat")
    assert np.all(total[:, :4] > [40, 0.08, 0.04, 0.02])
    assert np.all(total > 3 * noise)
    np.testing.assert_allclose(np.sqrt(np.einsum("nii->ni", result.covariance)), total)
    np.testing.assert_allclose(np.sqrt(np.einsum("nii->ni", result.covariance_stat)), noise)
    assert np.all(np.linalg.eigvalsh(result.covariance) > 0)


def test_covariance_has_the_correlations_of_repeated_observations():
    result = gs.RVSFitter()(gs.simulate_rvs(Table([DWARF] * 600), snr=150, seed=3))
    covariance = result.covariance_stat.mean(axis=0)
    sigma = np.sqrt(np.diag(covariance))
    observed = np.corrcoef(label_array(result.table).T)
    np.testing.assert_allclose(covariance / np.outer(sigma, sigma), observed, atol=0.13)


def test_error_of_unresolved_broadening_reaches_zero():
    table = gs.fit_labels(gs.simulate_rvs(Table([DWARF | {"vbroad": 0.5}] * 40), snr=80, seed=4))
    vbroad, error = numbers(table["vbroad"]), numbers(table["vbroad_error"])
    assert np.all(vbroad >= 0)
    assert np.mean(vbroad - error < 1e-9) > 0.8


def test_a_star_gives_the_same_result_alone_in_a_stack_and_on_threads():
    truth = population(2600, seed=5)
    stack = gs.simulate_rvs(truth, snr=60, seed=5)
    together = gs.RVSFitter(threads=1)(stack).table
    for i in (0, 7, 2599):
        assert shift_in_errors(gs.fit_labels(stack[i]), together[i : i + 1]) < 0.01
    threaded = gs.RVSFitter(threads=2)(stack).table
    np.testing.assert_array_equal(label_array(threaded), label_array(together))


@pytest.mark.parametrize("rows", [np.s_[::-1], np.s_[1:]])
def test_ids_follow_their_spectra(rows):
    truth = population(5)
    stack = gs.simulate_rvs(truth, seed=0)
    table = gs.fit_labels(stack[rows])
    assert list(table["source_id"]) == list(truth["source_id"][rows])
    assert shift_in_errors(table, gs.fit_labels(stack)[rows]) < 0.01


def test_a_fitter_can_be_sent_to_a_worker():
    star = gs.simulate_rvs(DWARF, seed=0)
    fitter = gs.RVSFitter(medium="vacuum", threads=1)
    copy = pickle.loads(pickle.dumps(fitter))
    assert copy.model.fingerprint == fitter.model.fingerprint
    assert shift_in_errors(copy(star).table, fitter(star).table) < 1e-3


@pytest.mark.parametrize("isochrone_prior", [True, False])
@pytest.mark.parametrize("edge", [{"fe_h": 0.6}, {"alpha_fe": -0.27}, {"teff": 3920, "logg": 4.7}])
def test_a_label_on_the_models_bound_is_not_reliable(edge, isochrone_prior):
    model = gs.CannonModel.read()
    inside, on_edge = (model(DWARF | change).data for change in ({}, edge))
    beyond = on_edge + 0.03 * (on_edge - inside) * ("teff" not in edge)
    star = rebuilt(gs.simulate_rvs(DWARF, snr=150), flux=beyond)
    row = gs.fit_labels(star, isochrone_prior=isochrone_prior)[0]
    assert "at_bound" in row["flags"]
    assert not row["reliable"]
