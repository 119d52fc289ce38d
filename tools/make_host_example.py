"""Write examples/simulated_hosts: Gaia rows, RVS and XP spectra of five invented planet hosts.

They come from the bundled models, so run this again whenever those change.
"""

from pathlib import Path

import numpy as np
from astropy.table import Table

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import write_spectra
from gaiaspec_specutils.stellar import isochrones
from gaiaspec_specutils.stellar.observables import Star

FOLDER = Path(__file__).parents[1] / "examples" / "simulated_hosts"
HOSTS = Table(
    names=("name", "teff", "fe_h", "mass", "radius", "parallax", "ruwe", "has_rvs", "has_xp"),
    rows=[
        ("Sim-1", 5650.0, 0.10, 0.99, 0.98, 10.0, 1.0, True, True),
        ("Sim-2", 4800.0, -0.05, 1.25, 4.60, 3.0, 0.9, True, True),
        ("Sim-3", 3650.0, 0.00, 0.50, 0.49, 25.0, 1.1, False, True),
        ("Sim-4", 5100.0, 0.00, 0.82, 0.78, 14.0, 6.0, True, True),
        ("Sim-5", 6050.0, 0.00, 1.12, 1.25, 3.0, 1.0, False, False),
    ],
)
#: Extinction in G for each kpc of distance.
DUST = 0.2


def main() -> None:
    hosts, rng = HOSTS.copy(), np.random.default_rng(1)
    teff, fe_h, radius = (hosts[name].data for name in ("teff", "fe_h", "radius"))
    hosts["source_id"], hosts["alpha_fe"], hosts["vbroad"] = 21 + np.arange(len(hosts)), 0.02, 4.0
    hosts["logg"] = isochrones.SOLAR_LOGG + np.log10(hosts["mass"] / radius**2)
    hosts["extinction_g"] = DUST / hosts["parallax"]
    star = Star(teff, hosts["logg"].data, fe_h, hosts["extinction_g"].data, 0.0)
    log_luminosity = np.log10(radius**2 * (teff / isochrones.SOLAR_TEFF) ** 4)
    modulus = -5 * np.log10(hosts["parallax"] / 100)

    rows = hosts["name", "source_id"]
    rows["ra"], rows["dec"] = 290.0 + np.arange(len(hosts)), 45.0
    rows["parallax"], rows["parallax_error"] = hosts["parallax"] - 0.02, 0.015
    rows["phot_g_mean_mag"] = 2.5 * (star.log_luminosity(0.0) - log_luminosity) + modulus
    rows["bp_rp"], rows["ruwe"] = star.colour(), hosts["ruwe"]
    rows["teff_gspphot"] = rng.normal(teff, 80).round()
    rows.round(3)
    FOLDER.mkdir(exist_ok=True)
    rows.write(FOLDER / "gaia.csv", overwrite=True)
    rvs = gs.simulate_rvs(hosts[hosts["has_rvs"]], snr=120, seed=1)
    write_spectra(rvs, FOLDER / "rvs.parquet", overwrite=True)
    xp = gs.XPModel.read().simulate(hosts[hosts["has_xp"]], seed=1)
    write_spectra(xp, FOLDER / "xp.parquet", overwrite=True)


if __name__ == "__main__":
    main()
