"""Gaussian priors on the labels."""

import numpy as np
import pytest
from astropy import units as u
from astropy.table import MaskedColumn, Table
from star_samples import DWARF, label_array, numbers, population, rebuilt

import gaiaspec_specutils as gs

TRUTH = population(6)


@pytest.fixture(scope="module")
def spectra():
    return gs.simulate_rvs(TRUTH, seed=1)


@pytest.fixture(scope="module")
def plain(spectra):
    return gs.fit_labels(spectra)


def gravity_table():
    return Table(
        {"source_id": TRUTH["source_id"], "logg": TRUTH["logg"], "logg_error": np.full(6, 0.03)}
    )


def test_a_prior_gives_the_product_of_two_gaussians(spectra):
    fitter = gs.RVSFitter(isochrone_prior=False)
    before, after = fitter(spectra), fitter(spectra, priors={"logg": (TRUTH["logg"], 0.05)})
    share = before.covariance[:, 1, 1] / (before.covariance[:, 1, 1] + 0.05**2)
    old = numbers(before.table["logg"])
    assert np.allclose(numbers(after.table["logg"]), old + share * (TRUTH["logg"] - old))
    assert np.allclose(after.covariance[:, 1, 1], share * 0.05**2)
    noise = (1 - share) ** 2 * before.covariance_stat[:, 1, 1] + (share * 0.05) ** 2
    assert np.allclose(after.covariance_stat[:, 1, 1], noise)
    assert np.all(after.table["teff_error"] < before.table["teff_error"])
    assert set(after.table["constraints"]) == {"logg_prior"}


def test_errors_from_noise_stay_honest_and_conflicts_are_rare():
    truth, rng = population(600, seed=2), np.random.default_rng(3)
    priors = {
        name: (truth[name] + rng.normal(0, error, 600), error)
        for name, error in [("teff", 60), ("logg", 0.05)]
    }
    table = gs.fit_labels(gs.simulate_rvs(truth, seed=4), priors=priors, isochrone_prior=False)
    pulls = (label_array(table) - label_array(truth)) / label_array(table, "_error_stat")
    assert np.allclose(pulls[:, :4].std(axis=0), 1, atol=0.15)
    assert np.mean(["prior_conflict" in flags for flags in table["flags"]]) < 0.01


@pytest.mark.parametrize(
    ("label", "value", "error"), [("teff", 5650, 1), ("vbroad", 10, 0.1), ("fe_h", 0.1, 1e-6)]
)
def test_a_tight_prior_is_not_overruled_at_high_snr(label, value, error):
    row = gs.fit_labels(gs.simulate_rvs(DWARF, 2000, seed=1), priors={label: (value, error)})
    assert numbers(row[label]) == pytest.approx(value, abs=error)
    assert numbers(row[label + "_error"]) == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("prior", [(0, 30), (10, 10), (60, 40)])
def test_a_wide_prior_on_broadening_leaves_a_fast_rotator_alone(prior):
    star = gs.simulate_rvs(DWARF | {"vbroad": 30}, 200, seed=1)
    row = gs.fit_labels(star, priors={"vbroad": prior})[0]
    assert row["reliable"]
    assert numbers(row["vbroad"]) == pytest.approx(30, abs=2.5)


def test_results_stay_within_the_model():
    core = gs.CannonModel.read().core
    highest = core.scaling.labels(core.domain.upper)[2]
    star = gs.simulate_rvs(DWARF | {"fe_h": highest - 0.02}, seed=1)
    row = gs.fit_labels(star, priors={"fe_h": (highest + 0.03, 0.02)}, isochrone_prior=False)[0]
    assert numbers(row["fe_h"]) == pytest.approx(highest)
    assert numbers(row["fe_h_error"]) > 0.015


def test_a_contradicted_prior_is_flagged_and_not_applied(spectra, plain):
    teff = np.array(TRUTH["teff"])
    teff[1] += 2000
    table = gs.fit_labels(spectra, priors={"teff": (teff, 30)})
    assert ["prior_conflict" in flags for flags in table["flags"]] == [0, 1, 0, 0, 0, 0]
    assert not table["reliable"][1]
    assert table["constraints"][1] == "none"
    assert np.array_equal(label_array(table)[1], label_array(plain)[1])
    assert table["teff_error"][1] == plain["teff_error"][1]


def test_every_form_of_a_prior_gives_the_same_result(spectra, tmp_path):
    table = gravity_table()
    expected = label_array(gs.fit_labels(spectra, priors={"logg": (table["logg"], 0.03)}))
    gs.write_table(table[::-1], tmp_path / "priors.csv")
    forms = [
        table,
        table[[3, 1, 5, 0, 0, 2, 4]],
        table["logg", "logg_error"],
        table[::-1].to_pandas(),
        Table(table[::-1], names=["SOURCE_ID", "LOGG", "e_logg"]),
        {"logg": table["logg"] * u.dex, "logg_error": 0.03 * u.dex},
        {"logg": [list(table["logg"]), [0.03] * 6], "teff": (np.nan, 50)},
        tmp_path / "priors.csv",
    ]
    for form in forms:
        assert np.allclose(label_array(gs.fit_labels(spectra, priors=form)), expected)


def test_units_are_converted(spectra):
    kelvin = gs.fit_labels(spectra, priors={"teff": (TRUTH["teff"], 50)})
    other = gs.fit_labels(spectra, priors={"teff": (TRUTH["teff"] / 1000 * u.kK, 50 * u.K)})
    assert np.allclose(label_array(kelvin), label_array(other))


def test_stars_without_a_prior_are_named_and_unchanged(spectra, plain):
    table = Table(gravity_table(), masked=True)
    table["logg"].mask[0], table["logg_error"][1], table["source_id"].mask[2] = True, np.nan, True
    result = gs.fit_labels(spectra, priors=table[:5])
    without = np.array([1, 1, 1, 0, 0, 1], bool)
    assert ["no_prior" in flags for flags in result["flags"]] == list(without)
    assert list(result["constraints"] == "none") == list(without)
    assert np.array_equal(label_array(result)[without], label_array(plain)[without])
    assert result["reliable"].all()


def test_masked_stars_pass_through(spectra):
    flux = spectra.data.copy()
    flux[0], flux[2] = np.nan, 1 + 0.3 * np.sin(np.arange(flux.shape[1]) / 9)
    table = gs.fit_labels(rebuilt(spectra, flux=flux), priors={"teff": (TRUTH["teff"], 50)})
    assert list(table["teff"].mask) == [1, 0, 1, 0, 0, 0]
    assert list(table["constraints"] == "none") == [1, 0, 1, 0, 0, 0]
    assert not any("prior" in flags for flags in table["flags"])
    nothing = gs.fit_labels(rebuilt(spectra, flux=flux * np.nan), priors={"teff": (5000, 50)})
    assert set(nothing["flags"]) == {"no_data"}


def test_ids_never_match_spectra_that_have_none(spectra):
    with pytest.raises(gs.InputError, match="these spectra have none"):
        gs.fit_labels(rebuilt(spectra), priors=gravity_table())
    unknown = gravity_table()
    unknown["source_id"] = MaskedColumn(unknown["source_id"], mask=True)
    assert set(gs.fit_labels(rebuilt(spectra), priors=unknown)["constraints"]) == {"logg_prior"}


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        (5500, "priors must be"),
        ({"mass": (1, 0.1)}, "not on 'mass'"),
        ({"teff": (5500, 50), "log_gravity": (4, 1)}, "not on 'log_gravity'"),
        ({"teff": 5500}, "has no error"),
        (Table({"teff": [5500.0] * 6}), "has no error"),
        ({"teff": (5500 * u.K, 0.01 * u.dex(u.K))}, "teff_error.*dex"),
        ({"teff": (5500, 0.01 * u.dex)}, "teff_error.*dex"),
        ({"teff": (3.74 * u.dex(u.K), 0.01)}, "its error has no unit"),
        ({"teff": (3.74, 0.01)}, "cannot be 3.74"),
        ({"logg": (27500, 0.1)}, "cannot be 27500"),
        ({"logg": (27500 * u.cm / u.s**2, 3000)}, "its error has no unit"),
        ({"logg": (27500 * u.cm / u.s**2, 3000 * u.cm / u.s**2)}, "logg_error"),
        ({"teff": (5500, 0)}, "must be positive"),
        ({"teff": (-999, 50)}, "cannot be -999"),
        ({"teff": ([5500, 5600], 50)}, "one number or 6"),
        ({"teff": (5500 * u.m, 50)}, "numbers in K"),
        ({"source_id": [5.9e18], "teff": (5500, 50)}, "float"),
        ({"source_id": TRUTH["source_id"][[0, 0]], "teff": ([5500, 5600], 50)}, "differing rows"),
    ],
)
def test_bad_priors_are_refused_with_the_cause(spectra, priors, message):
    with pytest.raises(gs.InputError, match=message):
        gs.fit_labels(spectra, priors=priors)


def test_two_values_for_two_stars_are_not_read_as_value_and_error(spectra):
    with pytest.raises(gs.InputError, match="has no error"):
        gs.fit_labels(spectra[:2, :], priors={"teff": [5500, 4700]})


@pytest.mark.parametrize("form", ["column", "designations", "index"])
def test_ids_are_recognised_under_any_name(form):
    truth = population(3)
    stack = gs.simulate_rvs(truth, seed=0)
    rows = truth["source_id", "fe_h"][::-1].to_pandas().assign(fe_h_error=0.001)
    if form == "designations":
        rows["source_id"] = [f"Gaia DR3 {each}" for each in rows["source_id"]]
    rows = rows.rename(columns={"source_id": "star"})
    table = gs.fit_labels(stack, priors=rows.set_index("star") if form == "index" else rows)
    np.testing.assert_allclose(numbers(table["fe_h"]), truth["fe_h"], atol=0.003)


def test_two_pairs_for_two_stars_are_refused():
    stack = gs.simulate_rvs(population(2), seed=0)
    with pytest.raises(gs.InputError, match="value, error"):
        gs.fit_labels(stack, priors={"fe_h": [(0.12, 0.04), (0.05, 0.05)]})


@pytest.mark.parametrize(
    "prior", [(2.45 * u.dex(u.m / u.s**2), 0.001), (10**4.45 * u.cm / u.s**2, 0.001 * u.dex)]
)
def test_a_gravity_in_other_units_is_converted(prior):
    table = gs.fit_labels(gs.simulate_rvs(DWARF, seed=0), priors={"logg": prior})
    assert numbers(table["logg"])[0] == pytest.approx(4.45, abs=0.003)


def test_a_row_of_nan_in_a_file_keeps_its_place(spectra, tmp_path):
    rows = [f"{logg},0.001" for logg in TRUTH["logg"]]
    rows[2] = "nan,nan"
    (tmp_path / "priors.csv").write_text("\n".join(["logg,logg_error", *rows]))
    table = gs.fit_labels(spectra, priors=tmp_path / "priors.csv")
    assert ["no_prior" in flags for flags in table["flags"]] == [0, 0, 1, 0, 0, 0]
    assert np.allclose(numbers(table["logg"])[3:], TRUTH["logg"][3:], atol=0.003)
