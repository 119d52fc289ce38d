"""SIMBAD's names and VizieR's copy of the RVS spectra, through astroquery."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from ..io import SpectrumBatch, parse_spectra
from .batching import progress_bar
from .cache import RowCache, hashed_key
from .config import Release, conf
from .rows import lookup_rows, require_columns
from .transport import Session, service_url, with_retries

VIZIER_BATCH_SIZE = 10  # VizieR sends a row for each pixel.
_SIMBAD_BATCH_SIZE = 1000


def resolve_names(names: Sequence[str], release: Release, cache: bool) -> np.ma.MaskedArray:
    """The source id of each object, masked where SIMBAD has none or more than one."""
    keys = [hashed_key(name) for name in names]
    by_key = dict(zip(keys, names, strict=True))
    with progress_bar(len(names), "SIMBAD", None) as bar:
        rows = lookup_rows(
            np.ma.array(keys, np.int64),
            ["key", "source_id"],
            lambda batch: _simbad_ids(batch, [by_key[key] for key in batch], release),
            _SIMBAD_BATCH_SIZE,
            RowCache(release, "names", cache),
            bar,
        )
    return rows["source_id"].data.astype(np.int64)


def _simbad_ids(keys: list[int], names: list[str], release: Release) -> Table:
    prefix = f"Gaia {release.name} "
    adql = (
        "SELECT t.target, gaia.id FROM TAP_UPLOAD.targets AS t "
        "JOIN ident AS typed ON t.name = typed.id "
        f"JOIN ident AS gaia ON typed.oidref = gaia.oidref WHERE gaia.id LIKE '{prefix}%'"
    )
    targets = Table({"target": np.arange(len(names)), "name": names})

    def exchange() -> Table:
        reply = require_columns(_query_simbad(adql, targets), ["target", "id"])
        pairs = {(keys[row], int(name.removeprefix(prefix))) for row, name in reply.iterrows()}
        key, source_id = np.array(list(pairs), np.int64).reshape(-1, 2).T
        _, first, count = np.unique(key, return_index=True, return_counts=True)
        return Table({"key": key, "source_id": source_id})[first[count == 1]]

    return with_retries("SIMBAD", exchange)


def _query_simbad(adql: str, targets: Table) -> Table:
    from astroquery.simbad import SimbadClass
    from pyvo.dal import DALFormatError, TAPService

    with Session("SIMBAD") as session:

        class ConfiguredSimbad(SimbadClass):
            """astroquery's client knows only fixed hosts, and waits for them without limit."""

            tap = TAPService(service_url(conf.simbad_server, "simbad/sim-tap"), session=session)
            hardlimit = 10 * _SIMBAD_BATCH_SIZE

        try:
            return ConfiguredSimbad().query_tap(
                adql, maxrec=ConfiguredSimbad.hardlimit, targets=targets
            )
        except DALFormatError as error:  # pyvo wraps everything in this, our own errors too.
            raise error.cause from None


def vizier_spectra(ids: Sequence[int]) -> list[SpectrumBatch]:
    """The spectra that ``I/355/rvsmean`` holds for these DR3 ids."""
    from astroquery.vizier import VizierClass

    client = VizierClass(columns=["Source", "lambda", "Flux", "e_Flux"], row_limit=-1)
    script = client.query_constraints_async(
        catalog="I/355/rvsmean", Source=",".join(map(str, ids)), get_query_payload=True
    )
    # astroquery would post this itself, but only over https and with no bound on the time.
    with Session("VizieR") as session:
        url = service_url(conf.vizier_server, "viz-bin/votable")
        body = session.post(url, data=script, stream=True).raw.read()
    if body.rstrip().endswith(b"</VOTABLE>") and b"<TR>" not in body and b"<STREAM" not in body:
        return []
    return parse_spectra(body, "the reply", "rvs")
