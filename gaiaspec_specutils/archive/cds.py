"""SIMBAD's names, and VizieR's copies of Gaia's tables and of the surveys."""

import re
from collections.abc import Sequence

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn, Table

from ..catalog.join import row_index
from ..catalog.schema import VIZIER_NAMES
from ..exceptions import ArchiveError
from ..io import SpectrumBatch, from_arrow, parse_spectra, to_arrow
from .batching import lookup_rows, require_columns
from .cache import RowCache, digest, hashed_key
from .config import Release, conf, get_release
from .tap import TapService
from .transport import Session, check_complete, parse_table, refusal, service_url, with_retries

VIZIER_BATCH_SIZE = 10  # For spectra, of which VizieR sends a row for each pixel.
_SIMBAD_BATCH_SIZE = 1000
_VIZIER_ERROR = re.compile(rb'<INFO\b(?=[^>]*name="Error")[^>]*value="([^"]*)"')

#: VizieR's tables, with their names for the archive's columns.
_GAIA_TABLES = {
    "I/355/gaiadr3": {name: spellings[0] for name, spellings in VIZIER_NAMES.items() if spellings}
    | {
        "distance_gspphot": "Dist",
        "radial_velocity": "RV",
        "vbroad": "Vbroad",
        "vbroad_error": "e_Vbroad",
        "grvs_mag": "GRVSmag",
        "rvs_spec_sig_to_noise": "RVSS/N",
        "has_rvs": "RVS",
        "has_xp_sampled": "XPsamp",
        "has_xp_continuous": "XPcont",
    },
    "I/355/paramp": {
        "teff_gspspec": "Teff-S",
        "logg_gspspec": "logg-S",
        "mh_gspspec": "[M/H]-S",
        "alphafe_gspspec": "[alpha/Fe]-S",
        "flags_gspspec": "Flags",
    },
}


def resolve_names(names: Sequence[str], release: Release, cache: bool) -> np.ma.MaskedArray:
    """The source id of each object, masked where SIMBAD has none or more than one."""
    keys = [hashed_key(name) for name in names]
    by_key = dict(zip(keys, names, strict=True))

    def download(batch: list[int]) -> Table:
        return _simbad_ids(batch, [by_key[key] for key in batch], release)

    store = RowCache(conf.simbad_server, release, "names", cache)
    rows = lookup_rows(
        np.ma.array(keys, np.int64),
        ["key", "source_id"],
        download,
        _SIMBAD_BATCH_SIZE,
        store,
        "SIMBAD",
    )
    return rows["source_id"].data.astype(np.int64)


def _simbad_ids(keys: list[int], names: list[str], release: Release) -> Table:
    prefix = f"Gaia {release.name} "
    adql = (
        "SELECT t.target, gaia.id FROM TAP_UPLOAD.targets AS t "
        "JOIN ident AS typed ON t.name = typed.id "
        f"JOIN ident AS gaia ON typed.oidref = gaia.oidref WHERE gaia.id LIKE '{prefix}%'"
    )
    simbad = TapService("SIMBAD", service_url(conf.simbad_server, "simbad/sim-tap"))
    reply = simbad.query(adql, Table({"target": np.arange(len(names)), "name": names}))
    found = require_columns(reply, ["target", "id"]).iterrows()
    pairs = {(keys[row], int(name.removeprefix(prefix))) for row, name in found}
    key, source_id = np.array(list(pairs), np.int64).reshape(-1, 2).T
    _, first, count = np.unique(key, return_index=True, return_counts=True)
    return Table({"key": key, "source_id": source_id})[first[count == 1]]


def _ask_vizier(table: str, columns: Sequence[str] | None, ids: Sequence[int] = ()) -> bytes:
    """A VOTable of some columns, for some sources or all; or one whole row, if none is named."""
    from astroquery.vizier import VizierClass

    client = VizierClass(columns=list(columns or ["**"]), row_limit=-1 if columns else 1)
    constraints = {"Source": ",".join(map(str, ids))} if ids else {}
    script = client.query_constraints_async(catalog=table, get_query_payload=True, **constraints)
    # astroquery would post this itself, but only over https and with no bound on the time.
    with Session("VizieR") as session:
        url = service_url(conf.vizier_server, "viz-bin/votable")
        body = session.body(session.post(url, data=script, stream=True))
    message = b" ".join(_VIZIER_ERROR.findall(body)) if _has_no_rows(body) else b""
    if failure := refusal("VizieR", message.decode(errors="replace")):
        raise failure
    return check_complete("VizieR", body) if columns else body


def _has_no_rows(body: bytes) -> bool:
    return body.rstrip().endswith(b"</VOTABLE>") and b"<TR>" not in body and b"<STREAM" not in body


def _vizier_table(
    table: str, columns: Sequence[str] | None, ids: Sequence[int] = ()
) -> Table | None:
    def exchange() -> Table | None:
        body = _ask_vizier(table, columns, ids)
        return None if _has_no_rows(body) else parse_table(body)

    return with_retries("VizieR", exchange)


def vizier_spectra(ids: Sequence[int]) -> list[SpectrumBatch]:
    """The spectra that ``I/355/rvsmean`` holds for these DR3 ids."""
    body = _ask_vizier("I/355/rvsmean", ["Source", "lambda", "Flux", "e_Flux"], ids)
    return [] if _has_no_rows(body) else parse_spectra(body, "the reply", "rvs")


def vizier_sources(ids: Sequence[int], names: Sequence[str]) -> Table:
    """Those of the archive's columns that VizieR has for these DR3 ids, as the archive has them."""
    rows = Table()
    for table, spellings in _GAIA_TABLES.items():
        wanted = {name: spellings[name] for name in names if name in spellings}
        reply = _vizier_table(table, ["Source", *wanted.values()], ids) if wanted else None
        if reply is None:
            reply = Table({"Source": np.empty(0, np.int64), **dict.fromkeys(wanted.values(), ())})
        found = np.asarray(require_columns(reply, ["source"])["source"], np.int64)
        if not rows.colnames:
            rows["source_id"] = found
        where = row_index(found, rows["source_id"].data)
        for name, own in wanted.items():
            if own in reply.colnames:
                rows[name] = _as_in_archive(reply[own], name, where)
    return rows


def _as_in_archive(column: Column, name: str, rows: np.ndarray) -> MaskedColumn:
    """Some rows of a column, masked for row -1. VizieR has 0 and 1 for the archive's booleans."""
    values = np.ma.concatenate([np.ma.asarray(column.data), np.ma.masked_all(1, column.dtype)])
    unit = u.dex if name.startswith(("logg", "mh_", "alphafe")) else column.unit
    dtype = bool if name.startswith("has_") else None
    return MaskedColumn(values[rows], dtype=dtype, unit=unit, description=column.description)


def vizier_catalogue(table: str, columns: Sequence[str] | None = None) -> Table:
    """Some columns of a whole table, or else its first row with every column. Both are cached."""
    product = f"catalogue-{digest(' '.join([table, *(columns or ())]).encode()).hex()}"
    cache = RowCache(conf.vizier_server, get_release("DR3"), product, True)
    if (rows := cache.load_whole("table")) is None:
        if (reply := _vizier_table(table, columns)) is None:
            raise ArchiveError(f"VizieR returned no rows of {table}")
        if absent := [name for name in columns or () if name not in reply.colnames]:
            raise ArchiveError(f"VizieR's reply lacks the columns {', '.join(absent)} of {table}")
        cache.store_whole("table", rows := to_arrow(reply))
    return from_arrow(rows, copy=True)
