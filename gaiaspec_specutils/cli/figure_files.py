"""The ``--plot`` option of ``gaiaspec validate``."""

import argparse
from pathlib import Path
from typing import Any

from ..exceptions import InputError


def add_plot_argument(parser: argparse.ArgumentParser) -> None:
    """Declare ``--plot``."""
    parser.add_argument("--plot", type=Path, metavar="FIGURE", help="PNG, PDF or SVG to write")


def check_figure(path: Path, overwrite: bool) -> None:
    """Refuse a figure that could not be written, before the work starts."""
    from ..io import check_output

    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--plot must end in .png, .pdf or .svg, not {path.name}")
    check_output(path, overwrite)


def write_figure(figure: Any, path: Path) -> None:
    """Write a matplotlib figure, whole or not at all."""
    from ..io import atomic_path

    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=130)
