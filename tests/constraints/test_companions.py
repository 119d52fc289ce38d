"""Signs of a companion in a star's Gaia row and in its luminosity."""

import numpy as np
import pytest
from gaia_samples import SOLAR_ROW, gaia_rows, model_stars
from pair_samples import binaries, flagged
from star_samples import rebuilt

import gaiaspec_specutils as gs

SUN = {"teff": 5772, "logg": 4.438, "fe_h": 0.0, "alpha_fe": 0.0, "vbroad": 4.0}
VARYING = {"rv_chisq_pvalue": 0.0, "rv_renormalised_gof": 12.0, "rv_nb_transits": 20}


@pytest.fixture(scope="module")
def sun():
    return gs.simulate_rvs(SUN, seed=1)


@pytest.mark.parametrize(
    ("columns", "evidence"),
    [
        ({}, "none"),
        ({"ruwe": 1.2, "non_single_star": 0, "ipd_frac_multi_peak": 1}, "none"),
        ({"ruwe": np.nan, "non_single_star": -999}, "none"),
        ({"ruwe": 8.0}, "ruwe"),
        ({"ruwe": 2.5, "phot_g_mean_mag": 3.165, "parallax": 200}, "none"),
        ({"non_single_star": 2}, "non_single_star"),
        ({"ipd_frac_multi_peak": 40}, "multiple_peaks"),
        (VARYING, "velocity_scatter"),
        (VARYING | {"rv_nb_transits": 4}, "none"),
        (VARYING | {"rv_template_teff": 9000}, "none"),
        (VARYING | {"rv_chisq_pvalue": 0.3}, "none"),
        ({"rv_amplitude_robust": 60.0}, "velocity_scatter"),
        ({"RUWE": 3.0, "NSS": 1}, "ruwe,non_single_star"),
        ({"ruwe": 8.0, "parallax": np.nan, "bp_rp": np.nan}, "ruwe"),
    ],
)
def test_the_row_names_its_signs(sun, columns, evidence):
    table = gs.fit_labels(sun, photometry=SOLAR_ROW | columns)
    assert table["binary_evidence"][0] == evidence
    assert flagged(table, "binary_candidate")[0] == (evidence != "none") != table["reliable"][0]


def test_the_spectrum_counts_beside_the_row(sun):
    pair = binaries(60)
    for columns, evidence in [({}, "spectrum"), ({"ruwe": 8.0}, "spectrum,ruwe")]:
        table = gs.characterize(pair, photometry=SOLAR_ROW | columns)
        assert table["binary_evidence"][0] == evidence
        assert flagged(table, "binary_candidate")[0]
    assert gs.characterize(sun, photometry=SOLAR_ROW | {"ruwe": 8})["binary_evidence"][0] == "ruwe"


def test_a_star_without_labels_keeps_the_signs_of_its_row(sun):
    table = gs.fit_labels(rebuilt(sun, flux=sun.data * np.nan), photometry=SOLAR_ROW | {"ruwe": 8})
    assert table["binary_evidence"][0] == "ruwe"


def luminous(truth, brighter=0.0):
    rows, rng = gaia_rows(truth), np.random.default_rng(1)
    rows["phot_g_mean_mag"] += rng.normal(-brighter, 0.04, len(rows))
    rows["bp_rp"] += rng.normal(0, 0.015, len(rows))
    table = gs.fit_labels(gs.simulate_rvs(truth, 100, seed=2), photometry=rows)
    return np.mean(table["binary_evidence"] == "luminosity")


def test_twin_k_dwarfs_are_overluminous_and_single_ones_are_not():
    truth = model_stars(400, (4000, 5300), (4.3, 5))
    assert luminous(truth) <= 0.01
    assert luminous(truth, brighter=0.75) > 0.8


def test_evolved_stars_are_not_taken_for_pairs():
    assert luminous(model_stars(300, (4800, 6500), (3.3, 4.3))) <= 0.01
