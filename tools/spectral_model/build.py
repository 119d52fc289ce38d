"""Build the bundled spectral model from a synthetic grid, the Sun and real spectra."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import Domain, SpectralModel
from gaiaspec_specutils.rvs.hot_stars import HOT_STAR_LIMITS

from .diagnostics import diagnostic_thresholds
from .domain import build_domain
from .emulator import BASIS_PROFILE, SCALING, SUN, fit_emulator
from .floor import Misses, sensitivity, with_floor
from .grid import Grid
from .instrument import calibrate_instrument
from .molecules import missing_bands
from .real_stars import fit_stars, read_stars
from .solar import corrected

BUNDLED = Path(__file__).parents[2] / "gaiaspec_specutils" / "data" / "rvs_model.npz"
#: Cooler stars need molecules that the line list lacks. Beyond the other limits the model has too
#: little margin to tell a star at its edge from one outside it.
TRUSTED = {"teff": (3900.0, 7600.0), "vbroad": (0.0, 149.0)}


def read_grid(work: Path) -> tuple[Grid, Grid]:
    """The spectra to train on and those left out, with the solar residual applied."""
    return corrected(Grid.read(work / "grid.npz"), work / "sun.npz").split()


def emulation_error(core: SpectralModel, left_out: Grid, rng: np.random.Generator) -> np.ndarray:
    """For each regime, the typical rms by which the polynomials miss spectra they never saw."""
    labels, flux = left_out.at_many_speeds(rng)
    points = SCALING.coordinates(labels)
    miss = BASIS_PROFILE(core.wavelength, flux - core.surface(points)[:, 0] @ core.basis)
    shares = core.surface.regimes.weights(points) + 1e-9
    typical = np.exp(shares.T @ np.log(miss.std(axis=1)) / shares.sum(axis=0))
    return np.repeat(typical[:, None], len(core.wavelength), axis=1)


def uncalibrated(work: Path, data: Path) -> SpectralModel:
    """The model before its profile, error and floor are set."""
    training, left_out = read_grid(work)
    first = synthetic_model(training, left_out)
    bands = missing_bands(first, read_stars(data))
    return synthetic_model(bands.added_to(training), bands.added_to(left_out), first.domain)


def synthetic_model(training: Grid, left_out: Grid, domain: Domain | None = None) -> SpectralModel:
    """The model of a grid."""
    rng = np.random.default_rng(0)
    surface, basis = fit_emulator(training, rng)
    core = SpectralModel(
        scaling=SCALING,
        surface=surface,
        wavelength=training.wavelength,
        basis=basis,
        scatter=np.zeros((len(surface.regimes), len(training.wavelength))),
        domain=domain or build_domain(training.labels, rng),
        floor=np.zeros((len(surface.regimes), len(SUN))),
        thresholds=HOT_STAR_LIMITS,
        trusted=TRUSTED,
        provenance={
            "name": "bundled model, trained on synthetic spectra and calibrated on real ones",
            "training_spectra": len(training.flux),
            "synthesis": "LTE, MARCS atmospheres, Gaia-ESO and VALD lines adjusted to the Sun",
            "credit": "Calibrated with Gaia DR3 spectra: ESA/Gaia/DPAC",
        },
    )
    return replace(core, scatter=emulation_error(core, left_out, rng))


def calibrated(core: SpectralModel, data: Path) -> SpectralModel:
    """The model with its profile, per-pixel error and floor set on real stars."""
    stars = read_stars(data)
    core = calibrate_instrument(core, [star for star in stars if star.calibrates])
    benchmarks = [star for star in stars if star.is_benchmark]
    return with_floor(core, sensitivity(core), Misses.of(benchmarks, fit_stars(core, benchmarks)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder with the synthesis's grid.npz and sun.npz")
    parser.add_argument("data", type=Path, help="folder of reference data")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    options = parser.parse_args()
    core = calibrated(uncalibrated(options.work, options.data), options.data)
    thresholds = diagnostic_thresholds(gs.CannonModel(core), options.data)
    model = gs.CannonModel(replace(core, thresholds=core.thresholds | thresholds))
    model.write(options.output, overwrite=True)
    print(model)


if __name__ == "__main__":
    main()
