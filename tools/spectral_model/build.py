"""Build the bundled spectral model, and write the tables of the manual's accuracy page."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.settings import FitSettings

from .anchoring import anchored
from .correction import TEFF_RANGE, Fits
from .diagnostics import diagnostic_thresholds
from .floor import with_floor
from .instrument import ERROR_NAMES, ERROR_START, calibrate_instrument, error_shapes, with_error
from .libraries import FOLDS, Library, read_libraries
from .population import population
from .real_stars import read_stars
from .synthetic.layer import from_synthesis, synthetic_layer
from .validation.tables import write_tables

BUNDLED = Path(__file__).parents[2] / "gaiaspec_specutils" / "data" / "rvs_model.npz"
#: Cooler stars need molecules that the line list lacks. Beyond the other limits the model has too
#: little margin to tell a star at its edge from one outside it.
TRUSTED = {"teff": (3900.0, 7600.0), "vbroad": (0.0, 149.0)}
#: See `Thresholds`. These are choices, made with the libraries' stars in view.
THRESHOLDS = {
    "metal_free_fe_h": -2.8,
    "metal_free_teff": 6000.0,
    "supergiant_logg": 2.3,
    "supergiant_teff": 7000.0,
    "hot_max_fe_h": -0.7,
    "hot_min_teff": 6500.0,
    "hot_core_filling": 0.015,
    "hot_masking_errors": 1.0,
    "trusted_margin": 1.0,
    "max_sharpening": 1.5,
    "active_min_teff": 3900.0,
    "active_min_logg": 1.0,
}
PROVENANCE = {
    "name": "bundled model, trained on synthetic spectra and calibrated on real ones",
    "libraries": "Indo-US (Valdes et al. 2004) and Cenarro et al. (2001); not from RVS",
    "isochrones": "MIST (Choi et al. 2016; Dotter 2016)",
    "credit": "Calibrated with Gaia DR3 spectra: ESA/Gaia/DPAC",
}


def prepared(synthetic: SpectralModel) -> SpectralModel:
    """The synthetic layer with its prior, its limits and a first guess at its errors."""
    provenance = synthetic.provenance | PROVENANCE | {"model_error": dict.fromkeys(ERROR_NAMES, 0)}
    core = replace(
        synthetic,
        population=population(),
        thresholds=THRESHOLDS,
        trusted=TRUSTED,
        settings=FitSettings(emission_margins=(0.25, 0.9)),
        provenance=provenance,
    )
    return with_floor(with_error(core, ERROR_START, error_shapes(core)))


def build(
    start: SpectralModel, libraries: list[Library], data: Path
) -> tuple[SpectralModel, list[SpectralModel]]:
    """The model, and for each fold one whose correction and floor were set without its stars."""
    folds, fits = [], []
    for fold in range(FOLDS):
        folds.append(anchored(start, [each[each.fold != fold] for each in libraries]))
        left_out = [each[(each.fold == fold) & each.within(*TEFF_RANGE)] for each in libraries]
        fits.append(Fits.of(folds[-1], left_out))

    calibrators = [star for star in read_stars(data) if star.calibrates]
    core = calibrate_instrument(anchored(start, libraries), calibrators)
    core = with_floor(core, Fits.join(fits))
    core = replace(core, thresholds=diagnostic_thresholds(gs.CannonModel(core), data))
    shared = {"profile": core.profile, "thresholds": core.thresholds}
    amplitudes = np.array(list(core.provenance["model_error"].values()))
    shapes = error_shapes(core)
    for fold, model in enumerate(folds):
        model = with_error(replace(model, **shared), amplitudes, shapes)
        folds[fold] = with_floor(model, Fits.join(fits[:fold] + fits[fold + 1 :]))
    return core, folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of reference data")
    parser.add_argument(
        "--synthesis",
        type=Path,
        metavar="WORK",
        help="folder with a new grid.npz and sun.npz (default: keep the bundled synthetic layer)",
    )
    options = parser.parse_args()
    if options.synthesis is None:
        synthetic = synthetic_layer(gs.CannonModel.read().core)
    else:
        synthetic = from_synthesis(options.synthesis, options.data)
    start, libraries = prepared(synthetic), read_libraries(options.data)
    core, folds = build(start, libraries, options.data)
    gs.CannonModel(core).write(BUNDLED, overwrite=True)
    write_tables(core, folds, start, libraries, options.data)


if __name__ == "__main__":
    main()
