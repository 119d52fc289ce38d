"""``gaiaspec validate xp``: score an XP model on a catalogue's stars in sky cells new to it."""

import argparse
from pathlib import Path

from .train_xp import add_star_arguments, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_star_arguments(parser)
    parser.add_argument("--model", type=Path, help="a model file in place of the bundled one")
    parser.add_argument("-o", "--output", type=Path, help="table of scores; by default, print")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Score the model, and write or print the table."""
    from ... import io
    from ...xp import XPModel

    if options.output:
        io.output_format(options.output)
        io.check_output(options.output, options.overwrite)
    scores = XPModel.read(options.model).validate(*load(options))
    if options.output:
        io.write_table(scores, options.output, overwrite=options.overwrite)
    else:
        scores.pprint_all()
    return 0
