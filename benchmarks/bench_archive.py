"""Fetching from the test suite's loopback stand-in, beside plain astroquery loops.

The stand-in runs in this process, so its cost is in both columns. There is no network latency.
"""

import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path

import numpy as np
from astropy.table import Table
from astroquery.utils.tap import TapPlus
from harness import Case

from gaiaspec_specutils import archive
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import SpectrumBatch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from archive_standin import StandIn, serving

MANY = 5000
PEER_LIMIT = 500
IDS = [2128215909315876352 + 128 * step for step in range(MANY)]


def _stock(standin: StandIn) -> Table:
    rng = np.random.default_rng(0)
    for kind, grid in (("RVS", (846, 870, 2401)), ("XP_SAMPLED", (336, 1020, 343))):
        count = MANY if kind == "RVS" else PEER_LIMIT
        flux = 1 + 0.01 * rng.standard_normal((count, grid[2]), np.float32)
        batch = SpectrumBatch(np.linspace(*grid), flux, flux / 100, np.ma.array(IDS[:count]))
        standin.add_spectra(batch, kind)
        standin.prepare_files(kind)
    sources = Table({name: rng.uniform(0, 80, MANY) for name in archive.SOURCE_COLUMNS})
    sources["source_id"] = IDS
    standin.add_sources(sources)
    return sources


def _plain_spectra(ids: list[int], kind: str, scratch: Path) -> np.ndarray:
    client = TapPlus(
        url=archive.conf.server,
        server_context="data-server",
        tap_context="tap",
        data_context="data",
    )
    request = {"RELEASE": "Gaia DR3", "RETRIEVAL_TYPE": kind, "FORMAT": "fits"}
    request.update(DATA_STRUCTURE="DATAMODEL_STANDARD", USE_ZIP_ALWAYS="true")
    tables = []
    for start in range(0, len(ids), 50):
        request["ID"] = ",".join(map(str, ids[start : start + 50]))
        client.load_data(params_dict=request, output_file=str(scratch / "reply.zip"))
        with zipfile.ZipFile(scratch / "reply.zip") as reply:
            tables += [Table.read(BytesIO(reply.read(n)), format="fits") for n in reply.namelist()]
    return np.array([table["flux"] for table in tables])


def _plain_sources(ids: list[int]) -> Table:
    client = TapPlus(url=archive.conf.server, server_context="tap-server", tap_context="tap")
    return client.launch_job(
        f"SELECT TOP {len(ids)} {', '.join(archive.SOURCE_COLUMNS)} FROM gaiadr3.gaia_source "
        f"WHERE source_id IN ({','.join(map(str, ids))})"
    ).get_results()


def _cold(fetch: Callable[..., object], *arguments: object) -> object:
    """A first download, which also fills the cache."""
    archive.clear_cache()
    return fetch(*arguments)


def _command(ids: list[int], scratch: Path) -> int:
    with redirect_stdout(StringIO()):
        return main(["fetch", *map(str, ids), "-o", str(scratch / "out.parquet"), "--overwrite"])


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    with serving(scratch / "cache") as standin:
        sources = _stock(standin)
        for count in (1, 100, MANY):
            ids, few = IDS[:count], IDS[: min(count, PEER_LIMIT)]
            loop = "load_data + Table.read", partial(_plain_spectra, few, "RVS", scratch), len(few)
            yield Case("fetch_rvs", count, partial(_cold, archive.fetch_rvs, ids), *loop)
            yield Case("fetch_rvs, cached", count, partial(archive.fetch_rvs, ids), *loop)
            yield Case("iter_rvs, cached", count, lambda i=ids: list(archive.iter_rvs(i)), *loop)
            yield Case("gaiaspec fetch, cached", count, partial(_command, ids, scratch), *loop)
            loop = loop[0], partial(_plain_spectra, few, "XP_SAMPLED", scratch), len(few)
            yield Case("fetch_xp", len(few), partial(_cold, archive.fetch_xp, few), *loop)
            ids = ids[:2000]
            query = "launch_job", partial(_plain_sources, ids), len(ids)
            cold = partial(_cold, archive.fetch_sources, ids)
            yield Case("fetch_sources", len(ids), cold, *query)
            warm = partial(archive.fetch_sources, ids)
            yield Case("fetch_sources, cached", len(ids), warm, *query)
            stars = sources[: len(ids)]
            match = partial(_cold, archive.match_positions, stars["ra"], stars["dec"])
            yield Case("match_positions", len(ids), match, "launch_job, by known id", *query[1:])
