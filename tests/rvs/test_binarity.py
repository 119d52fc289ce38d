import numpy as np
import pytest
from pair_samples import PRIMARY, SECONDARY, SHARE, binaries, copies, flagged, with_emission
from reference_binary import search_shortfalls
from star_samples import DWARF, GIANT, numbers, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_batches
from gaiaspec_specutils.rvs.binaries.binarity import Pairs
from gaiaspec_specutils.stellar import main_sequence


@pytest.mark.parametrize(
    ("hot", "cool", "share"),
    [(5800, 5000, 0.2305), (5800, 4500, 0.1424), (5800, 4000, 0.0679), (6500, 5000, 0.0981)],
)
def test_light_is_shared_as_in_the_paper(hot, cool, share):
    flux = np.exp(main_sequence.log_flux(np.array([hot, cool])))
    assert flux[1] / flux.sum() == pytest.approx(share, rel=0.05)


def test_hotter_dwarfs_are_brighter_and_heavier():
    teff = np.linspace(*main_sequence.TEFF_RANGE, 200)
    assert np.all(main_sequence.log_flux_slope(teff) > 0)
    assert np.all(np.diff(main_sequence.log_mass(teff)) > 0)
    masses = np.exp(main_sequence.log_mass(np.array([6510, 5770, 4450])))  # F5V, G2V and K5V
    assert masses == pytest.approx([1.33, 1.02, 0.72], rel=0.03)


@pytest.mark.parametrize(("split", "velocity"), [(20, 0), (-45, 0), (130, 0), (40, -250)])
def test_a_pair_is_found_and_recovered_within_its_errors(split, velocity):
    table = gs.fit_binary(binaries(split, count=8, snr=300, velocity=velocity))
    assert flagged(table, "binary_candidate").all() and not table["reliable"].any()
    assert np.all(flagged(table, "large_delta_velocity") == (abs(split) >= 26))
    assert np.all(table["improvement_fraction"] > 0.2)
    assert np.array_equal(table["fe_h_1"], table["fe_h_2"])
    truth = {f"{name}_1": value for name, value in PRIMARY.items()}
    truth |= {"teff_2": SECONDARY["teff"], "velocity_1": velocity, "delta_velocity": split}
    truth |= {"flux_ratio": SHARE / (1 - SHARE), "mass_ratio": 0.79}
    for name, value in truth.items():
        assert np.all(np.abs(numbers(table[name]) - value) < 3 * numbers(table[name + "_error"]))
    assert np.all(numbers(table["mass_ratio_error"]) < 0.1)


def test_twins_that_fail_the_single_fit_are_candidates():
    table = gs.fit_binary(binaries(160, secondary=PRIMARY, share=0.5, snr=300))
    assert flagged(table, "poor_fit") | flagged(table, "outside_model")
    assert flagged(table, "binary_candidate") and np.isnan(numbers(table["teff"]))
    assert table["teff_1"] >= table["teff_2"]
    assert abs(numbers(table["delta_velocity"])) == pytest.approx([160], abs=2)
    assert table["flux_ratio"][0] == pytest.approx(1, abs=0.05)


def test_pairs_that_pass_for_giants_are_candidates():
    table = gs.fit_binary(binaries(90, count=10, snr=40))
    assert np.any(numbers(table["logg"]) < 3.5)
    assert flagged(table, "binary_candidate").all()


def test_a_companion_beyond_the_searched_velocities_gets_no_values():
    table = gs.fit_binary(binaries(235, snr=60))
    assert flagged(table, "binary_candidate") and np.isnan(numbers(table["delta_velocity"]))


def test_single_dwarfs_get_statistics_and_pairs_only_on_request():
    spectra = gs.simulate_rvs(population(60)[::2], snr=np.geomspace(50, 500, 30), seed=3)
    table, every = gs.fit_binary(spectra), gs.fit_binary(spectra, all_pairs=True)
    assert np.all(numbers(table["delta_chi2"]) >= 0) and np.all(numbers(table["binary_score"]) < 1)
    assert np.isnan(numbers(table["teff_2"])).all() and table["mass_ratio"].mask.all()
    assert np.all((numbers(every["teff_2"]) > 2999) & (every["teff_2"] <= every["teff_1"]))
    assert np.all((numbers(every["flux_ratio"]) > 0) & (numbers(every["flux_ratio"]) <= 1))


@pytest.mark.parametrize("snr", [20, 300])
def test_giants_are_not_pairs_of_dwarfs(snr):
    table = gs.fit_binary(copies(GIANT | {"vbroad": 30.0}, 5, snr), all_pairs=True)
    assert table["delta_chi2"].mask.all() and table["mass_ratio"].mask.all()
    assert not flagged(table, "binary_candidate").any()


@pytest.mark.parametrize("vbroad", [30.0, 60.0, 120.0])
def test_a_fast_rotator_is_single(vbroad):
    table = gs.fit_binary(copies(DWARF | {"vbroad": vbroad}, 5, snr=500))
    assert np.all(numbers(table["binary_score"]) < 1)


def test_the_filled_lines_of_an_active_star_are_no_companion():
    spectra = copies(count=3, snr=500)
    veiled = rebuilt(spectra, flux=0.75 * spectra.data + 0.25)
    table = gs.characterize(with_emission(veiled, 0.03))
    assert flagged(table, "active").all() and not flagged(table, "binary_candidate").any()


def test_an_active_star_needs_a_plain_companion():
    faint = binaries(70, secondary=SECONDARY | {"teff": 4000.0, "logg": 4.7}, share=0.068)
    spectra = [faint, with_emission(faint, 0.03), with_emission(binaries(70), 0.03)]
    table = gs.characterize(spectra)
    assert list(flagged(table, "binary_candidate")) == [True, False, True]
    assert list(table["binary_score"].mask) == [False, True, False]
    assert flagged(table, "active")[1]


def test_the_pairs_spectrum_gives_its_chi_square():
    spectra = binaries(35, count=2)
    spectra = rebuilt(spectra, flux=7 * spectra.data, error=7 * spectra.uncertainty.array)
    (chunk,), table = gs.RVSFitter().map(lambda chunk: chunk, spectra), gs.fit_binary(spectra)
    bins, seen = chunk.grid.bins, chunk.seen
    pair = bins.mean(Pairs(chunk, np.arange(2)).flux()[:, bins.pixels]) / chunk.scale[:, None]
    chi2 = np.sum((pair - seen.flux) ** 2 / (seen.variance + seen.scatter), axis=1)
    assert chi2 == pytest.approx(numbers(table["chi2"] - table["delta_chi2"]), abs=1.5)


def test_the_derivatives_are_those_of_the_spectrum():
    (chunk,) = gs.RVSFitter().map(lambda chunk: chunk, binaries(35))
    pairs = Pairs(chunk, np.array([0]))
    problem, point = pairs.search.problem, pairs.best.parameters
    steps = np.diag(np.where(np.isinf(problem.box.reach), 0.3, problem.box.reach) / 50)
    for slope, step in zip(problem(point, jacobian=True).jacobian[0], steps, strict=True):
        numeric = (problem(point + step).model - problem(point - step).model) / (2 * step.sum())
        assert np.linalg.norm(slope - numeric) < 0.005 * np.linalg.norm(numeric)


def test_the_search_matches_an_exhaustive_one():
    spectra = [*to_batches(copies(count=2, snr=60, seed=5)), *to_batches(binaries(12, seed=5))]
    shortfalls = search_shortfalls(gs.CannonModel.read(), spectra, np.random.default_rng(0), 6)
    assert len(shortfalls) == 3 and np.all(shortfalls < 1)
