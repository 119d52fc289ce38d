"""Figures as files: the ``--plot`` of ``gaiaspec validate``, and pages of stars."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..exceptions import InputError
from .progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..plotting.pages import Destination
    from ..plotting.star import Result


def add_plot_argument(parser: argparse.ArgumentParser) -> None:
    """Declare ``--plot``."""
    parser.add_argument("--plot", type=Path, metavar="FIGURE", help="PNG, PDF or SVG to write")


def check_figure(path: Path, overwrite: bool) -> None:
    """Refuse a figure that could not be written, before the work starts."""
    from ..io import check_output

    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--plot must end in .png, .pdf or .svg, not {path.name}")
    check_output(path, overwrite)


def write_figure(figure: "Figure", path: Path) -> None:
    """Write a matplotlib figure, whole or not at all."""
    from ..io import atomic_path

    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=130)


def write_pages(destination: "Destination", stars: "Sequence[Result]", several: bool) -> None:
    """Draw a page for each star, and say where they are."""
    with progress_bar("stars") as progress:
        paths = destination.write(stars, several, progress)
    where = paths[0] if len(paths) == 1 else f"{paths[0]} ... {paths[-1]}"
    print(f"{len(stars):,} page{'s' * (len(stars) > 1)} written to {where}", file=sys.stderr)
