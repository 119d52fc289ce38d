"""``gaiaspec flag``: what it prints, and its exit codes."""

from teff_samples import CORE, EXAMPLE, as_vizier, cluster

import gaiaspec_specutils as gs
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
    assert f"{levels.count(None)} not judged" in printed.err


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
