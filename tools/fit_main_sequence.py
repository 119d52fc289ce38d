"""Print the coefficients of ``gaiaspec_specutils/stellar/main_sequence.py``.

Usage: ``python tools/fit_main_sequence.py DATA``, where ``DATA/tables/PecautMamajek_table.csv``
is the dwarf sequence of Pecaut & Mamajek (2013).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.polynomial import Chebyshev

from gaiaspec_specutils.stellar.main_sequence import FITTED_RANGE

SOLAR_TEFF, SOLAR_LOGG = 5772.0, 4.438
DEGREES = {"_MAGNITUDE": 9, "_LOG_MASS": 7, "_LOGG": 3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    path = parser.parse_args().data / "tables" / "PecautMamajek_table.csv"
    table = pd.read_csv(path, sep=r"\s+", usecols=["Teff", "Mv", "V-Ic", "Msun", "logL"])
    table = table.apply(pd.to_numeric, errors="coerce").dropna()
    table = table[table["Teff"].between(*FITTED_RANGE)]
    log_mass = np.log10(table["Msun"])
    log_area = table["logL"] - 4 * np.log10(table["Teff"] / SOLAR_TEFF)
    columns = [table["Mv"] - table["V-Ic"], log_mass, SOLAR_LOGG + log_mass - log_area]
    log_teff = np.log(table["Teff"])
    for (name, degree), values in zip(DEGREES.items(), columns, strict=True):
        curve = Chebyshev.fit(log_teff, values, degree, domain=np.log(FITTED_RANGE))
        print(f"# {np.std(curve(log_teff) - values):.3f} rms about {len(table)} spectral types")
        print(f"{name} = _curve({', '.join(f'{c:.4f}' for c in curve.coef)})")


if __name__ == "__main__":
    main()
