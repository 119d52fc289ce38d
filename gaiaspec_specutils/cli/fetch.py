"""``gaiaspec fetch``: download spectra or catalogue rows."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..exceptions import InputError

if TYPE_CHECKING:
    from astropy.table import Table

    from ..io import SpectrumBatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stars",
        nargs="+",
        metavar="STAR",
        help="a source id, a 'Gaia DR3 ...' designation, an object name, or a file of stars",
    )
    parser.add_argument(
        "--product",
        choices=("rvs", "xp", "xp-continuous", "sources"),
        default="rvs",
        help="spectra, or rows of gaia_source (default: rvs)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the extension picks the format, and .parquet is the compact one; "
        "without this, fill the cache and print a table",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    parser.add_argument("--release", default="DR3", help="the release of the ids (default: DR3)")
    parser.add_argument(
        "--service",
        choices=("esa", "ari", "aip", "vizier"),
        help="where to ask: any of these for catalogue rows, esa or vizier for RVS (default: esa)",
    )
    parser.add_argument(
        "--columns",
        type=lambda text: [name.strip() for name in text.split(",")],
        default=[],
        metavar="A,B",
        help="more gaia_source columns, for --product sources",
    )
    parser.add_argument(
        "--gspspec", action="store_true", help="add GSP-Spec's labels, for --product sources"
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    parser.add_argument("--login", action="store_true", help="ask for an archive user and password")
    parser.add_argument(
        "--credentials-file",
        type=Path,
        metavar="FILE",
        help="sign in with the user on this file's first line and the password on its second",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from .. import archive, io
    from ..batch.destination import refuse_input_as_output

    if options.product != "sources" and (options.columns or options.gspspec):
        raise InputError("--columns and --gspspec need --product sources")
    services = {"sources": (options.service,), "rvs": ("esa", "vizier")}
    if options.service not in (None, *services.get(options.product, ("esa",))):
        raise InputError(f"--service {options.service} does not serve --product {options.product}")
    if options.output:
        refuse_input_as_output(options.output, [*options.stars, options.credentials_file])
        io.output_format(options.output)
        io.check_output(options.output, options.overwrite)
    if options.login or options.credentials_file:
        archive.login(credentials_file=options.credentials_file)

    stars, common = options.stars, {"release": options.release, "cache": not options.no_cache}
    result: Any
    if options.product == "sources":
        service = options.service or archive.conf.catalogue_service
        with archive.conf.set_temp("catalogue_service", service):
            result = archive.fetch_sources(
                stars, columns=options.columns, gspspec=options.gspspec, **common
            )
    elif options.product == "rvs":
        result = archive.iter_rvs(stars, service=options.service or "esa", **common)
    else:
        result = archive.iter_xp(stars, continuous=options.product == "xp-continuous", **common)

    is_table = options.product == "sources"
    if options.output:
        write = io.write_table if is_table else io.write_spectra
        write(result, options.output, overwrite=options.overwrite)
    else:
        (result if is_table else _summary(result)).pprint_all()
    return 0


def _summary(batches: "Iterable[SpectrumBatch]") -> "Table":
    import numpy as np
    from astropy.table import Table

    counts = [(batch.source_id, np.isfinite(batch.flux).sum(axis=1)) for batch in batches]
    ids, pixels = zip(*counts, strict=True)
    return Table({"source_id": np.ma.concatenate(ids), "good_pixels": np.concatenate(pixels)})
