"""The bundled model on synthetic spectra that were left out of its training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.templates import interpolate
from gaiaspec_specutils.catalog.columns import label_columns
from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.rvs.chunk import ChunkFit
from gaiaspec_specutils.rvs.model import RVS_WAVELENGTH
from gaiaspec_specutils.rvs.simulate import add_noise

from .emulator import SCALING
from .grid import LABELS, Grid

DRAWS = 3000
#: Broadening, in km/s, from which it counts as resolved.
RESOLVED = 15.0
#: A fit is in a wrong minimum if a start from the true labels ends this much lower in chi-square.
WRONG = 4.0


def groups(grid: Grid) -> dict[str, Grid]:
    """The kinds of star that are scored."""
    teff, logg, fe_h, _ = grid.labels.T
    fgk, disc = (teff > 4200) & (teff < 7000), (fe_h > -1.0) & (fe_h < 0.45)
    return {
        "FGK dwarfs": grid[fgk & disc & (logg > 3.8) & (logg < 4.9)],
        "Giants": grid[fgk & disc & (logg > 1.0) & (logg < 3.5) & (teff < 5500)],
        "Metal-poor": grid[fgk & (fe_h < -1.0) & (fe_h > -2.5)],
    }


def observed(
    model: gs.CannonModel, grid: Grid, snr: float, rng: np.random.Generator, fastest: float = 25
) -> tuple[np.ndarray, SpectrumBatch]:
    """Labels, and spectra broadened by 2 km/s or more, as RVS would see them."""
    assert model.core.profile is not None
    stars = grid[np.arange(DRAWS) % len(grid.flux)]
    vbroad = rng.uniform(2, fastest, DRAWS)
    flux = model.core.profile(grid.wavelength, stars.rotated(vbroad))
    flux = interpolate(grid.wavelength, flux, RVS_WAVELENGTH)
    clean = SpectrumBatch(RVS_WAVELENGTH, flux, flux, np.ma.masked_all(DRAWS, np.int64))
    return np.column_stack([stars.labels, vbroad]), add_noise(clean, snr, rng)


def _wrong_minima(model: gs.CannonModel, spectra: SpectrumBatch, truth: np.ndarray) -> int:
    """How many fits end well above the minimum that lies nearest to the true labels."""
    count, first = 0, 0
    chunks: list[ChunkFit] = gs.RVSFitter(model).map(lambda chunk: chunk, spectra)
    for chunk in chunks:
        rows = np.arange(len(chunk.seen))
        problem, start = chunk.grid.problem(chunk.seen), chunk.found.parameters
        reached = problem(start).objective
        start[:, -6:-1], start[:, -1] = SCALING.coordinates(truth[first + rows]), 0
        best = problem.minimise(start[:, None], tolerance=1e-3).objective[:, 0]
        count, first = count + np.count_nonzero(reached > best + WRONG), first + len(rows)
    return int(count)


def hot_rows(model: gs.CannonModel, grid: Grid) -> Iterator[list[str]]:
    """How often stars beyond the hot limit keep their labels.

    The grid ends at 8000 K. Hotter stars, which lose their metal lines, are mimicked by its hottest
    metal-poor spectra with the hydrogen lines scaled. All turn at up to 250 km/s.
    """
    ratios, rng = (15, 30, 50, 140), np.random.default_rng(2)
    teff, _, fe_h, _ = grid.labels.T
    hydrogen = grid[(teff > 7600) & (fe_h < -2.3)]
    scale = rng.uniform(0.1, 1.4, (DRAWS, 1)).astype(np.float32)
    scaled = hydrogen[np.arange(DRAWS) % len(hydrogen.flux)]
    kinds = {
        "7800-8000 K": grid[teff > 7800],
        "Hydrogen lines alone": replace(scaled, flux=1 - scale * (1 - scaled.flux)),
    }
    yield ["Share left unmasked at S/N", *map(str, ratios)]
    for kind, stars in kinds.items():
        spectra = (observed(model, stars, snr, rng, fastest=250)[1] for snr in ratios)
        masks = (gs.fit_labels(each, model=model)["teff"].mask for each in spectra)
        yield [kind, *(f"{1 - mask.mean():.1%}" for mask in masks)]


def simulated_rows(model: gs.CannonModel, left_out: Grid) -> Iterator[list[str]]:
    """For each label, the rms miss and, in brackets, the share within one ``_error_stat``."""
    rng = np.random.default_rng(1)
    titles = ["Teff (K)", "log g", "[Fe/H]", "[alpha/Fe]", "vbroad (km/s)"]
    yield ["Stars (spectra)", "S/N", *titles, "Masked", "Wrong minima"]
    for kind, grid in groups(left_out).items():
        for snr in (20, 50, 140):
            truth, spectra = observed(model, grid, snr, rng)
            table = gs.fit_labels(spectra, model=model)
            miss = label_columns(table, LABELS)[0] - truth
            error = label_columns(table, [f"{name}_error_stat" for name in LABELS])[0]
            within = np.where(np.isnan(miss), np.nan, np.abs(miss) < error)
            within[truth[:, 4] < RESOLVED, 4] = np.nan
            rms, share = np.sqrt(np.nanmean(miss**2, axis=0)), np.nanmean(within, axis=0)
            cells = [
                f"{value:.{digits}f} ({part:.0%})"
                for value, digits, part in zip(rms, (0, 3, 3, 3, 1), share, strict=True)
            ]
            masked, wrong = np.isnan(miss[:, 0]).mean(), _wrong_minima(model, spectra, truth)
            name = f"{kind} ({len(grid.flux)})"
            yield [name, str(snr), *cells, f"{masked:.1%}", f"{wrong} of {DRAWS}"]
