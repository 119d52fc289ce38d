"""``gaiaspec flag``: what it prints, and its exit codes."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from teff_samples import CORE, EXAMPLE, as_vizier, cluster

import gaiaspec_specutils as gs
from gaiaspec_specutils import io
from gaiaspec_specutils.cli.main import main


def test_every_row_is_printed_with_its_flag(capsys):
    assert main(["flag", str(EXAMPLE)]) == 0
    printed = capsys.readouterr()
    header, _, *rows = (line.split() for line in printed.out.splitlines())
    levels = gs.add_teff_quality(cluster())["teff_quality"].tolist()
    assert [int(row[0]) for row in rows] == cluster()["source_id"].tolist()
    shown = [row[header.index("teff_quality")] for row in rows]
    assert shown == ["--" if level is None else str(level) for level in levels]
    assert f"{len(levels)} rows: {levels.count(2)} of quality 2" in printed.err


def test_rows_without_a_temperature_are_counted_apart(tmp_path, capsys):
    table = cluster()
    table = Table(table[gs.add_teff_quality(table)["teff_quality"].filled(0) > 0][:6], masked=True)
    table["teff_gspphot"].mask[:2] = True
    for name in set(table.colnames) - {"source_id", "teff_gspphot"}:
        table[name].mask[2] = True
    gs.write_table(table, tmp_path / "rows.csv")
    assert main(["flag", str(tmp_path / "rows.csv")]) == 0
    assert "1 not judged, 2 without a temperature" in capsys.readouterr().err


def test_too_many_columns_for_fits_is_one_line(tmp_path, capsys):
    rows = io.to_arrow(cluster()[:2])
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    columns |= {f"note{number}": [0.5, 1.5] for number in range(1000)}
    pq.write_table(pa.table(columns), tmp_path / "wide.parquet")
    assert main(["flag", str(tmp_path / "wide.parquet"), "-o", str(tmp_path / "out.fits")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(r"out\.fits: .*999", line)
    assert [path.name for path in tmp_path.iterdir()] == ["wide.parquet"]


@pytest.mark.parametrize(
    "name",
    ["formats/tables/gdr3_sm.fits", "formats/tables/pleiades_200_rows.csv", "teff/field.parquet"],
)
def test_real_tables(real_data, tmp_path, name):
    assert main(["flag", str(real_data / name), "-o", str(tmp_path / "out.fits")]) == 0
    expected = gs.add_teff_quality(gs.read_table(real_data / name))["teff_quality"]
    assert gs.read_table(tmp_path / "out.fits")["teff_quality"].tolist() == expected.tolist()


def test_a_vizier_table_without_ids_is_printed(tmp_path, capsys):
    gs.write_table(as_vizier(cluster()[:3][CORE]), tmp_path / "vizier.vot")
    assert main(["flag", str(tmp_path / "vizier.vot")]) == 0
    assert capsys.readouterr().out.split()[:3] == ["row", "Teff", "teff_quality"]


def test_a_table_that_cannot_be_flagged_is_named(tmp_path, capsys):
    (tmp_path / "dr2.csv").write_text("source_id,teff_val\n1,5000\n")
    out = tmp_path / "out.fits"
    assert main(["flag", str(tmp_path / "dr2.csv"), str(EXAMPLE), "-o", str(out)]) == 1
    assert "dr2.csv: this is a Gaia DR2 table" in capsys.readouterr().err
    assert len(gs.read_table(out)) == len(cluster())
