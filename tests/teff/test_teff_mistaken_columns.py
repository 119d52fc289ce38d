"""Columns and models that are not what their names suggest."""

from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Column, QTable, Table
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import CORE, OUTPUTS, as_vizier, cluster, outputs, solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.columns import float_values
from gaiaspec_specutils.catalog.gaia import gaia_columns


def flag(table, **options):
    return outputs(gs.add_teff_quality(table, **options))


def test_only_the_model_that_flagged_a_table_explains_it():
    estimator = replace(gs.TeffQualityModel.bundled().estimator, thresholds=[100, 200])
    mine = gs.TeffQualityModel(estimator, {"name": "étoile"})
    table = gs.GaiaTable(cluster()[:5]).with_teff_quality(model=mine)
    with pytest.raises(gs.InputError, match=f"flagged by .*{mine.fingerprint[:12]}.*model="):
        table.explain_teff_quality()
    assert len(table.explain_teff_quality(model=mine)) == 5
    assert len(table.with_teff_quality().explain_teff_quality()) == 5


def test_teff_with_an_error_is_a_surveys_unless_gaias_companions_are_there():
    table = as_vizier(cluster())
    table["e_Teff"] = 50.0
    assert_array_equal(flag(table), flag(cluster()))
    with pytest.raises(gs.InputError, match="rename it to teff_gspphot"):
        flag(table["Plx", "Gmag", "BP-RP", "Teff", "e_Teff"])


def test_the_archives_temperature_wins_over_an_inferred_one(archive):
    table = cluster()[:20]
    archive.add_sources(table)
    mine = as_vizier(table)
    mine["Teff"] += 300
    mine["logg"] -= 1
    flagged = gs.add_teff_quality(mine, fetch_missing=True)
    assert_allclose(outputs(flagged), flag(table), rtol=1e-4)
    assert_array_equal(flagged["Teff"], mine["Teff"])
    indexed = mine.to_pandas().set_index("Source")
    assert_allclose(flag(indexed, fetch_missing=True), flag(table), rtol=1e-4)
    mine.remove_column("Source")
    assert_array_equal(flag(mine, fetch_missing=True), flag(mine))


@pytest.mark.parametrize("name", [*OUTPUTS, "teff_prob_50"])
@pytest.mark.parametrize("convert", [Table, Table.to_pandas])
def test_the_users_own_column_is_not_overwritten(name, convert):
    table = cluster()
    table[name] = 1.0
    with pytest.raises(gs.InputError, match=f"own {name}: rename"):
        flag(convert(table))


def test_a_flagged_csv_can_be_cut_and_flagged_again(tmp_path):
    flagged = gs.add_teff_quality(cluster())
    flagged.write(tmp_path / "flagged.csv")
    back = gs.read_table(tmp_path / "flagged.csv")
    assert_array_equal((back["ra"] > -1) & back["teff_in_domain"], flagged["teff_in_domain"])
    assert_array_equal(flag(back), outputs(flagged))
    assert_array_equal(flag(flagged[[*CORE, "teff_corrected"]]), flag(cluster()[CORE]))


def test_unrelated_l_and_b_do_not_override_the_position_or_the_id():
    table = solved_members()
    expected = gaia_columns(table)
    table["l"], table["b"] = 2.0, Column(np.full(len(table), 0.3), unit=u.R_sun)
    for name in "lb":
        assert_array_equal(gaia_columns(table)[name], expected[name])
    stars = Table({"source_id": [2128215909315876352] * 2 + [7], "b": [0.3, 12.61, 40]})
    latitude = gaia_columns(stars)["b"]
    assert_allclose(latitude[0], 12.6, atol=0.4)
    assert_allclose(latitude[1:], [latitude[0], 40])


@pytest.mark.parametrize("kind", [Table, QTable])
@pytest.mark.parametrize(
    ("name", "unit", "change"),
    [
        ("teff_gspphot", "dex(K)", np.log10),
        ("teff_gspphot", "log(K)", np.log10),
        ("logg_gspphot", "dex(m/s2)", lambda logg: logg - 2),
        ("logg_gspphot", "cm/s2", lambda logg: 10**logg),
        *[("logg_gspphot", unit, np.array) for unit in ("dex", "log(cm.s**-2)", "[cm/s2]", "cgs")],
    ],
)
def test_logarithmic_units_are_converted(kind, name, unit, change):
    values = solved_members()[name].data
    column = Column(change(values), unit=u.Unit(unit, parse_strict="silent"))
    assert_allclose(gaia_columns(kind({name: column}))[name], values)


def test_ambiguous_units_are_refused():
    for name, unit in ("logg_gspphot", "cm/s2"), ("logg_gspphot", "K"), ("teff_gspphot", "dex"):
        with pytest.raises(gs.InputError, match=f"'{name}' must hold numbers in"):
            gaia_columns(Table({name: Column([3.7], unit=unit)}))
    with pytest.raises(gs.InputError, match=r"its unit is dex\(K\)"):
        float_values(Table({"e_Teff": Column([0.01], unit="dex(K)")}), "e_Teff", u.K)


@pytest.mark.parametrize("convert", [Table, Table.to_pandas])
def test_a_bad_cell_is_shown_plainly_with_its_row(convert):
    with pytest.raises(gs.InputError, match=r"'bp_rp' must hold numbers, not 'red' in row 3$"):
        gaia_columns(convert(Table({"bp_rp": ["1.0", "", "red"]})))
