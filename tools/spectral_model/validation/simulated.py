"""The model on its own spectra with noise, which tests the solver and the prior but no physics."""

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.catalog.columns import label_columns
from gaiaspec_specutils.catalog.results import has_any

from ..synthetic.emulator import SCALING
from ..synthetic.grid import LABELS
from .real import TITLES, Rows, columns, shown

DRAWS = 1000
#: Broadening, in km/s, from which it counts as resolved.
RESOLVED = 15.0
#: Stars that lie off the isochrones, or on a thinly populated part of them.
UNUSUAL = {
    "Young K star": (4400, 3.9, 0.0, 0.0, 15),
    "Young G star": (5300, 4.1, 0.0, 0.0, 15),
    "Red horizontal branch": (5600, 2.4, -1.2, 0.3, 8),
    "RR Lyrae": (6800, 2.7, -1.0, 0.3, 10),
    "Yellow supergiant": (5600, 1.4, 0.0, 0.0, 12),
    "Red supergiant": (4300, 0.9, 0.0, 0.0, 10),
}


def simulated_rows(core: SpectralModel) -> Rows:
    """For each label, the rms miss and, in brackets, the share within one ``_error_stat``."""
    model, rng = gs.CannonModel(core), np.random.default_rng(1)
    anchors = SCALING.labels(core.domain.anchors)
    teff, logg, fe_h = anchors.T[:3]
    fgk, disc = (teff > 4200) & (teff < 7000), (fe_h > -0.9) & (fe_h < 0.45)
    kinds = {
        "FGK dwarfs": fgk & disc & (logg > 3.8) & (logg < 4.9),
        "Giants": fgk & disc & (logg > 1.0) & (logg < 3.5) & (teff < 5500),
        "Metal-poor": fgk & (fe_h < -1.0) & (fe_h > -2.5),
    }
    yield ["Stars", "S/N", *TITLES, "[alpha/Fe]", "vbroad (km/s)", "Masked"]
    for kind, rows in kinds.items():
        for snr in (20, 50, 140):
            truth = np.column_stack(
                [rng.choice(anchors[rows, :4], DRAWS), rng.uniform(2, 25, DRAWS)]
            )
            spectra = gs.simulate_rvs(truth, snr, rng, model=model)
            table = gs.fit_labels(spectra, model=model, isochrone_prior=False)
            miss = label_columns(table, LABELS)[0] - truth
            error = label_columns(table, [f"{name}_error_stat" for name in LABELS])[0]
            within = np.where(np.isnan(miss), np.nan, np.abs(miss) < error)
            within[truth[:, 4] < RESOLVED, 4] = np.nan
            rms, share = np.sqrt(np.nanmean(miss**2, axis=0)), np.nanmean(within, axis=0)
            cells = [
                f"{value:.{digits}f} ({part:.0%})"
                for value, digits, part in zip(rms, (0, 3, 3, 3, 1), share, strict=True)
            ]
            yield [kind, str(snr), *cells, f"{np.isnan(miss[:, 0]).mean():.1%}"]


def unusual_rows(core: SpectralModel) -> Rows:
    """How far the prior moves stars that it does not expect."""
    model = gs.CannonModel(core)
    yield ["Star", "True labels", "S/N", "Median offsets", "Error of log g", "off_isochrones, %"]
    for kind, labels in UNUSUAL.items():
        for snr in (40, 140):
            spectra = gs.simulate_rvs(np.tile(labels, (100, 1)), snr, 0, model=model)
            table = gs.fit_labels(spectra, model=model)
            offsets = ", ".join(shown(np.nanmedian(columns(table) - labels[:3], axis=0), "+z"))
            error = f"{np.nanmedian(columns(table, '_error')[:, 1]):.2f}"
            flagged = str(has_any(table["flags"], "off_isochrones").sum())
            yield [kind, ", ".join(map(str, labels[:3])), str(snr), offsets, error, flagged]
