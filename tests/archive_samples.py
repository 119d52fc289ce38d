"""Small synthetic spectra and catalogue rows, whose values can be told from their ids."""

import numpy as np
from astropy.table import Table

from gaiaspec_specutils.io import SpectrumBatch

#: Above 2**53 and one apart, so that any passage through a float confuses them.
IDS = [5937083312263887617 + step for step in range(5000)]
A, B, C = IDS[:3]


def level(ids):
    return 1.0 + (np.asarray(ids) - A)


def sample_spectra(ids, pixels=25, span=(850, 850.6)):
    flux = level(ids)[:, None] + np.linspace(0, 0.5, pixels)
    return SpectrumBatch(np.linspace(*span, pixels), flux, flux / 128, np.ma.array(ids))


def sample_sources(ids):
    values = level(ids)
    columns = {"source_id": ids, "ra": values / 20, "dec": values / 100, "parallax": values}
    return Table({**columns, "has_rvs": values % 2 == 1, "non_single_star": np.int16(values % 3)})
