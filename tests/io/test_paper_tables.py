"""Tables for papers."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from io_samples import IDS

import gaiaspec_specutils as gs

NAMES = ["\u03b1 Cen A", r"50% \input{x} & a_b #1", "[OKS] Bo\xf6tes"]


def hosts():
    table = Table({"name": NAMES, "source_id": MaskedColumn(IDS[:3], mask=[0, 1, 0])})
    table["teff"] = MaskedColumn([5772.34, 4321.9, 1], mask=[0, 0, 1], unit=u.K)
    table["teff_error"] = [45.6, 123.0, np.nan] * u.K
    table["fe_h"] = [-0.0004, 0.123456, -1.2] * u.dex
    table["fe_h_error"] = [0.0996, 0.0314, 0.2] * u.dex
    table["radius"] = [1.00123, 0.7, 11] * u.R_sun
    table["radius_error"] = [0.0123, 0.02, 1] * u.R_sun
    table["age"] = [4.567, 8, 1] * u.Gyr
    table["age_lower"] = [3.333, 2, 0.5] * u.Gyr
    table["age_upper"] = [7, 13, 1.5] * u.Gyr
    table["period"] = [3.52474859, 1.5, 2] * u.day
    table["reliable"] = [True, True, False]
    table["flags"] = ["", "low_snr,active", ""]
    return table


def test_latex_is_rounded_and_escaped(tmp_path):
    gs.write_table(hosts(), tmp_path / "hosts.tex")
    rows = [line.split(" & ") for line in (tmp_path / "hosts.tex").read_text().splitlines()]
    heading, units, first, second, third = (row for row in rows if len(row) > 1)
    assert (heading[1], heading[2], units[2]) == (
        r"source\_id",
        r"$T_\mathrm{eff}$",
        r"$\mathrm{K}$",
    )
    assert first[:4] == [r"$\alpha$ Cen A", str(IDS[0]), r"$5772 \pm 46$", r"$0.00 \pm 0.10$"]
    assert first[4:7] == [r"$1.001 \pm 0.012$", "$4.6_{-1.2}^{+2.4}$", "$3.52474859$"]
    assert second[:3] == [r"50\% \textbackslash{}input\{x\} \& a\_b \#1", "--", r"$4320 \pm 120$"]
    assert (third[0], third[2]) == ("{[}OKS{]} Bo\xf6tes", "--")


def test_latex_needs_no_unicode_engine_for_the_names_of_stars(tmp_path):
    names = ["BD\u221208 2823", "\u03f5 Ind", "\u03bf Cet", "\u03a9 1\u2032"]
    gs.write_table(Table({"name": names, "x": [1e-7, 2e20, 1, 1]}), tmp_path / "odd.tex")
    assert (tmp_path / "odd.tex").read_text().splitlines()[5:9] == [
        r"BD$-$08 2823 & $1 \times 10^{-7}$ \\",
        r"$\epsilon$ Ind & $2 \times 10^{20}$ \\",
        r"o Cet & $1.0$ \\",
        r"$\Omega$ 1$'$ & $1.0$ \\",
    ]


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(2, 3)])
def test_astropy_reads_the_machine_readable_table(tmp_path, rows):
    gs.write_table(hosts()[rows], tmp_path / "hosts.mrt")
    table = Table.read(tmp_path / "hosts.mrt", format="ascii.mrt")
    expected = {
        "name": ["alpha Cen A", NAMES[1], "[OKS] Bootes"],
        "source_id": [IDS[0], None, IDS[2]],
        "teff": [5772, 4320, None],
        "e_teff": [46, 120, None],
        "fe_h": [0, 0.123, -1.2],
        "e_age": [1.2, 6, 0.5],
        "E_age": [2.4, 5, 0.5],
        "period": [3.52474859, 1.5, 2],
        "flags": [None, "low_snr,active", None],
    }
    for name, values in expected.items():
        assert table[name].tolist() == values[rows]
    assert table["radius"].unit == u.R_sun


def test_a_wide_table_keeps_its_main_columns(tmp_path):
    table = hosts()
    for name in ("snr", "chi2", "dof", "ew_850", "ew_850_error", "teff_error_stat"):
        table[name] = 1.0
    table["file"] = "a.csv"
    gs.write_table(table, tmp_path / "hosts.mrt")
    names = Table.read(tmp_path / "hosts.mrt", format="ascii.mrt").colnames
    main = ["name", "source_id", "teff", "fe_h", "radius", "age", "reliable", "flags", "file"]
    assert [name for name in names if name[1] != "_"] == main
