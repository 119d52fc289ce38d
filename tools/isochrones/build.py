"""Rebuild ``gaiaspec_specutils/data/isochrones.npz``: ``python -m tools.isochrones.build DATA``."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, gaussian_filter

from gaiaspec_specutils.stellar import relations
from gaiaspec_specutils.stellar.isochrones import GRID_PATH, GRID_VERSION, STEPS

from .calibration import SCATTER_KNOTS, Colours, calibrate
from .models import FE_H, Mist, parsec_populations

PROVENANCE = (
    "Derived from MIST (Choi et al. 2016, ApJ 823, 102; Dotter 2016, ApJS 222, 8), with errors "
    "from PARSEC (Bressan et al. 2012, MNRAS 427, 127). Calibrated on the Sun, nearby dwarfs and "
    "APOGEE giants with Gaia DR3 photometry, and Pecaut & Mamajek (2013, ApJS 208, 9)."
)
LN_TEFF = np.linspace(*np.log(relations.TEFF_RANGE), 161)
LOG_LUMINOSITY = np.linspace(-3.4, 4.6, 161)
COARSE_FE_H = np.linspace(-2.5, 0.5, 13)
Tables = dict[str, tuple[np.ndarray, tuple[np.ndarray, ...]]]


def merged(stars: pd.DataFrame) -> pd.DataFrame:
    """One point for the stars in each cell of temperature, luminosity and age.

    Cells are larger among hot, luminous and young stars, and narrow in age among old ones.
    """
    coarse = 1 + (stars["ln_teff"] > np.log(8000)) + (stars["log_luminosity"] > 2.5)
    cells = [
        coarse,
        stars["ln_teff"] // (0.008 * coarse),
        stars["log_luminosity"] // (0.03 * coarse),
        np.interp(stars["log_age"], (7, 9, 9.5, 10.2), (0, 10, 15, 29)).astype(int),
    ]
    names = ["ln_teff", "log_luminosity", "log_mass", "log_age"]
    sums = stars[names].mul(stars["weight"], axis=0).assign(weight=stars["weight"])
    sums = sums.groupby(cells).sum().reset_index(drop=True)
    points = sums[names].div(sums["weight"], axis=0)
    return points.assign(fe_h=stars["fe_h"].iloc[0], ln_weight=np.log(sums["weight"]))


def packed(populations: list[pd.DataFrame]) -> dict[str, np.ndarray]:
    """The columns as differences of successive integers, which compress well."""
    points = pd.concat(map(merged, populations))
    codes = pd.DataFrame({name: np.rint(points[name] / step) for name, step in STEPS.items()})
    codes = codes.sort_values(list(STEPS))
    return {name: np.diff(codes[name], prepend=0).astype(np.int16) for name in STEPS}


def _edges(nodes: np.ndarray) -> np.ndarray:
    return np.append(nodes, 2 * nodes[-1] - nodes[-2]) - (nodes[1] - nodes[0]) / 2


def local_moments(stars: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, spread and weight of the stars within about 1.5% in Teff and 0.05 dex in L."""
    place, edges = stars[["ln_teff", "log_luminosity"]].T, [_edges(LN_TEFF), _edges(LOG_LUMINOSITY)]
    sums = [
        np.histogram2d(*place.to_numpy(), edges, weights=stars["weight"] * stars[name] ** power)[0]
        for power in range(3)
    ]
    weight, first, second = (gaussian_filter(each, (1.0, 0.8)) for each in sums)
    nearest = tuple(distance_transform_edt(weight == 0, return_indices=True)[1])
    mean = first[nearest] / weight[nearest]
    return mean, np.sqrt(np.maximum(second[nearest] / weight[nearest] - mean**2, 0)), weight


def dwarf_band(stars: pd.DataFrame) -> np.ndarray:
    """The median and width of `relations.dwarf_band`, along `LN_TEFF`."""
    stars, rows = stars[stars["logg"] > 3.5], []
    for ln_teff in LN_TEFF:
        near = stars[(stars["ln_teff"] - ln_teff).abs() < 0.005]
        if len(near) > 20:
            near = near[near["log_luminosity"] < _quantiles(near, 0.01) + relations.BAND_HEIGHT]
            median, top = _quantiles(near, [0.5, 0.99])
            rows.append((ln_teff, median, (top - median) / 2.326))
    nodes, *columns = np.transpose(rows)
    return np.array([np.interp(LN_TEFF, nodes, column) for column in columns])


def _quantiles(stars: pd.DataFrame, shares: float | list[float]) -> np.ndarray:
    values, weights = stars["log_luminosity"], stars["weight"]
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def population_tables(populations: list[pd.DataFrame]) -> Tables:
    """The mass in the Hertzsprung-Russell diagram, and the band of dwarfs."""
    mass = np.array([local_moments(stars, "log_mass")[:2] for stars in populations])
    band = np.array([dwarf_band(stars) for stars in populations])
    return {
        "log_mass_mean": (mass[:, 0], (COARSE_FE_H, LN_TEFF, LOG_LUMINOSITY)),
        "log_mass_spread": (mass[:, 1], (COARSE_FE_H, LN_TEFF, LOG_LUMINOSITY)),
        "dwarf_median": (band[:, 0], (COARSE_FE_H, LN_TEFF)),
        "dwarf_width": (band[:, 1], (COARSE_FE_H, LN_TEFF)),
    }


def model_differences(data: Path, mist: Mist) -> Tables:
    """The rms difference in the local mean mass and age, between uncalibrated MIST and PARSEC."""
    pairs = [(stars, mist.stars(stars["fe_h"].iloc[0])) for stars in parsec_populations(data)]
    tables = {}
    for name in ("log_mass", "log_age"):
        squares = weights = 0.0
        for pair in pairs:
            (first, _, one), (second, _, other) = (local_moments(stars, name) for stars in pair)
            weight = np.sqrt(one * other) / np.sqrt(one * other).sum(axis=0).clip(1e-300)
            squares, weights = squares + weight * (first - second) ** 2, weights + weight
        squares, weights = (gaussian_filter(each, 2.0) for each in (squares, weights))
        nearest = tuple(distance_transform_edt(weights == 0, return_indices=True)[1])
        rms = np.sqrt(squares[nearest] / weights[nearest])
        tables[f"{name}_difference"] = rms, (LN_TEFF, LOG_LUMINOSITY)
    return tables


def colour_tables(colours: Colours) -> Tables:
    """Colours and bolometric corrections."""
    axes = np.linspace(-3, 0.75, 16), LN_TEFF, np.linspace(-0.5, 5.5, 13)
    fe_h, ln_teff, logg = np.meshgrid(*axes, indexing="ij")
    colour, correction = colours(np.exp(ln_teff), logg, fe_h)
    return {
        "colour": (colour, axes),
        "bolometric_correction": (correction, axes),
        "colour_scatter": (colours.scatter.to_numpy(), (SCATTER_KNOTS,)),
    }


def main() -> None:
    """Calibrate, tabulate and write."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of reference data")
    data = parser.parse_args().data
    mist = Mist(data)
    raw = {fe_h: mist.stars(fe_h) for fe_h in np.union1d(FE_H, COARSE_FE_H)}
    colours, shifts = calibrate(data, mist, [raw[fe_h] for fe_h in FE_H])
    print(shifts, "colour offsets", colours.dwarf.round(3), colours.giant.round(3), sep="\n")

    arrays = packed([shifts.apply(raw[fe_h]) for fe_h in FE_H])
    tables = population_tables([shifts.apply(raw[fe_h]) for fe_h in COARSE_FE_H])
    tables |= colour_tables(colours) | model_differences(data, mist)
    for name, (values, axes) in tables.items():
        arrays[name] = (np.rint(values * 2048) / 2048).astype(np.float32)
        arrays[f"{name}_limits"] = np.array([(axis[0], axis[-1]) for axis in axes])
    np.savez_compressed(GRID_PATH, version=GRID_VERSION, provenance=PROVENANCE, **arrays)
    print(f"{len(arrays['fe_h'])} points, {GRID_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
