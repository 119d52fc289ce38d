"""MIST's and PARSEC's isochrones as weighted populations of stars."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline
from scipy.special import expit

from gaiaspec_specutils.stellar.isochrones import gravity

FE_H = np.r_[np.arange(-2.5, -1.1, 0.25), np.arange(-1.0, 0.55, 0.1)].round(2)
COLUMNS = ["initial_mass", "ln_teff", "log_luminosity", "log_mass"]
OLDEST = 10.14
#: The spacing of the resampled isochrones, in log age.
AGE_STEP = 0.025


def stars_per_mass(mass: np.ndarray) -> np.ndarray:
    """The initial mass function of Kroupa (2001)."""
    return np.where(mass < 0.5, 2 * mass**-1.3, mass**-2.3)


def stars_per_log_age(log_age: float, fe_h: float) -> float:
    """A constant birth rate for 11 Gyr. Below [Fe/H] = -0.3, more and more stars are old."""
    age, old = 10 ** (log_age - 9), np.interp(fe_h, (-0.9, -0.3), (0.95, 0.0))
    disc, halo = expit(11 - age) / 11, np.exp(-0.5 * ((age - 11) / 2) ** 2) / 4.6
    return age * ((1 - old) * disc + old * halo)


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path).rename(columns={"log_lum": "log_luminosity", "mh": "feh"})
    return table.assign(ln_teff=np.log(table["teff"]), log_mass=np.log10(table["mass"]))


def _isochrone(points: np.ndarray, log_age: float, fe_h: float) -> np.ndarray:
    """Stars every 0.004 in ln Teff or 0.012 in log L along an isochrone, with age and weight."""
    points = points[np.isfinite(points).all(axis=1)]
    counts = np.ceil(np.abs(np.diff(points[:, 1:3], axis=0) / (0.004, 0.012)).max(axis=1))
    places = np.interp(np.arange(counts.sum() + 1), np.r_[0, counts.cumsum()], range(len(points)))
    fine = make_interp_spline(range(len(points)), points, k=1)(places)
    middle = (fine[1:] + fine[:-1]) / 2
    weight = np.abs(np.diff(fine[:, 0])) * stars_per_mass(middle[:, 0])
    weight *= stars_per_log_age(log_age, fe_h)
    return np.column_stack([middle[:, 1:], np.full(len(middle), log_age), weight])


def _frame(isochrones: list[np.ndarray], fe_h: float) -> pd.DataFrame:
    stars = pd.DataFrame(np.vstack(isochrones), columns=[*COLUMNS[1:], "log_age", "weight"])
    stars = stars[(stars["weight"] > 0) & (stars["log_luminosity"] < 4.5)]
    logg = gravity(stars["log_mass"], np.exp(stars["ln_teff"]), stars["log_luminosity"])
    return stars.assign(fe_h=fe_h, logg=logg, weight=stars["weight"] / stars["weight"].sum())


class Mist:
    """MIST, interpolated in [Fe/H] and age between equivalent evolutionary points."""

    def __init__(self, data: Path) -> None:
        self.table = table = _read(data / "isochrones" / "mist.parquet")
        axes = [np.unique(table[name], return_inverse=True) for name in ("feh", "log_age", "eep")]
        self.fe_h, self.log_age, _ = (values for values, _ in axes)
        self.cube = np.full([len(values) for values, _ in axes] + [len(COLUMNS)], np.nan)
        self.cube[tuple(index for _, index in axes)] = table[COLUMNS]
        # The source leaves out points that interpolation along the isochrone restores.
        for isochrone in self.cube.reshape(-1, *self.cube.shape[2:]):
            isochrone[:] = pd.DataFrame(isochrone).interpolate(limit_area="inside")

    def points(self, log_age: float, fe_h: float) -> np.ndarray:
        """`COLUMNS` along one isochrone."""
        values = self.cube
        for axis, wanted in ((self.fe_h, fe_h), (self.log_age, log_age)):
            below, share = divmod(round(np.interp(wanted, axis, range(len(axis))), 3), 1)
            low, high = values[int(below)], values[int(below) + (share > 0)]
            values = low + share * (high - low)
        return values[np.isfinite(values).all(axis=1)]

    def stars(self, fe_h: float) -> pd.DataFrame:
        """The population of one [Fe/H]."""
        ages = np.arange(7.0, OLDEST, AGE_STEP)
        return _frame([_isochrone(self.points(age, fe_h), age, fe_h) for age in ages], fe_h)


def parsec_populations(data: Path) -> Iterator[pd.DataFrame]:
    """PARSEC's population at each metallicity of the disc, up to the thermal pulses."""
    table = _read(data / "isochrones" / "parsec.parquet")
    table = table.query(f"feh > -0.8 and 7 <= log_age < {OLDEST} and phase < 8")
    for fe_h, part in table.groupby("feh"):
        ages = part.groupby("log_age")
        yield _frame([_isochrone(each[COLUMNS].to_numpy(), age, fe_h) for age, each in ages], fe_h)
