"""Catalogues, id lists and result tables."""

import gzip

import astropy.units as u
import numpy as np
import pytest
from astropy.table import MaskedColumn, QTable, Table, vstack
from astropy.utils.masked import Masked
from io_samples import IDS, save, zipped

from gaiaspec_specutils.catalog.ids import table_source_ids
from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import (
    atomic_path,
    from_arrow,
    iter_table,
    read_ids,
    read_table,
    to_arrow,
    write_table,
)

CLEAN = f"source_id,b_Teff,B_Teff,note\n{IDS[0]},5400.5,5500,a b\n{IDS[1]},,6100,c\n"
VALUES = {
    "source_id": IDS[:2],
    "b_Teff": [5400.5, None],
    "B_Teff": [5500, 6100],
    "note": ["a b", "c"],
}
FORMATS = ["ecsv", "fits", "vot", "parquet", "csv", "tsv", "fits.gz"]


def values(table):
    return {name: column.tolist() for name, column in Table(table).columns.items()}


def results():
    gap = [False, True, False]
    table = QTable(meta={"gaiaspec_version": "1.0", "settings": {"degree": 2}, "n": np.int64(3)})
    table["source_id"] = MaskedColumn(IDS[:3], mask=gap, description="Gaia id")
    table["teff"] = Masked([5772.25, 1, 4000.5] * u.K, mask=gap)
    table["teff"].info.description = "Temperature"
    table["fe_h"] = Masked([0.125, 0.5, -1] * u.dex, mask=gap)
    table["snr"] = np.float32([1.5, 2, 3])
    table["reliable"] = [True, False, True]
    table["seen"] = MaskedColumn([False, True, True], mask=gap)
    table["small"] = MaskedColumn(np.int8([-1, 1, 2]), mask=gap)
    table["quality"] = MaskedColumn(np.int16([2, 1, 0]), mask=gap)
    table["flags"] = ["low_snr,active", 'a "b"', "=1+1"]
    table["name"] = MaskedColumn(np.array(["\u03b1 Cen", "x", "#3"], object), mask=gap)
    return table


@pytest.mark.parametrize("suffix", FORMATS)
def test_results_survive_each_format(tmp_path, suffix):
    path, table = tmp_path / f"out.{suffix}", results()
    write_table(table, path)
    assert values(table) == values(results()) and table["fe_h"].unit == u.dex
    for back in (read_table(path), *iter_table(path)):
        assert values(back) == values(table)
        if suffix not in ("csv", "tsv"):
            assert (back["teff"].unit, back["fe_h"].unit) == (u.K, u.dex)
            assert back["teff"].description == "Temperature"
            assert {key: back.meta[key] for key in table.meta} == table.meta
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_table_without_rows(tmp_path, suffix):
    write_table(results()[:0], tmp_path / f"out.{suffix}")
    (chunk,) = iter_table(tmp_path / f"out.{suffix}")
    assert (len(chunk), chunk.colnames) == (0, results().colnames)


def test_formulas_stay_text_in_csv(tmp_path):
    cells = ["=SUM(A1)", "@cmd", "+cmd|x", "-12 30 00", "plain"]
    write_table(Table({"=name": cells, "x": [-1.5] * 5}), tmp_path / "out.csv")
    written = Table.read(tmp_path / "out.csv")
    assert written["'=name"].tolist() == ["'=SUM(A1)", "'@cmd", "'+cmd|x", *cells[3:]]
    assert values(read_table(tmp_path / "out.csv")) == {"=name": cells, "x": [-1.5] * 5}


def test_nothing_is_lost_when_writing_fails(tmp_path):
    path = save(tmp_path / "out.csv", "precious")
    with pytest.raises(InputError, match="exists"):
        write_table(results(), path)
    with pytest.raises(InputError, match="holds arrays"):
        write_table(Table({"a": np.ones((2, 2))}), path, overwrite=True)
    with pytest.raises(InputError, match="extension"):
        write_table(results(), tmp_path / "out.xlsx")
    with pytest.raises(KeyError), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_arrow_round_trip_shares_numbers():
    table = results()
    table["covariance"] = MaskedColumn(np.ones((3, 2, 2)), mask=np.eye(2) * np.ones((3, 1, 1)))
    back = from_arrow(to_arrow(table))
    assert values(back) == values(table)
    assert (back["teff"].unit, back["teff"].description) == (u.K, "Temperature")
    assert back.meta == table.meta
    assert np.shares_memory(back["snr"], table["snr"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("5400.5", '"5400,5"'),
        CLEAN.replace("5400.5", '"5,400.5"').replace(",,", ",#DIV/0!,"),
        CLEAN.replace(",", ";").replace("5400.5", "5\xa0400,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My stars,,,\nmade in 2024, by me\n\n" + CLEAN.replace("\n", "\n,,,\n# note, here\n  \n"),
        CLEAN.replace(",,", ",null,").rstrip(),
        "#Title: x\n\n" + CLEAN.replace("\n", "\n ,K,K, \n---,---,---,---\n", 1).replace(",", ";"),
        CLEAN.replace("\n", "\n,-,-,\n", 1),
        gzip.compress(CLEAN.encode()),
        zipped({"a.csv": CLEAN, "__MACOSX/._a.csv": "\0"}),
    ],
    ids=range(15),
)
def test_a_catalogue_as_people_save_it(tmp_path, content):
    assert values(read_table(save(tmp_path / "stars.csv", content))) == VALUES


def test_ambiguous_numbers_and_damaged_ids_stay_text(tmp_path):
    text = f"source_id;teff;other\n2.12822E+18;5,416;{IDS[0]}\n{IDS[1]};6,100;1.5\n"
    table = read_table(save(tmp_path / "stars.csv", text))
    assert values(table) == {
        "source_id": ["2.12822E+18", str(IDS[1])],
        "teff": ["5,416", "6,100"],
        "other": [str(IDS[0]), "1.5"],
    }
    with pytest.raises(InputError, match="lost digits"):
        table_source_ids(table)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "1,2\n", "has 2 values, not 4"),
        (CLEAN + "Total,5400.5,11600,\n", "'Total', is of totals"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("a,b\n1,2,3\n4,5,6\n", "header has 2 columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("a b", "é").encode("latin-1"), "UTF-8"),
        ("a,b\n" + "1,0.1234\n" * 9 + "1,0.1", "cut off"),
    ],
    ids=range(7),
)
def test_bad_catalogues_are_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"stars\.csv: .*{cause}"):
        read_table(save(tmp_path / "stars.csv", content))


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "ecsv", "fits", "parquet"])
def test_chunks_have_the_same_types(tmp_path, suffix):
    early = np.arange(200) < 150
    table = Table({"source_id": IDS, "whole_at_first": np.where(early, 1, 1.5)})
    table["empty_at_first"] = MaskedColumn(np.arange(200), mask=early)
    table["digits_at_first"] = np.where(early, "007", "two\nlines" if "csv" in suffix else "x")
    write_table(table, tmp_path / f"big.{suffix}")
    chunks = list(iter_table(tmp_path / f"big.{suffix}", chunk_size=60))
    assert [len(chunk) for chunk in chunks] == [60, 60, 60, 20]
    assert {"".join(c.dtype.kind for c in chunk.itercols()) for chunk in chunks} == {"ifiU"}
    assert values(vstack(chunks)) == values(table)


@pytest.mark.parametrize(
    "text",
    [
        "{0}\n{1}\n",
        "\ufeff{0}\r\n\r\n# a note\r\n {1} ",
        "My targets\n\nSOURCE_ID\n{0}\n{1}\n",
        "ids\n{0}\n{1}\n",
        "Gaia DR3 {0}\nGaia DR3 {1}\n",
        "{0},{1}\n",
        "{0}, {1}",
        "{0} {1}\n",
        "{0},\n{1},\n",
        '"{0}"\n"{1}"\n',
        "name;Source\nVega;{0}\nDeneb;{1}\n",
        ",source_id\n0,{0}\n1,{1}\n",
    ],
)
def test_an_id_list_as_people_save_it(tmp_path, text):
    assert read_ids(save(tmp_path / "ids.txt", text.format(*IDS))).tolist() == IDS[:2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2.12822E+18\n4.26862E+18\n", "lost digits"),
        ("source_id\n2,12822E+18\n4,26862E+18\n", "lost digits"),
        ("2,12822E+18\n", "lost digits"),
        ("2128215909315870000\n4268620287278690000\n", "rounded"),
        (f"HD 176650\n{IDS[0]}\n", "HD 176650"),
        (f"HD 176650\nHD 1\n{IDS[0]}\n", "HD 1"),
        (f"{IDS[0]}\nVega\n", "Vega"),
        ("ra,dec\n1,2\n", "no source_id column"),
    ],
)
def test_bad_id_lists(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"ids\.txt: .*{cause}"):
        read_ids(save(tmp_path / "ids.txt", text))


def test_real_exports_agree(real_data):
    first, *others = map(read_table, (real_data / "formats").glob("astroquery/1714*"))
    for table in others:
        for name in ("source_id", "designation", "has_rvs"):
            assert table[name].tolist() == first[name].tolist()
        assert table["teff_gspphot"][0] == pytest.approx(first["teff_gspphot"][0])
    for path in [*real_data.glob("formats/tables/*"), *real_data.glob("formats/*/*.json")]:
        assert table_source_ids(read_table(path)).count() >= 50


def test_identifiers_keep_their_leading_zeros(tmp_path):
    codes = [*map(str, range(10000, 10100)), "00123", "10200"]
    path = save(tmp_path / "own.csv", "kic,n\n" + "".join(f"{code},0\n" for code in codes))
    write_table(read_table(path), tmp_path / "again.csv")
    whole, chunked = read_table(tmp_path / "again.csv"), vstack(list(iter_table(path, 30)))
    for table in (whole, chunked):
        assert table["kic"].tolist() == codes
        assert table["n"].tolist() == [0] * len(codes)
