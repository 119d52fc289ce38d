"""The bundled model on the RVS stars, and on those of other instruments."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from astropy.table import QTable, vstack

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.instrument import RVS
from gaiaspec_specutils.catalog.columns import plain_values

from ..libraries import Library, fold_of
from ..real_stars import RealStar
from ..synthetic.emulator import SCALING, SUN

#: The labels that the stars have references for, and their decimals.
SHOWN = {"teff": 0, "logg": 2, "fe_h": 2}
TITLES = ["Teff (K)", "log g", "[Fe/H]"]

Rows = Iterator[list[str]]


def independent_results(
    core: SpectralModel, folds: list[SpectralModel], libraries: list[Library], stars: list[RealStar]
) -> QTable:
    """Each star's row of results. One that is in a library gets the model that left it out."""
    known = {name.replace(" ", ""): name for library in libraries for name in library.names}
    rows = []
    for star in stars:
        model = gs.CannonModel(folds[fold_of(known[star.name])] if star.name in known else core)
        rows.append(gs.fit_labels(star.spectrum, model=model, resolving_power=star.resolving_power))
    return vstack(rows, metadata_conflicts="silent")


def columns(table: QTable, suffix: str = "") -> np.ndarray:
    """Teff, log g and [Fe/H], or their errors; NaN where masked."""
    return np.column_stack([plain_values(table[name + suffix], name + suffix) for name in SHOWN])


def shown(values: np.ndarray, sign: str = "") -> list[str]:
    """Figures in those three labels, as text."""
    return [f"{v:{sign}.{d}f}" for v, d in zip(values, (0, 2, 3), strict=True)]


def star_rows(stars: list[RealStar], table: QTable) -> Rows:
    """Every star: its labels with their total errors, and the reference in brackets."""
    yield ["Star", "Kind or instrument", "S/N", *TITLES, "chi2/dof", "Flags"]
    labels, errors = columns(table), columns(table, "_error")
    for i, (star, row) in enumerate(zip(stars, table, strict=True)):
        cells = []
        for k, digits in enumerate(SHOWN.values()):
            cell = f"{labels[i, k]:.{digits}f} ± {errors[i, k]:.{digits}f}"
            reference = f" ({star.labels[k]:.{digits}f})" if np.isfinite(star.labels[k]) else ""
            cells.append((cell if np.isfinite(labels[i, k]) else "masked") + reference)
        reduced, flags = f"{row['chi2'] / row['dof']:.2f}", row["flags"].replace(",", ", ")
        yield [star.name, star.kind, f"{row['snr']:.0f}", *cells, reduced, flags]


def summary_rows(stars: list[RealStar], table: QTable) -> Rows:
    """The benchmark stars' offsets and scatter."""
    chosen = np.array([star.is_benchmark for star in stars])
    miss = (columns(table) - [star.labels[:3] for star in stars])[chosen]
    error = np.hypot(columns(table, "_error"), [star.errors[:3] for star in stars])[chosen]
    offset = np.nanmedian(miss, axis=0)
    figures = {
        "Median absolute miss": np.median(np.nan_to_num(np.abs(miss), nan=np.inf), axis=0),
        "Median offset": offset,
        "Plain rms": np.sqrt(np.nanmean(miss**2, axis=0)),
    }
    yield [f"{chosen.sum()} stars, {np.isnan(miss[:, 0]).sum()} masked", *TITLES]
    for title, values in figures.items():
        yield [title, *shown(values, "z")]
    pulls = np.abs(miss / error)
    yield ["Stars within one combined error", *map(str, np.sum(pulls < 1, axis=0))]
    yield ["Largest miss, in combined errors", *(f"{v:.1f}" for v in np.nanmax(pulls, axis=0))]


def noisy_rows(core: SpectralModel, stars: list[RealStar], draws: int = 200) -> Rows:
    """How often the real M dwarfs keep their labels once noise hides their poor fit."""
    ratios, rng = (10, 15, 20, 30, 50), np.random.default_rng(0)
    yield ["Share left unmasked at S/N", *map(str, ratios)]
    for star in stars:
        if star.kind.startswith("M"):
            shares = []
            for snr in ratios:
                copies = star.spectrum[np.zeros(draws, int)]
                noise = RVS.draw_noise(copies.wavelength, draws, rng) / snr
                error = np.hypot(copies.error, 1 / snr)
                noisy = replace(copies, flux=copies.flux + noise, error=error)
                masked = gs.fit_labels(noisy, model=gs.CannonModel(core))["teff"].mask
                shares.append(f"{1 - masked.mean():.1%}")
            yield [star.name + (" (calibrated on)" if star.sets_bands else ""), *shares]


def calibration_rows(core: SpectralModel) -> Rows:
    """The size of the model error and of the floor, for several kinds of star."""
    kinds = {
        "Sun": SUN,
        "K dwarf (4300 K)": [4300, 4.6, 0, 0, 3],
        "F dwarf (6500 K)": [6500, 4.2, 0, 0, 15],
        "Red clump giant": [4750, 2.45, 0, 0, 5],
        "Cool giant (4100 K)": [4100, 1.5, -0.2, 0.1, 5],
        "Halo giant": [4900, 2.0, -1.7, 0.35, 7],
        "Halo dwarf": [6000, 4.4, -1.6, 0.35, 4],
    }
    points = SCALING.coordinates(np.array(list(kinds.values())))
    floors = SCALING.errors(points, core.blend(core.floor, points))
    scatter = np.median(core.blend(core.scatter, points), axis=1)
    yield ["Star", "Model error per pixel", *TITLES, "[alpha/Fe]"]
    for kind, pixel, floor in zip(kinds, scatter, floors, strict=True):
        yield [kind, f"{pixel:.2%}", f"{floor[0]:.0f}", *(f"{value:.2f}" for value in floor[1:4])]
