from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.gaia import gaia_columns
from gaiaspec_specutils.teff.features import TIERS, compute_features, encode
from gaiaspec_specutils.teff.training.recipe import precision_cut
from gaiaspec_specutils.teff.training.students import distil


def bundled_with(**changes):
    estimator = gs.TeffQualityModel.bundled().estimator
    tiers = {name: replace(tier, **changes) for name, tier in estimator.tiers.items()}
    return gs.TeffQualityModel(replace(estimator, tiers=tiers), {"name": "changed"})


def test_a_student_ranks_unseen_stars_like_its_teacher():
    stars, teacher = solved_members(), gs.TeffQualityModel.bundled()
    students = distil(teacher, stars[::2])
    assert list(students) == list(TIERS)
    opinion = students["full"].predict(encode(compute_features(gaia_columns(stars[1::2]), "full")))
    assert np.corrcoef(opinion, teacher.predict(stars[1::2]).probability[-1])[0, 1] > 0.7


def test_the_student_moves_the_probabilities_and_nothing_else(tmp_path):
    stars = solved_members()
    bundled_with(student=None, blend=[]).write(tmp_path / "alone.json")
    alone = gs.TeffQualityModel.read(tmp_path / "alone.json").predict(stars)
    aided = gs.TeffQualityModel.bundled().predict(stars)
    assert_array_equal(aided.corrected, alone.corrected)
    assert_array_equal(aided.error, alone.error)
    assert np.abs(aided.probability - alone.probability).max() > 0.05


def test_no_blend_puts_the_tight_probability_above_the_wide_one():
    tight, wide = bundled_with(blend=[[0.5, 3], [0, -3]]).predict(solved_members()).probability
    assert np.all(tight <= wide)


def test_a_rejection_by_the_student_is_explained_as_such():
    stars, harsh = solved_members(), bundled_with(blend=[[0.5, -3], [0.5, -3]])
    prediction = harsh.predict(stars)
    overruled = bundled_with(student=None).predict(stars).passed[-1] & ~prediction.passed[-1]
    named = np.char.find(harsh.explain(stars)["reason"], "published model") >= 0
    assert named.any()
    assert_array_equal(named, overruled & prediction.in_domain)


def test_the_error_has_an_allowance_for_dust():
    stars = solved_members()
    bare = bundled_with(dust_allowance=0.0).predict(stars)
    allowed = bundled_with(dust_allowance=0.1).predict(stars)
    dust = compute_features(gaia_columns(stars), "full")["dust"]
    assert_allclose(allowed.error, np.hypot(bare.error, 0.1 * dust * bare.corrected), rtol=1e-5)
    assert_array_equal(allowed.probability, bare.probability)


@pytest.mark.parametrize(("margin", "least", "most"), [(0, 0.35, 0.65), (1, 0.7, 0.95)])
def test_a_margin_makes_the_promised_precision_hold_more_often(margin, least, most):
    generator, held = np.random.default_rng(0), []
    for _ in range(300):
        probability = generator.uniform(size=600)
        good = generator.uniform(size=600) < probability
        cut = precision_cut(probability, good, 0.8, np.ones(600), margin)
        held.append((1 + cut) / 2 >= 0.8)  # the precision among endless new stars
    assert least < np.mean(held) < most


def test_the_student_has_no_say_on_nearby_stars():
    stars = solved_members()
    stars["phot_g_mean_mag"] -= 5 * np.log10(20 / stars["parallax"].data)
    stars["parallax"] = 20.0
    aided, alone = gs.TeffQualityModel.bundled(), bundled_with(student=None)
    assert_allclose(aided.predict(stars).probability, alone.predict(stars).probability, atol=1e-5)
