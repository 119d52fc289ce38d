"""Tie MIST's colours, bolometric corrections and temperatures to real stars.

Only stars in even sky cells are used, and none from the Kepler field: the others are for scoring.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator, make_interp_spline
from scipy.optimize import least_squares

from gaiaspec_specutils.catalog.gaia import gaia_columns
from gaiaspec_specutils.stellar import dust, relations
from gaiaspec_specutils.stellar.isochrones import SOLAR_TEFF

from .models import Mist

#: The Sun's age and bolometric correction (an absolute G of 4.67).
SOLAR_LOG_AGE, SOLAR_CORRECTION = 9.66, 0.07
#: The colour's correction is linear between these values of MIST's own colour.
DWARF_KNOTS, GIANT_KNOTS = (0.2, 0.55, 0.8, 1.0, 1.3, 1.7, 2.4), (0.9, 1.2, 1.5, 1.7, 2.0)
SCATTER_KNOTS = np.linspace(0.6, 2.4, 7)
#: The dwarfs' temperature correction is linear between these log luminosities, and the Sun's.
LUMINOSITY_KNOTS = (-2.5, -1.6, -1.1, -0.7, -0.4)
#: The mean [Fe/H] of nearby stars, for those whose reference has none.
LOCAL_FE_H = -0.05


def calibrates(stars: pd.DataFrame) -> pd.Series:
    """Whether each star lies in an even HEALPix cell of level 3."""
    return stars["source_id"].astype("int64") // 2**53 % 2 == 0


def nearby_dwarfs(data: Path) -> pd.DataFrame:
    """Dwarfs within 70 pc, where there is hardly any dust, with reference temperatures."""
    first, more = (
        pd.read_parquet(data / "teff" / f"{name}.parquet") for name in ("labelled", "labelled_more")
    )
    more = more[more["ref_survey"] != "GSP-Spec"].drop_duplicates("source_id")
    first = first.merge(more[["source_id", "feh_ref"]], how="left")
    stars = pd.concat([first, more]).drop_duplicates("source_id").dropna(subset="bp_rp")
    stars = stars.query("parallax > 14 and phot_g_mean_mag > 4 and not ruwe > 1.4")
    stars = stars.assign(
        teff=stars["teff_ref"],
        fe_h=stars["feh_ref"].fillna(LOCAL_FE_H),
        logg=np.interp(stars["teff_ref"], (3200, 4200, 5800, 6500), (5.0, 4.65, 4.4, 4.2)),
        colour=stars["bp_rp"],
        absolute_g=stars["phot_g_mean_mag"] + 5 * np.log10(stars["parallax"] / 100),
    )
    # Below 4500 K, only the library that rests on interferometry and bolometric fluxes is used.
    sound = (stars["teff"] > 4500) | stars["ref_survey"].str.startswith(("SpecMatch", "HARPS"))
    dwarf = stars["absolute_g"] > np.interp(stars["teff"], (5000, 6000), (4.5, 2.0))
    return stars[sound & dwarf & (stars["ref_survey"] != "JINAbase")]


def apogee_giants(data: Path) -> pd.DataFrame:
    """Giants outside the Kepler field, with colours freed of the whole column of dust."""
    stars = pd.read_parquet(data / "xp" / "labels.parquet")
    stars = stars.rename(columns={"teff_ref": "teff", "logg_ref": "logg", "feh_ref": "fe_h"})
    stars = stars.query("not weak_reference and logg < 3.5 and 3600 < teff < 5400 and fe_h > -2.4")
    stars = stars[np.hypot(stars["l"] - 76.3, stars["b"] - 13.5) > 10]
    column = dust.whole_column(*gaia_columns(stars, ("l", "b")).values())[0]
    reddening = column * dust.observed_band_ratios(stars["bp_rp"].to_numpy(), column)[1]
    return stars.assign(column=column, colour=stars["bp_rp"] - reddening)


def _robust(
    model: Callable[[np.ndarray], np.ndarray], start: np.ndarray, scale: float
) -> np.ndarray:
    return least_squares(model, start, loss="cauchy", f_scale=scale).x


class Colours:
    """MIST's colours with a fitted correction, and bolometric corrections that follow them.

    What the atmospheres lack in opacity makes real stars both redder and fainter in G.
    """

    def __init__(self, data: Path, dwarfs: pd.DataFrame, giants: pd.DataFrame) -> None:
        with np.load(data / "isochrones" / "bolometric_corrections.npz") as stored:
            axes, table = (stored["feh"], stored["teff"], stored["logg"]), stored["bc"][:, :, :, 0]
        table = np.stack([table[..., 2] - table[..., 1], table[..., 0]], axis=-1)
        ln_teff = np.linspace(*np.log(relations.TEFF_RANGE), 400)
        table = make_interp_spline(np.log(axes[1]), table, k=2, axis=1)(ln_teff)
        self._mist = RegularGridInterpolator(
            (axes[0], ln_teff, axes[2]), table, bounds_error=False, fill_value=None
        )
        giants = giants[giants["column"] < 0.2]
        self.dwarf, self.giant = self._fit(dwarfs, DWARF_KNOTS), self._fit(giants, GIANT_KNOTS)
        sun = (SOLAR_TEFF, 4.438, 0.0)
        self.zero = 0.0
        self.zero = SOLAR_CORRECTION - self(*sun)[1]
        both = pd.concat([dwarfs, giants])
        predicted = self(*both[["teff", "logg", "fe_h"]].to_numpy().T)[0]
        nearest = np.abs(predicted[:, None] - SCATTER_KNOTS).argmin(axis=1)
        misses = (both["colour"] - predicted).abs().groupby(nearest).quantile(0.683)
        self.scatter = np.maximum.accumulate(misses.reindex(range(len(SCATTER_KNOTS))).ffill())

    def _fit(self, stars: pd.DataFrame, knots: tuple[float, ...]) -> np.ndarray:
        own = self._mist((stars["fe_h"], np.log(stars["teff"]), stars["logg"]))[:, 0]
        miss = stars["colour"].to_numpy() - own

        def residuals(offsets: np.ndarray) -> np.ndarray:
            smoothness = 0.2 * np.diff(offsets)
            return np.r_[(np.interp(own, knots, offsets) - miss) / np.maximum(own, 1), smoothness]

        return _robust(residuals, np.zeros(len(knots)), 0.03)

    def __call__(
        self, teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """BP - RP and the bolometric correction in G."""
        own, correction = np.moveaxis(self._mist((fe_h, np.log(teff), logg)), -1, 0)
        dwarf = np.interp(own, (-0.1, *DWARF_KNOTS), (0.0, *self.dwarf))
        giant = np.interp(own, (-0.1, *GIANT_KNOTS), (0.0, *self.giant))
        offset = dwarf + np.interp(logg, (3.3, 4.0), (1, 0)) * (giant - dwarf)
        correction = correction + relations.correction_per_colour(teff) * offset
        return own + offset, correction + self.zero


@dataclass
class Shifts:
    """Corrections to MIST's ln Teff at a given luminosity, and to its log mass."""

    dwarf: np.ndarray
    sun: float
    giant: np.ndarray
    log_mass: float

    def apply(self, stars: pd.DataFrame) -> pd.DataFrame:
        """A population with the corrections made."""
        teff = np.exp(stars["ln_teff"])
        dwarf = np.interp(stars["log_luminosity"], (*LUMINOSITY_KNOTS, 0), (*self.dwarf, self.sun))
        giant = _giant_terms(stars["logg"], stars["fe_h"]) @ self.giant
        evolved = np.interp(stars["logg"], (3.5, 3.9), (1, 0)) * (stars["log_luminosity"] > 0)
        evolved *= np.interp(teff, (5400, 6000), (1, 0))
        shift = (dwarf + evolved * (giant - dwarf)) * np.interp(teff, (6500, 8000), (1, 0))
        return stars.assign(
            ln_teff=stars["ln_teff"] + shift, log_mass=stars["log_mass"] + self.log_mass
        )


def _giant_terms(logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    logg, fe_h = np.clip(logg, 1.0, 3.3) - 2.5, np.clip(fe_h, -2.0, 0.4)
    return np.column_stack([np.ones(len(logg)), logg, fe_h, fe_h**2, logg * fe_h])


def _giant_shift(populations: list[pd.DataFrame], giants: pd.DataFrame) -> np.ndarray:
    """Match the median temperature of the giant branch, away from the red clump."""
    rows = []
    for stars in populations:
        fe_h = stars["fe_h"].iloc[0]
        for logg in (1.2, 1.5, 1.8, 2.1, 2.75, 3.0, 3.25):
            real = giants[
                (giants["fe_h"] - fe_h).abs().lt(0.1) & (giants["logg"] - logg).abs().lt(0.1)
            ]
            model = stars[(stars["logg"] - logg).abs().lt(0.1) & (stars["ln_teff"] < np.log(5400))]
            if len(real) >= 10:
                median = np.quantile(
                    model["ln_teff"], 0.5, weights=model["weight"], method="inverted_cdf"
                )
                rows.append((logg, fe_h, np.log(real["teff"].median()) - median))
    logg, fe_h, miss = np.transpose(rows)
    terms = _giant_terms(logg, fe_h)
    return _robust(lambda c: terms @ c - miss, np.zeros(terms.shape[1]), 0.01)


def _dwarf_shift(data: Path, mist: Mist, dwarfs: pd.DataFrame, colours: Colours) -> np.ndarray:
    """Match nearby K and M dwarfs, and the sequence of Pecaut & Mamajek (2013)."""
    correction = colours(*dwarfs[["teff", "logg", "fe_h"]].to_numpy().T)[1]
    dwarfs = dwarfs.assign(logL=relations.log_luminosity(dwarfs["absolute_g"], correction))
    path = data / "tables" / "PecautMamajek_table.csv"
    types = pd.read_csv(path, sep=r"\s+", usecols=["Teff", "logL"]).rename(columns=str.lower)
    types = types.apply(pd.to_numeric, errors="coerce").rename(columns={"logl": "logL"})
    stars = pd.concat([dwarfs, types.assign(fe_h=LOCAL_FE_H)]).query("-2.8 < logL < -0.3")
    miss = []
    for teff, log_luminosity, fe_h in stars[["teff", "logL", "fe_h"]].to_numpy():
        points = mist.points(SOLAR_LOG_AGE, fe_h)
        points = points[points[:, 0] < 0.95]
        miss.append(np.log(teff) - np.interp(log_luminosity, points[:, 2], points[:, 1]))
    return _robust(
        lambda shifts: np.interp(stars["logL"], LUMINOSITY_KNOTS, shifts) - miss,
        np.zeros(len(LUMINOSITY_KNOTS)),
        0.015,
    )


def calibrate(data: Path, mist: Mist, populations: list[pd.DataFrame]) -> tuple[Colours, Shifts]:
    """Fit all corrections."""
    dwarfs, giants = (part[calibrates(part)] for part in (nearby_dwarfs(data), apogee_giants(data)))
    colours = Colours(data, dwarfs, giants)
    points = mist.points(SOLAR_LOG_AGE, 0.0)
    points = points[points[:, 0] < 1.15]
    ln_teff, log_mass = (np.interp(0.0, points[:, 2], points[:, i]) for i in (1, 3))
    dwarf, giant = _dwarf_shift(data, mist, dwarfs, colours), _giant_shift(populations, giants)
    return colours, Shifts(dwarf, np.log(SOLAR_TEFF) - ln_teff, giant, -log_mass)
