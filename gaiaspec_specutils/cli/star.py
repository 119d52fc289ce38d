"""``gaiaspec star``: one row a star, from its catalogue row and its RVS and XP spectra."""

import argparse
import sys
from pathlib import Path

from .display import cells, print_columns
from .figure_files import write_pages
from .options import add_prior_argument

_SHOWN = (
    *("name", "teff", "logg", "fe_h", "alpha_fe", "radius", "mass", "distance"),
    *("labels_basis", "reliable", "flags"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help='a name, a Gaia DR3 id, a position such as "293.679 +46.853", or a table of them',
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the table to write, as .ecsv, .fits, .parquet, .vot or .csv, or for a paper as "
        ".tex or .mrt; without this, print",
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        help="also draw a page for each star: in a .pdf, or as a .png or a folder, for a file each",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    local = parser.add_argument_group("local files, in place of the archive")
    local.add_argument(
        "--photometry",
        type=Path,
        metavar="TABLE",
        help="Gaia rows. No spectrum is then downloaded; without a TARGET, every row is one",
    )
    for product in ("rvs", "xp"):
        local.add_argument(
            f"--{product}",
            action="extend",
            nargs="+",
            metavar="FILE",
            help=f"files or folders of {product.upper()} spectra",
        )
    parser.add_argument("--model", type=Path, metavar="FILE", help="another model for RVS")
    parser.add_argument("--xp-model", type=Path, metavar="FILE", help="another model for XP")
    add_prior_argument(parser)
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> int:
    """Characterise the targets, and write or print the result."""
    if not options.targets and options.photometry is None:
        options.usage_error("give at least one TARGET, or --photometry")
    from astropy.table import Table

    from ..batch.destination import refuse_input_as_output
    from ..io import check_output, output_format, write_table
    from ..rvs.model import as_model
    from ..targets.characterize import combined_table
    from ..targets.gather import gather
    from ..targets.labels import Spectra
    from ..xp.model import as_model as as_xp_model

    if options.output is not None:
        inputs = [*options.targets, options.photometry, *(options.rvs or ()), *(options.xp or ())]
        refuse_input_as_output(options.output, inputs)
        output_format(options.output)
        check_output(options.output, options.overwrite)
    pages = None
    if options.plot is not None:
        from ..plotting.pages import Destination, check_page_count
        from ..plotting.target import with_spectra

        pages = Destination.at(options.plot, options.overwrite)
    models = as_model(options.model), as_xp_model(options.xp_model)
    targets = gather(
        options.targets or None, options.photometry, options.rvs, options.xp, True, None
    )
    if pages is not None:
        check_page_count(len(targets.ids))
    spectra = Spectra(targets, *models, options.isochrone_prior)
    table = combined_table(spectra)
    if options.output is None:
        print_columns({name: cells(Table(table), name) for name in _SHOWN})
    else:
        write_table(table, options.output, overwrite=options.overwrite)
    where = "" if options.output is None else f", written to {options.output}"
    count = f"{len(table):,} star{'s' * (len(table) > 1)}"
    print(f"{count}, {table['reliable'].sum():,} reliable{where}", file=sys.stderr)
    if pages is not None:
        write_pages(pages, with_spectra(table, spectra), several=len(table) > 1)
    return 0
