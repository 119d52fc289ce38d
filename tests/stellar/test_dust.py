"""The dust model."""

import numpy as np
import pytest

from gaiaspec_specutils.stellar import dust


@pytest.fixture
def sky():
    rng = np.random.default_rng(0)
    return rng.uniform(0, 360, 500), np.degrees(np.arcsin(rng.uniform(-1, 1, 500)))


@pytest.mark.parametrize(
    ("longitude", "latitude", "distance", "published"),
    [
        (215.7, 31.9, 0.86, 0.12),  # M67
        (59.0, 40.9, 7.1, 0.06),  # M13
        (70.0, 10.9, 4.2, 0.4),  # NGC 6791
        (351.0, 16.0, 1.85, 1.35),  # M4
        (186.6, 2.2, 0.85, 0.7),  # M35
    ],
)
def test_clusters_have_their_published_extinction(longitude, latitude, distance, published):
    found = dust.extinction_at(*np.array([[longitude], [latitude], [distance]]))
    assert abs(found.value - published) < 1.5 * found.error < published + 0.3


def test_extinction_rises_from_nothing_to_the_whole_column(sky):
    steps = [dust.extinction_at(*sky, np.full(500, d)) for d in (0, 0.02, 0.3, 3, np.inf)]
    values = np.array([step.value for step in steps])
    assert (np.diff(values, axis=0) >= 0).all()
    assert values[0].max() == 0 and values[1].max() < 0.03
    np.testing.assert_allclose(values[-1], dust.whole_column(*sky)[0])


def test_the_map_wraps_and_reaches_the_poles():
    longitude = np.array([0, 360, -360, -1e-12, 10, 200, 10.0])
    column, _ = dust.whole_column(longitude, np.array([5, 5, 5, 5, 90, 90, -90.0]))
    np.testing.assert_allclose(column[:4], column[0], rtol=1e-5)
    assert column[4] == pytest.approx(column[5], rel=0.05)
    assert column[4:].max() < 0.1


def test_what_is_unknown_widens_the_error():
    def relative_error(longitude, latitude, parallax, parallax_error):
        row = np.array([[longitude], [latitude], [parallax], [parallax_error]])
        found = dust.extinction_at(*row[:2], *dust.rough_distance(*row[2:]))
        return (found.error / found.value)[0]

    known = relative_error(120, 6, 1, 0.01)
    assert known < relative_error(120, 6, 1, 0.4) < relative_error(120, 6, np.nan, np.nan) < 2
    assert known < relative_error(np.nan, 6, 1, 0.01) < relative_error(np.nan, np.nan, 1, 0.01)


def test_any_parallax_gives_a_distance():
    distance, error = dust.rough_distance(np.array([10, 0, -3.0]), np.array([0.02, 0, 0.3]))
    assert (distance[0], error[0]) == pytest.approx((0.1, 0.002), rel=1e-3)
    assert ((distance[1:] > 3) & (distance[1:] <= 50)).all()


def test_band_ratios_follow_from_the_observed_colour():
    colour, extinction = np.random.default_rng(1).uniform([[0], [0]], [[2.5], [6]], (2, 200))
    ratios = dust.band_ratios(colour, extinction)
    observed = dust.observed_band_ratios(colour + ratios[1] * extinction, extinction)
    np.testing.assert_allclose(observed, ratios, atol=0.02)
