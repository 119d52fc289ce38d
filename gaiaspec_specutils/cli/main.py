"""Entry point of the ``gaiaspec`` command.

Each subcommand is a module with ``add_arguments(parser)``, which sets ``run`` as a default of
its parser. Modules import the heavy layers inside ``run``, so that ``--help`` stays quick.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence

from ..version import __version__

COMMANDS = {
    "star": "say what each star is, from all that Gaia has on it",
    "fit": "fit RVS or XP spectra for labels, and RVS ones for activity and binarity",
    "flag": "add the teff_gspphot quality flag to a catalogue",
    "fetch": "download spectra or catalogue rows from the archive",
    "plot": "write a one-page summary for each star",
    "train": "train a spectral model or a temperature flag",
    "validate": "score a model against reference labels",
}


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """The argument parser, with the options of the named subcommands filled in."""
    parser = argparse.ArgumentParser(
        prog="gaiaspec", description="What a Gaia star is, and whether to believe the number."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in commands:
            importlib.import_module(f".{name}", __package__).add_arguments(subparser)
    return parser


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code: 0 done, 1 failed in whole or part, 2 usage."""
    try:
        return _run(list(sys.argv[1:] if args is None else args))
    except KeyboardInterrupt:
        print("gaiaspec: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after "| head"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run(words: list[str]) -> int:
    options = build_parser(words[:1]).parse_args(words)
    from ..exceptions import GaiaSpecError

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"gaiaspec: warning: {message}", file=sys.stderr
        )
        try:
            return options.run(options)
        except BrokenPipeError:
            raise
        except (GaiaSpecError, OSError, MemoryError) as error:
            print(f"gaiaspec: error: {str(error) or 'out of memory'}", file=sys.stderr)
            return 1
