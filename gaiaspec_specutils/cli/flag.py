"""``gaiaspec flag``: add the temperature flag to a catalogue."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("table", type=Path, help="Gaia DR3 rows, with archive or VizieR names")
    parser.add_argument("-o", "--output", type=Path, help="table to write; by default, print")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        help="a model file in place of the bundled one; give it twice for both published files",
    )
    parser.add_argument(
        "--fetch-missing", action="store_true", help="download the input columns that are missing"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Flag the table, and write or print it."""
    from .. import io
    from ..quality import add_teff_quality

    if options.output:
        io.output_format(options.output)
        io.check_output(options.output, options.overwrite)
    table = io.read_table(options.table)
    flagged = add_teff_quality(table, model=options.model, fetch_missing=options.fetch_missing)
    if options.output:
        io.write_table(flagged, options.output, overwrite=options.overwrite)
    else:
        shown = ("source_id", "source", "teff_gspphot", "teff")
        names = [name for name in table.colnames if name.lower() in shown]
        flagged[names + flagged.colnames[flagged.colnames.index("teff_quality") :]].pprint_all()
    return 0
