"""Stars for the tests of the figures, and ways to read a figure back."""

import io
from functools import cache
from pathlib import Path

import numpy as np
from astropy import units as u
from matplotlib.text import Text
from star_samples import rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.io import SpectrumBatch, to_spectrum

EXAMPLES = Path(__file__).parents[1] / "examples"
KINDS = ("dwarf", "giant", "active", "binary")
XP_UNIT = u.W / u.m**2 / u.nm


@cache
def spectra():
    """The example stars by kind, a spectrum that is no star's, and one without data."""
    stars = gs.read_spectra(EXAMPLES / "simulated_stars.parquet")
    found = {kind: stars[row] for row, kind in enumerate(KINDS)}
    dwarf = found["dwarf"]
    return found | {
        "nonsense": rebuilt(dwarf, flux=dwarf.data + 0.2 * np.sin(np.arange(2401) / 9)),
        "blank": rebuilt(dwarf, flux=np.full(2401, np.nan)),
    }


@cache
def fits():
    """The same, fitted."""
    return dict(zip(spectra(), plotting.fit_stars(list(spectra().values())), strict=True))


def xp_spectra(count):
    """Smooth humps on the XP grid, with ids from 11."""
    wavelength = np.linspace(336, 1020, 343)
    flux = 1e-16 * np.arange(1, count + 1)[:, None] * np.exp(-(((wavelength - 600) / 300) ** 2))
    ids = np.ma.array(11 + np.arange(count))
    return to_spectrum(SpectrumBatch(wavelength, flux, flux / 50, ids, unit=XP_UNIT))


def words(artist):
    """All the text in a figure or an Axes."""
    return "\n".join(text.get_text() for text in artist.findobj(Text))


def pixels(figure):
    """A figure as it is drawn."""
    figure.savefig(image := io.BytesIO(), format="raw", dpi=60)
    return image.getvalue()


def line(ax, label):
    """The x and y of the one curve with this label."""
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata().T
