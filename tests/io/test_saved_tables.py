"""A saved table selects the same rows, whoever reads it, and its columns stay as they were."""

import datetime
import decimal
from pathlib import Path

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.masked import Masked
from io_samples import IDS, save, zipped

from gaiaspec_specutils import InputError, io

FORMATS = ["csv", "ecsv", "fits", "vot", "parquet"]


def results(rows=40):
    rng = np.random.default_rng(0)
    gaps = rng.random(rows) < 0.4
    table = QTable({"row": np.arange(rows)}, meta={"GAIASPEC": "0.1.0"})
    table["source_id"] = MaskedColumn(IDS[0] + 128 * np.arange(rows), mask=np.roll(gaps, 1))
    table["error"] = Masked(np.where(gaps, np.nan, rng.uniform(50, 150, rows)) * u.K, mask=gaps)
    table["error"].info.description = "A description that is too long for one card, " * 3 + "\xb5"
    table["quality"] = MaskedColumn(
        rng.integers(3, size=rows), dtype="i2", mask=gaps, fill_value=-1
    )
    table["flags"] = rng.choice(["", "low_snr,active"], rows)
    table["note"] = rng.choice(["", "seen"], rows)
    table["reliable"] = ~gaps
    table["dof"] = MaskedColumn(np.where(gaps, np.nan, 100.0 * np.arange(rows)), mask=gaps)
    return table


CUTS = {
    "error": lambda t: np.asarray(t["error"]) < 100,
    "quality": lambda t: np.asarray(t["quality"] == 0),
    "lowest quality": lambda t: np.asarray(t["quality"] >= 0),
    "whole floats": lambda t: np.asarray(t["dof"]) < 2000,
    "flags": lambda t: np.asarray(t["flags"] == ""),
    "note": lambda t: np.asarray(t["note"] == ""),
    "reliable": lambda t: np.asarray(t["reliable"]),
}


def assert_same_rows(table, cuts):
    gaps = results()["quality"].mask
    for name in cuts:
        expected = CUTS[name](results()) & (~gaps if "quality" in name else True)
        assert 0 < expected.sum() < len(expected)
        np.testing.assert_array_equal(
            np.flatnonzero(CUTS[name](table)), np.flatnonzero(expected), name
        )


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_reader_selects_the_same_rows(tmp_path, suffix):
    io.write_table(results(), path := tmp_path / f"out.{suffix}")
    ours, plain = io.read_table(path), Table.read(path)
    assert_same_rows(ours, CUTS)
    assert ours["quality"].dtype.kind == "i"
    numbers = list(CUTS)[:4]
    assert_same_rows(plain, numbers if suffix == "csv" else CUTS)
    assert not set(plain[plain["quality"] < 1]["row"]) & set(np.flatnonzero(ours["quality"].mask))
    assert plain["source_id"].tolist() == results()["source_id"].tolist()
    if suffix != "csv":
        assert plain["error"].unit == u.K
        assert " ".join(plain["error"].description.split()) == results()["error"].info.description
    if suffix == "parquet":
        assert_same_rows(pd.read_parquet(path), CUTS)
    elif "csv" in suffix:
        frame = pd.read_csv(path, comment="#", keep_default_na=False, na_values=["nan"])
        assert_same_rows(frame, CUTS)
        assert not (frame["quality"] < 1)[results()["quality"].mask].any()


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_table_that_astropy_saved_selects_the_same_rows(tmp_path, suffix):
    table = Table(results())
    table.write(path := tmp_path / f"out.{suffix}", format={"vot": "votable"}.get(suffix))
    assert_same_rows(io.read_table(path), set(CUTS) - {"note"})
    table["flags"] = ""
    table.write(path, format={"vot": "votable"}.get(suffix), overwrite=True)
    assert np.asarray(io.read_table(path)["flags"] == "").all()


@pytest.mark.parametrize("suffix", [*FORMATS, "tsv"])
@pytest.mark.parametrize(
    "columns", [{"a": 1.5, "b": 2.5}, {"source_id": IDS[0]}, {"a": "x", "b": True}]
)
def test_a_row_of_nothing_but_gaps_stays(tmp_path, suffix, columns):
    mask = [True, False, True, False, True]
    table = Table({name: MaskedColumn([value] * 5, mask=mask) for name, value in columns.items()})
    io.write_table(table, tmp_path / f"out.{suffix}")
    back = io.read_table(tmp_path / f"out.{suffix}")
    assert back.colnames == table.colnames
    for name in columns:
        assert [value or None for value in back[name].tolist()] == table[name].tolist()


def test_a_typed_row_of_nan_stays(tmp_path):
    table = io.read_table(save(tmp_path / "priors.csv", "teff,teff_error\nnan,nan\n5700,50\n"))
    assert table["teff"].tolist() == [None, 5700]


def test_integers_that_were_changed_to_fractions_are_not_rounded(tmp_path):
    io.write_table(results(), path := tmp_path / "out.fits")
    with fits.open(path, "update") as hdus:
        hdus[1].data["quality"] += 0.5
    assert io.read_table(path)["quality"].min() == 0.5


def copy_table(source, target, **options):
    io.write_chunks(lambda: io.iter_arrow(source, 7, **options), target)
    return target


def test_columns_that_pass_through_stay_as_typed(tmp_path):
    text = "koi,code,mag,good,when\n70.10,007,+1.50,true,2020-01-01\n2E3,12,,false,\n"
    source = save(tmp_path / "in.csv", text)
    assert copy_table(source, tmp_path / "out.csv", as_typed=True).read_text() == text
    table = io.read_table(copy_table(source, tmp_path / "out.parquet"))
    assert list(table[0])[:3] == ["70.10", "007", 1.5]
    save(source, "a;b\n1,50;x\n2,25;y\n")
    assert (
        copy_table(source, tmp_path / "b.csv", as_typed=True).read_text() == "a,b\n1.5,x\n2.25,y\n"
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_names_that_look_like_numbers_keep_their_text(tmp_path, suffix):
    names = ["KOI", "TOI number", "planet_name", "Full TOI ID", "EPIC"]
    text = ",".join([*names, "koi_period", "centroid"]) + "\n" + ",".join(["70.10"] * 7) + "\n"
    table = io.read_table(copy_table(save(tmp_path / "in.csv", text), tmp_path / f"out.{suffix}"))
    assert list(table[0]) == ["70.10"] * len(names) + [70.1, 70.1]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_table_written_in_chunks_is_the_same(tmp_path, suffix):
    table = io.to_arrow(results(260_000 if suffix != "vot" else 50))
    table = table.append_column("late", pa.array(["a"] * (len(table) - 2) + [None, "Bo\xf6tes"]))
    pieces = [table.slice(start, 70_001) for start in range(0, len(table), 70_001)]
    io.write_chunks(lambda: pieces, path := tmp_path / f"out.{suffix}")
    chunks = list(io.iter_arrow(path, 100_000))
    assert len({tuple(chunk.schema.types) for chunk in chunks}) == 1
    back = pa.concat_tables(chunks)
    for name in table.column_names:
        assert back[name].cast(table[name].type).equals(table[name]), name


@pytest.mark.parametrize("suffix", FORMATS)
def test_dates_decimals_and_categories_are_written(tmp_path, suffix):
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5)
    columns = {
        "seen": [moment, None],
        "day": [moment.date()] * 2,
        "id": [decimal.Decimal(IDS[1])] * 2,
    }
    columns |= {
        "utc": pa.array([moment] * 2, pa.timestamp("ns", "UTC")),
        "byte": np.uint8([200, 1]),
    }
    columns["kind"] = pa.array(["a", "b"]).dictionary_encode()
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    table = io.read_table(copy_table(tmp_path / "in.parquet", tmp_path / f"out.{suffix}"))
    assert np.datetime64(str(table["seen"][0])) == np.datetime64(moment)
    assert table["seen"].mask.tolist() == [False, True]
    assert (str(table["day"][0]), int(table["id"][0])) == ("2020-01-02", IDS[1])
    assert (table["kind"].tolist(), table["byte"].tolist()) == (["a", "b"], [200, 1])


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "parquet"])
@pytest.mark.parametrize("ragged", [False, True])
def test_arrays_in_cells_are_written(tmp_path, suffix, ragged):
    cells = [[1.0, 2.0], [3.0] if ragged else [3.0, 4.0]]
    kind = pa.list_(pa.float64()) if ragged else pa.list_(pa.float64(), 2)
    table = pa.table({"n": [1, None], "cells": pa.array(cells, kind), "name": ["a", "bc"]})
    io.write_table(table, tmp_path / f"out.{suffix}")
    assert next(io.iter_arrow(tmp_path / f"out.{suffix}")).to_pydict() == table.to_pydict()


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet"])
def test_coordinates_and_times_come_back(tmp_path, suffix):
    table = Table({"position": SkyCoord([1, 2], [3, 4], unit="deg"), "flags": ["", "a"]})
    table["time"] = Time(["2020-01-01T00:00:00", "2021-01-01T00:00:00"])
    table.write(tmp_path / "in.ecsv")
    back = Table.read(copy_table(tmp_path / "in.ecsv", tmp_path / f"out.{suffix}"))
    assert back["position"].dec.deg.tolist() == [3, 4]
    assert (back["time"] == table["time"]).all()


def test_a_data_frame_is_written_with_its_named_index(tmp_path):
    frame = pd.DataFrame({"source_id": IDS[:2], "teff": [5000, np.nan], "n": pd.array([None, 1])})
    for index, each in enumerate((frame, frame.set_index("source_id"), frame.set_axis([7, 3]))):
        io.write_table(each, tmp_path / f"{index}.fits")
        table = io.read_table(tmp_path / f"{index}.fits")
        assert [c.tolist() for c in table.itercols()] == [IDS[:2], [5000, None], [None, 1]]


def test_history_cards_stay_cards(tmp_path):
    table = Table(results(), meta={"HISTORY": ["made"], "comments": ["mine"]})
    io.write_table(table, tmp_path / "out.fits")
    for read in (Table.read, io.read_table):
        assert {key: read(tmp_path / "out.fits").meta[key] for key in table.meta} == table.meta


def test_a_column_that_a_format_cannot_hold_is_named(tmp_path):
    for cells in ([b"\xff"], [{"a": 1}]):
        with pytest.raises(InputError, match="column 'odd'"):
            io.write_table(pa.table({"odd": cells}), tmp_path / "out.fits")


def test_too_many_columns_for_fits(tmp_path):
    table = pa.table({f"c{index}": [1.0] for index in range(1000)})
    with pytest.raises(InputError, match=r"1,000 columns.*999"):
        io.write_table(table, tmp_path / "wide.fits")
    io.write_table(table, tmp_path / "wide.parquet")
    assert io.read_table(tmp_path / "wide.parquet").colnames == table.column_names


@pytest.mark.parametrize("form", ["ascii.fixed_width_two_line", "ascii.ipac", "colfits"])
@pytest.mark.parametrize("names", [["HD 1", "HD 2", "HD 3"], ["HD 1", "Vega", "HD 3"]])
def test_aligned_and_transposed_tables(tmp_path, form, names):
    table = Table({"name": names, "source_id": IDS[:3]})
    table["teff"] = MaskedColumn([5000.5, 1, 6000], mask=[0, 1, 0])
    if form == "colfits":
        table["teff"] = table["teff"].filled(np.nan)
        Table({n: np.array([c]) for n, c in table.columns.items()}).write(
            tmp_path / "t", format="fits"
        )
    else:
        table.meta["comments"] = ["A note"]
        table.write(tmp_path / "t", format=form)
    back = io.read_table(tmp_path / "t")
    assert [c.tolist() for c in back.itercols()] == [names, IDS[:3], [5000.5, None, 6000]]
    assert back.colnames == table.colnames


def test_values_wider_than_their_dashes_are_never_cut(tmp_path):
    top = "name teff\n---- ----\n"
    assert io.read_table(save(tmp_path / "t", f"{top}Vega 9602.5\n"))["teff"].tolist() == [9602.5]
    with pytest.raises(InputError, match="not under the dashes"):
        io.read_table(save(tmp_path / "t", top + "Vega 9602\n" * 50 + "Mira 2918.5\n"))
    table = io.read_table(save(tmp_path / "t", "name teff\n        K\n---- ----\nHD 1 5000\n"))
    assert (list(table[0]), table["teff"].unit) == (["HD 1", 5000], u.K)


def test_a_large_fits_file_is_read_in_chunks(tmp_path):
    table = Table(results(3000))
    table["wide"], table["count"] = np.ones((3000, 1100)), np.arange(3000, dtype=np.uint16)
    table.write(tmp_path / "big.fits")
    names = ["count", "source_id", "reliable", "flags"]
    chunks = list(io.iter_table(tmp_path / "big.fits", 1000, columns=names))
    for name in names:
        assert [value for chunk in chunks for value in chunk[name].tolist()] == table[name].tolist()


@pytest.mark.parametrize("suffix", ["fits", "parquet", "vot"])
def test_results_stored_by_the_first_release(suffix):
    table = io.read_table(Path(__file__).parents[1] / "stored" / f"labels_1.{suffix}")
    assert table["source_id"].tolist() == IDS[:2]
    assert table["teff"].tolist() == [pytest.approx(5700, abs=100), None]
    assert (table["fe_h"].unit, table.meta["layout"]) == (u.dex, 1)
    assert table["flags"].tolist() == ["", "no_data"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"[Content_Types].xml": "<a/>", "xl/workbook.xml": "<a/>"}), "workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "workbook"),
        ("name teff\nHD 1 5000\nHD 2 6000\n", "header has 2 columns.*quotes"),
        ("name teff\nVega 5000\nHD 2 6000\nDeneb 7000\n", "has 3 values, not 2"),
    ],
    ids=range(4),
)
def test_a_sound_file_is_not_called_damaged(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        io.read_table(save(tmp_path / "t", content))
    assert "damaged" not in str(caught.value).partition(": ")[2]


def test_what_a_file_holds_besides_its_table(tmp_path):
    for suffix in FORMATS:
        io.write_table(results(), tmp_path / f"out.{suffix}")
        assert io.extra_content(tmp_path / f"out.{suffix}") is None
    pq.write_table(pa.table({"a": [1]}, metadata={"owner": "me"}), tmp_path / "in.parquet")
    assert "owner" in io.extra_content(tmp_path / "in.parquet")
    query = (tmp_path / "out.vot").read_text().replace('name="GAIASPEC"', 'name="QUERY"')
    assert "INFO" in io.extra_content(save(tmp_path / "in.vot", query))
    fits.setval(tmp_path / "out.fits", "OBSERVER", value="me")
    assert "OBSERVER" in io.extra_content(tmp_path / "out.fits")
    fits.append(tmp_path / "out.fits", np.ones(3))
    assert io.extra_content(tmp_path / "out.fits") == "other HDUs"
    for text in (
        "# mine\na,b\n1,2\n",
        "a,b\n1,2\n# mine\n",
        "My stars\na,b\n1,2\n",
        "# a\n# a b\n1 2\n",
    ):
        assert "comments" in io.extra_content(save(tmp_path / "in.csv", text))
