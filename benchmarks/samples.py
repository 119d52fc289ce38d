"""Simulated inputs that the benchmarks share."""

import numpy as np
from astropy.table import Table
from specutils import Spectrum

import gaiaspec_specutils as gs


def random_labels(count: int, seed: int = 0, giants: float = 0.5) -> Table:
    """FGK dwarfs and red giants with disc chemistry, and made-up source ids."""
    rng = np.random.default_rng(seed)
    giant = rng.random(count) < giants
    teff = np.where(giant, rng.uniform(4100, 5100, count), rng.uniform(4500, 6700, count))
    branch = 1.4 + 1.7 * (teff - 4100) / 1000 + rng.uniform(-0.3, 0.3, count)
    fe_h = np.clip(rng.normal(-0.15, 0.3, count), -1.2, 0.4)
    return Table(
        {
            "source_id": 4_000_000_000_000_000_001 + 1_000_000 * seed + np.arange(count),
            "teff": teff,
            "logg": np.where(giant, branch, rng.uniform(4.1, 4.65, count)),
            "fe_h": fe_h,
            "alpha_fe": np.clip(-0.3 * fe_h, 0, 0.3) + rng.uniform(-0.08, 0.08, count),
            "vbroad": rng.uniform(3, np.where(teff > 6000, 40, 10)),
        }
    )


def simulated_stars(count: int, seed: int = 0, giants: float = 0.5) -> Spectrum:
    """A stack of such stars, at signal-to-noise ratios spread evenly in logarithm over 20-200."""
    snr = 20 * 10 ** np.random.default_rng(seed + 1).random(count)
    return gs.simulate_rvs(random_labels(count, seed, giants), snr=snr, seed=seed)
