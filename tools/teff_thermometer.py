"""The stars that train the temperature flag's thermometer, and its training.

Real APOGEE stars bring real colours and real dust, and get a parallax from their labels. They are
all brighter than G = 15, so a simulated Galaxy adds faint, hot, binary and peculiar stars. Its
colours are MIST's, corrected to those of the APOGEE stars.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import KDTree

from gaiaspec_specutils.catalog.gaia import Columns
from gaiaspec_specutils.stellar import dust
from gaiaspec_specutils.teff import thermometer
from gaiaspec_specutils.teff.forest import MAX_LEAVES, Forest, encode
from gaiaspec_specutils.teff.training.recipe import boost

Generator = np.random.Generator
CENTRE_TREES = {"objective": "huber", "alpha": 0.8, "learning_rate": 0.35}, 220
WIDTH_TREES = {"objective": "gamma", "learning_rate": 0.35}, 70
#: Population: [Fe/H] and its spread, ages in Gyr, scale height and length in kpc, local density.
POPULATIONS = {
    "young disc": (0.0, 0.15, (0.01, 1), 0.09, 2.8, 0.22),
    "thin disc": (-0.08, 0.22, (1, 10), 0.3, 2.6, 0.75),
    "thick disc": (-0.55, 0.25, (8, 13), 0.9, 2.1, 0.06),
    "halo": (-1.6, 0.5, (10, 13.5), 4.0, 4.0, 0.003),
}


class Isochrones:
    """MIST's stars, with the number that each point stands for, and its bolometric corrections."""

    def __init__(self, data: Path) -> None:
        points = pd.read_parquet(data / "isochrones" / "mist.parquet")
        self.points = points.sort_values(["feh", "log_age", "eep"], ignore_index=True)
        step = self.points.groupby(["feh", "log_age"])["initial_mass"].diff().fillna(0).clip(0)
        mass = self.points["initial_mass"]
        self.number = (
            step * mass**-1.3 / np.maximum(mass, 0.5) * 10 ** self.points["log_age"]
        ).values
        grid = np.load(data / "isochrones" / "bolometric_corrections.npz")
        self.corrections = RegularGridInterpolator(
            (grid["feh"], grid["teff"], grid["logg"]),
            grid["bc"][..., 0, :][..., [0, 1, 2, 5]],  # G, BP, RP and Ks, with no dust
            bounds_error=False,
            fill_value=None,
        )

    def draw(self, population: str, count: int, rng: Generator) -> pd.DataFrame:
        """Stars drawn in proportion to their light in G; ``weight`` undoes that preference."""
        feh, spread, ages, *_ = POPULATIONS[population]
        chance = np.exp(-0.5 * ((self.points["feh"].values - feh) / spread) ** 2)
        chance *= self.number * self.points["log_age"].between(*np.log10(ages) + 9).values
        light = 10 ** (-0.32 * self.points["abs_g"].values)
        mean_light = np.average(light, weights=chance)
        rows = rng.choice(len(light), count, p=chance * light / (chance @ light))
        return self.points.iloc[rows].assign(weight=mean_light / light[rows])


def apogee_stars(data: Path, isochrones: Isochrones, rng: Generator) -> pd.DataFrame:
    """The XP stars with sound labels, with MIST's colour and the distance that they imply."""
    stars = pd.read_parquet(data / "xp" / "labels.parquet")
    stars = stars[~stars["weak_reference"]].dropna(subset=["feh_ref", "ks_m"]).copy()
    labels = stars[["feh_ref", "teff_ref", "logg_ref"]].values
    models = pd.concat([isochrones.draw(name, 30_000, rng) for name in POPULATIONS])

    def place(feh: np.ndarray, teff: np.ndarray, logg: np.ndarray) -> np.ndarray:
        return np.column_stack([feh / 0.25, np.log(teff) / 0.02, logg / 0.1])

    known = place(*models[["feh", "teff", "logg"]].values.T)
    _, nearest = KDTree(known + rng.normal(0, 0.7, known.shape)).query(place(*labels.T), 20)
    log_mass = np.log10(models["mass"].values)[nearest].mean(axis=1)
    log_luminosity = log_mass + 4.438 - labels[:, 2] + 4 * np.log10(labels[:, 1] / 5772)
    _, bp, rp, ks = isochrones.corrections(labels).T
    stars["model_colour"] = rp - bp
    ks_extinction = 0.28 * (stars["bp_rp"] - stars["model_colour"]).clip(0)
    modulus = stars["ks_m"] - ks_extinction - (4.74 - 2.5 * log_luminosity - ks)
    stars["distance"] = 10 ** (modulus / 5 - 2)
    return stars


def colour_correction(apogee: pd.DataFrame, models: pd.DataFrame) -> np.ndarray:
    """Observed less MIST colour, from the most similar APOGEE stars that have little dust."""
    place = apogee[["l", "b", "distance"]].values.T
    extinction = dust.extinction_at(*place).value
    ratio = dust.band_ratios(apogee["model_colour"].values, extinction)[1]
    offset = (apogee["bp_rp"] - apogee["model_colour"]).values - ratio * extinction
    clear = extinction < 0.25
    scale = np.array([1 / 0.4, 1 / 70, 1 / 0.8])
    tree = KDTree(apogee[["feh_ref", "teff_ref", "logg_ref"]].values[clear] * scale)
    _, nearest = tree.query(models[["feh", "teff", "logg"]].values * scale, 40)
    fading = np.interp(models["teff"], [6000, 7500], [1, 0])  # APOGEE's warm stars run cool
    return np.median(offset[clear][nearest], axis=1) * fading


def simulated_stars(
    isochrones: Isochrones, apogee: pd.DataFrame, count: int, rng: Generator
) -> pd.DataFrame:
    """Stars of a smooth Galaxy behind patchy dust, spread evenly in G from 6 to 19.3."""
    parts = []
    for name, (*_, height, length, density) in POPULATIONS.items():
        stars = isochrones.draw(name, 4 * count, rng)[["feh", "teff", "logg", "weight"]].assign(
            abs_g=lambda part: isochrones.points["abs_g"][part.index]
        )
        stars["colour"] = (isochrones.points["abs_bp"] - isochrones.points["abs_rp"])[stars.index]
        size = len(stars)
        stars["l"], latitude = rng.uniform(0, 360, size), rng.laplace(0, 0.3, size).clip(-1.5, 1.5)
        stars["b"] = np.degrees(latitude)
        nominal = rng.uniform(4, 19.5, size)  # G with no dust
        distance = stars["distance"] = 10 ** ((nominal - stars["abs_g"].values) / 5 - 2)
        flat = distance * np.cos(latitude)
        radius = np.sqrt(8.2**2 + flat**2 - 16.4 * flat * np.cos(np.radians(stars["l"].values)))
        depth = distance * np.abs(np.sin(latitude)) / height + (radius.clip(2) - 8.2) / length
        stars["weight"] *= density * distance**3 * np.exp(-depth)
        parts.append(stars)
    stars = pd.concat(parts, ignore_index=True)
    size = len(stars)

    mapped = dust.extinction_at(*stars[["l", "b", "distance"]].values.T)
    spread = np.minimum(mapped.error / (mapped.value + 0.01), 0.9)
    extinction = mapped.value * np.exp(spread * rng.standard_t(8, size).clip(-3, 2.5))
    stars["extinction"] = np.minimum(extinction, 2 * mapped.column)
    in_g = dust.band_ratios(stars["colour"].values, stars["extinction"].values)[0]
    stars["extinction_g"] = in_g * stars["extinction"]
    stars["phot_g_mean_mag"] = (
        stars["abs_g"] + 5 * np.log10(stars["distance"]) + 10 + stars["extinction_g"]
    )
    stars = stars[stars["phot_g_mean_mag"].between(5, 19.3)]
    # A choice by G and latitude, which are features, leaves Teff's distribution at each as it is.
    cell = [np.floor(stars["phot_g_mean_mag"]), np.floor(np.sqrt(stars["b"].abs()))]
    share = stars["weight"] / stars.groupby(cell)["weight"].transform("mean")
    chance = (share.clip(upper=60) * np.interp(cell[0], [8, 16], [0.5, 2])).values
    stars = stars.iloc[rng.choice(len(stars), count, p=chance / chance.sum())].copy()
    stars["colour"] += colour_correction(apogee, stars)
    return _observe(stars, rng)


def _observe(stars: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Add companions, the scatter of real stars, a few peculiar ones, and Gaia's colour noise."""
    size = len(stars)
    companion = rng.uniform(size=size) ** 2 * (rng.uniform(size=size) < 0.3) * (stars["logg"] > 3.8)
    colour = stars["colour"] + 0.4 * companion * (1 - companion) * stars["colour"].clip(0, 1)
    colour += rng.standard_t(4, size) * (0.012 + 0.012 * colour.clip(0) ** 2)
    ratio = dust.band_ratios(colour.values, stars["extinction"].values)[1]
    colour += ratio * stars["extinction"] * rng.normal(1, 0.05, size)
    offset = rng.normal(0, 0.15, size) - 2.5 * np.log10(1 + companion)
    scatter = np.interp(
        stars["teff"], [3400, 4200, 5000, 7000, 1e4], [0.035, 0.01, 0.008, 0.018, 0.05]
    )
    scatter = np.hypot(scatter, 0.012 * (-stars["feh"] - 0.7).clip(0))  # surveys disagree there

    peculiar = rng.uniform(size=size) < 0.03
    colour = np.where(peculiar, rng.uniform(-0.5, 4, size) * rng.uniform(0.3, 1, size), colour)
    offset = np.where(peculiar, rng.uniform(-6, 16, size) - stars["abs_g"], offset)
    features = thermometer.photometric_features(
        {name: np.full(size, np.nan) for name in thermometer.COLUMNS}
        | {"bp_rp": colour, "phot_g_mean_mag": np.zeros(size)}
    )
    teff = np.where(peculiar, np.exp(features["first_log_teff"]), stars["teff"])
    stars["teff_ref"] = teff * np.exp(np.where(peculiar, 0.25, scatter) * rng.normal(size=size))
    stars["distance"] *= 10 ** (-0.2 * offset)
    blue = stars["phot_g_mean_mag"] + 0.5 * colour
    crowding = np.interp(stars["b"].abs(), [0, 20], [2, 1])
    noise = 0.003 + 0.012 * crowding * np.exp(0.75 * (blue.clip(upper=21.5) - 18))
    stars["bp_rp"] = colour + noise * rng.standard_t(4, size)
    return stars


def as_columns(stars: pd.DataFrame, rng: Generator, gaps: bool = True) -> Columns:
    """Gaia's columns, with a noisy parallax. With ``gaps``, some rows lack what tables lack."""
    size = len(stars)
    columns = {
        name: np.array(stars.get(name, np.full(size, np.nan)), float)
        for name in (*thermometer.COLUMNS, "teff_ref")
    }
    error = thermometer.usual_parallax_error(columns["phot_g_mean_mag"])
    error *= np.exp(rng.normal(0, 0.3, size) + rng.exponential(1, size) * (rng.random(size) < 0.1))
    noise = np.hypot(1.1 * error, 0.015) * rng.standard_t(8, size)
    columns["parallax"] = 1 / stars["distance"].values - thermometer.PARALLAX_ZERO_POINT + noise
    columns["parallax_error"] = error
    error = columns["extinction_g_error"] = np.exp(rng.uniform(np.log(0.01), np.log(0.4), size))
    columns["extinction_g"] += error * rng.normal(size=size)
    shares = {("parallax",): 0.15, ("l", "b"): 0.1, ("extinction_g",): 0.85}
    for names, share in shares.items() if gaps else ():
        hidden = rng.random(size) < share
        for name in names:
            columns[name][hidden] = np.nan
    return columns


def train_thermometer(
    isochrones: Isochrones, apogee: pd.DataFrame, rng: Generator, simulated: int = 90_000
) -> thermometer.Thermometer:
    """Fit the centre and the width to three noisy copies of the real stars, and simulated ones."""
    parts = [as_columns(apogee, rng) for _ in range(3)]
    parts.append(as_columns(simulated_stars(isochrones, apogee, simulated, rng), rng))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    features = thermometer.photometric_features(columns)
    codes, unit = encode(features, thermometer.FEATURES), features["first_width"]
    target = (np.log(columns["teff_ref"]) - features["first_log_teff"]) / unit

    def fit(values: np.ndarray, settings: dict, trees: int) -> Forest:
        settings = settings | {"num_leaves": MAX_LEAVES, "min_data_in_leaf": 100}
        return Forest.from_booster(boost(codes.T, values, None, settings, trees, 0))

    centre = fit(target, *CENTRE_TREES)
    miss = np.abs(target - centre.predict(codes))
    first = fit(miss.clip(0.02, 20), WIDTH_TREES[0], 30)
    # Bad labels would set a mean miss, so each is capped at a few times the usual one.
    width = fit(miss.clip(0.02, 2.5 * np.exp(first.predict(codes))), *WIDTH_TREES)
    ratio, real = miss / np.exp(width.predict(codes)), np.arange(len(miss)) < 3 * len(apogee)
    blind = np.isnan(columns["parallax"])
    factors = [round(float(np.quantile(ratio[real & rows], 0.6827)), 3) for rows in (~blind, blind)]
    return thermometer.Thermometer(centre, width, factors)
