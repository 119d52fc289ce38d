"""Write the simulated spectra in examples/.

The spectra come from the bundled model itself, so run this again whenever that changes. They show
how to use the package, and say nothing about its accuracy. examples/README.md lists the labels.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Table

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.instrument import RVS
from gaiaspec_specutils.io import SpectrumBatch, write_spectra
from gaiaspec_specutils.rvs.simulate import add_noise
from gaiaspec_specutils.stellar import main_sequence

ROOT = Path(__file__).parents[1]
SNR = 150
#: The quiet dwarf, the giant, the active dwarf, and the binary's primary and secondary.
STARS = Table(
    names=("source_id", "teff", "logg", "fe_h", "alpha_fe", "vbroad", "velocity"),
    rows=[
        (1, 5650.0, 4.45, 0.05, 0.00, 5.0, 0.0),
        (2, 4700.0, 2.40, -0.20, 0.08, 5.0, 0.0),
        (3, 5200.0, 4.55, 0.00, 0.00, 15.0, 0.0),
        (4, 5900.0, 4.35, -0.10, 0.03, 6.0, -8.0),
        (4, 5100.0, 4.55, -0.10, 0.03, 4.0, 27.0),
    ],
)
#: The height, as a share of the continuum, and the Gaussian width in nm of the active star's cores.
EMISSION, EMISSION_WIDTH = 0.2, 0.06


def simulate() -> SpectrumBatch:
    """The four stars, with noise."""
    batch, _ = gs.CannonModel.read().predict(STARS, None, None)
    flux = batch.flux[:4].copy()
    offsets = (batch.wavelength - np.array(RVS.lines)[:, None]) / EMISSION_WIDTH
    flux[2] += EMISSION * np.exp(-0.5 * offsets**2).sum(axis=0)
    light = np.exp(main_sequence.log_flux(STARS["teff"].data[3:]))
    flux[3] = light @ batch.flux[3:] / light.sum()
    return add_noise(replace(batch[:4], flux=flux), SNR, np.random.default_rng(1))


def write_archive_csv(star: SpectrumBatch, path: Path) -> None:
    """One star in the archive's layout, less the columns that say nothing about its spectrum."""
    columns = {
        "source_id": star.source_id.repeat(len(star.wavelength)),
        "wavelength": star.wavelength,
        "flux": star.flux[0].round(5),
        "flux_error": star.error[0].round(5),
    }
    Table(columns).write(path, overwrite=True)


def main() -> None:
    stars = simulate()
    write_archive_csv(stars[:1], ROOT / "examples" / "simulated_dwarf.csv")
    write_spectra(stars, ROOT / "examples" / "simulated_stars.parquet", overwrite=True)


if __name__ == "__main__":
    main()
