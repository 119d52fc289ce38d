"""XP spectra that were averaged into coarse bins."""

from dataclasses import replace

import numpy as np
from xp_samples import shifts, stars

import gaiaspec_specutils as gs


def test_means_over_bins_are_not_taken_for_samples():
    _, batch, fits = stars()

    def mean(values):
        return values[..., :342].reshape(*values.shape[:-1], -1, 6).mean(axis=-1)

    parts = {name: mean(getattr(batch, name)) for name in ("wavelength", "flux", "error")}
    binned = gs.fit_xp(replace(batch, **parts))
    assert binned["reliable"].mean() > 0.9
    for name in ("teff", "logg", "fe_h"):
        assert np.nanpercentile(shifts(binned, fits, name), 90) < 1
