"""Write examples/simulated_cluster.csv: an invented open cluster, as a Gaia query would return it.

The errors imitate GSP-Phot's trade of temperature against reddening and metallicity. They show
how to use the flag, and say nothing about how well it works. The ids belong to no real star.
"""

from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy.interpolate import make_interp_spline

from gaiaspec_specutils.catalog.gaia import corrected_excess
from gaiaspec_specutils.teff.features import dwarf_sequence

OUTPUT = Path(__file__).parents[1] / "examples" / "simulated_cluster.csv"
MEMBERS, GIANTS, BACKGROUND, UNSOLVED = 400, 12, 10, 15
DISTANCE, REDDENING = 600.0, 0.16  # pc, and E(BP-RP)


def temperature_of(colour: np.ndarray) -> np.ndarray:
    """The temperature of a dwarf with this unreddened colour."""
    teff = np.geomspace(30000, 2800, 200)
    return make_interp_spline(dwarf_sequence(teff)[0], teff, k=1)(colour)


def simulate(generator: np.random.Generator) -> Table:
    """Members with binaries and clump giants, then reddened giants behind them."""
    size = MEMBERS + BACKGROUND
    giant, behind = np.arange(size) < GIANTS, np.arange(size) >= MEMBERS

    def noise(width: float | np.ndarray) -> np.ndarray:
        return generator.normal(0, width, size)

    teff = 3700 + 4300 * generator.beta(1.3, 2.0, size)
    teff = np.where(giant | behind, 4800 + noise(90), teff)
    colour, _, absolute_g, logg = dwarf_sequence(teff)
    binary = (generator.random(size) < 0.15) & ~giant & ~behind
    absolute_g = np.where(giant | behind, 0.5, absolute_g) + noise(0.06)
    absolute_g -= binary * generator.uniform(0.2, 0.75, size)
    reddening = np.where(behind, generator.uniform(1.2, 1.8, size), REDDENING + noise(0.015))
    distance = np.where(behind, generator.uniform(2000, 3000, size), DISTANCE + noise(5))
    magnitude = absolute_g + 5 * np.log10(distance / 10) + 1.86 * reddening
    bp_rp = colour + reddening
    parallax_error = np.maximum(0.015, 0.07 * np.exp(0.6 * (magnitude - 17)))

    mistake = np.clip(0.045 * generator.standard_t(3, size), -REDDENING, 0.35) - 0.06 * binary
    mistake = np.where(behind, 1.15 + noise(0.05), mistake)
    solved_reddening = np.maximum(reddening + mistake, 0)
    solved = {
        "teff": temperature_of(bp_rp - solved_reddening),
        "logg": np.where(behind, 3.7, np.where(giant, 2.6, logg - 0.15 * binary)) + noise(0.03),
        "mh": np.clip(-0.15 + 2.5 * mistake - 0.2 * binary + noise(0.08), -1.5, 0.5),
    }
    table = Table({"source_id": 3_352_613_000_000_000_001 + 128 * np.arange(size)})
    table["ra"], table["dec"] = 102 + noise(0.4), 13.3 + noise(0.4)  # the map has that reddening
    table["parallax"], table["parallax_error"] = (
        1000 / distance + noise(parallax_error),
        parallax_error,
    )
    table["pmra"], table["pmdec"] = 3 + noise(0.2 + 2 * behind), -6 + noise(0.2 + 2 * behind)
    table["ruwe"] = 1 + noise(0.04) + binary * generator.exponential(0.5, size)
    table["ipd_frac_multi_peak"] = table["ipd_frac_odd_win"] = np.zeros(size, int)
    table["phot_g_mean_mag"], table["bp_rp"] = magnitude, bp_rp
    table["g_rp"] = bp_rp * (0.72 - 0.1 * bp_rp)
    table["phot_bp_rp_excess_factor"] = noise(0.006) - corrected_excess(np.zeros(size), bp_rp)
    unsolved = np.isin(np.arange(size), generator.choice(MEMBERS, UNSOLVED, replace=False))
    for (name, value), width in zip(solved.items(), (18, 0.012, 0.025), strict=True):
        half = width * np.exp(noise(0.5))
        for suffix, step in (("", 0), ("_lower", -half), ("_upper", half)):
            table[f"{name}_gspphot{suffix}"] = np.ma.array(value + step, mask=unsolved)
    table["azero_gspphot"] = np.ma.array(solved_reddening / 0.433, mask=unsolved)
    table["teff_true"] = teff + 70  # at a given colour, GSP-Phot runs cooler than spectroscopy
    for name in table.colnames[1:]:
        table[name] = table[name].data.round(1 if "teff" in name else 4)
    return table[generator.permutation(size)]


if __name__ == "__main__":
    simulate(np.random.default_rng(3)).write(OUTPUT, overwrite=True)
