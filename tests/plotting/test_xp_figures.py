"""Figures of XP spectra and their fits."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from matplotlib.figure import Figure
from plot_samples import line, words
from xp_samples import DWARF, GIANT, simulated, times

from gaiaspec_specutils import plotting
from gaiaspec_specutils.exceptions import InputError


def test_stars_of_unlike_brightness_are_drawn_at_one_size():
    stars = [simulated(DWARF, magnitude=7), simulated(GIANT, magnitude=16)]
    ax = plotting.plot_xp(stars, ax=Figure().subplots())
    assert [each.get_ydata().mean() for each in ax.lines] == pytest.approx([1, 1], abs=0.02)
    assert ax.get_ylabel() == "Flux / mean flux"
    ax = plotting.plot_xp(stars, ax=Figure().subplots(), normalise=False)
    np.testing.assert_allclose(ax.lines[1].get_ydata(), stars[1].flux[0])


def test_the_model_follows_the_data_in_their_own_unit_and_sampling():
    star = simulated(GIANT)
    star = times(star, star.unit.to(u.Jy, 1, u.spectral_density(star.wavelength * u.nm)), unit=u.Jy)
    star = replace(
        star, wavelength=star.wavelength[::2], flux=star.flux[:, ::2], error=star.error[:, ::2]
    )
    top, bottom = plotting.plot_xp_fit(star, ax=Figure().subplots())
    residual = line(top, "Data")[1] - line(top, "Model")[1]
    assert np.median(np.abs(residual) / star.error[0]) < 2
    np.testing.assert_allclose(bottom.lines[0].get_ydata(), residual)


def test_the_page_gives_the_labels_or_why_there_are_none():
    star = simulated(GIANT | {"source_id": 7})
    text = words(plotting.plot_xp_summary(star, figure=Figure()))
    assert all(word in text for word in ("Source 7", "Reliable", "[Fe/H]", "$A_G$", "±"))
    half = replace(star, flux=np.where(star.wavelength < 640, np.nan, star.flux))
    text = words(plotting.plot_xp_summary(half, figure=Figure()))
    assert "No labels" in text and "part of the spectrum is missing" in text and "±" not in text
    with pytest.raises(InputError, match="shows one star"):
        plotting.plot_xp_summary([star, star], figure=Figure())
