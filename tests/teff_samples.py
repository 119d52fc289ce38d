"""Simulated stars for the tests of the temperature flag, from the example cluster."""

from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table

from gaiaspec_specutils.catalog.schema import VIZIER_NAMES

EXAMPLE = Path(__file__).parents[1] / "examples" / "simulated_cluster.csv"
CORE = ["parallax", "phot_g_mean_mag", "bp_rp", "teff_gspphot"]
OUTPUTS = [
    "teff_quality",
    "teff_prob_125",
    "teff_prob_250",
    "teff_corrected",
    "teff_corrected_error",
    "teff_in_domain",
]


@cache
def _read():
    return Table.read(EXAMPLE)


def cluster():
    return _read().copy()


def solved_members():
    """Cluster members that have a temperature, with ids from all over the sky."""
    table = cluster()
    table = table[~table["teff_gspphot"].mask & (table["parallax"] > 1)].filled()
    table["source_id"] = (np.arange(len(table)) % 191 + 1 << 55) + np.arange(len(table)) + 1
    return table


def as_vizier(table):
    return Table(
        {
            VIZIER_NAMES.get(n, ["Source" if n == "source_id" else n])[0]: table[n]
            for n in table.colnames
        }
    )


def outputs(table):
    """The flag's columns as one float array, with NaN where masked."""
    frame = table[OUTPUTS].to_pandas() if isinstance(table, Table) else table[OUTPUTS]
    return frame.astype("Float64").to_numpy(float, na_value=np.nan)
