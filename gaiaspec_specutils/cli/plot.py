"""``gaiaspec plot``: a one-page summary for each star."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..exceptions import GaiaSpecError, InputError
from .figure_files import write_pages
from .options import add_fit_arguments, add_prior_argument, add_spectra_arguments, fit_options

if TYPE_CHECKING:
    from ..batch.inputs import Failure, Input
    from ..constraints.photometry import Photometry
    from ..io import SpectrumBatch
    from ..plotting.star import FittedStar

    #: Some of an input's spectra, and which product they are.
    _Part = tuple[Input, str, SpectrumBatch]
    _Fitter = Callable[[SpectrumBatch], Sequence[FittedStar]]

_CHUNK_STARS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_spectra_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        help="a .pdf, with a page for each star; or a .png or a folder, for a file each",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    parser.add_argument(
        "--product",
        choices=("rvs", "xp"),
        help="the spectra to draw (default: those that each file holds, and RVS for ids)",
    )
    parser.add_argument(
        "--photometry",
        type=Path,
        metavar="TABLE",
        help="Gaia rows, matched by id, whose parallax and colour constrain the labels. A column "
        "of names titles the pages",
    )
    parser.add_argument("--name", help="the title of the page, if there is one star")
    add_fit_arguments(parser)
    add_prior_argument(parser)
    parser.epilog = "With --product xp, --model is an XP model. At most 1,000 stars are drawn."
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> int:
    """Draw every star that can be read, and name the inputs that cannot."""
    if not options.inputs and options.ids is None:
        options.usage_error("give at least one INPUT, or --ids")
    from ..batch.inputs import Stars, find_spectra
    from ..plotting.pages import Destination, check_page_count

    destination = Destination.at(options.output, options.overwrite)
    photometry, names = _catalogues(options)
    fitters = _fitters(options, photometry)
    found, failures = find_spectra(options.inputs, options.ids)
    check_page_count(sum(len(item.ids) if isinstance(item, Stars) else 1 for item in found))

    parts = _read(found, options.product, failures)
    if options.name and (count := sum(len(batch) for *_, batch in parts)) > 1:
        raise InputError(f"--name is for one star, but there are {count:,}")
    pages = [
        replace(star, name=options.name or names.get(star.source_id) or star.name)
        for star in _pages(parts, fitters, failures)
    ]
    for failure in failures:
        print(f"gaiaspec: error: {failure}", file=sys.stderr)
    if pages:
        write_pages(destination, pages, several=len(pages) + len(failures) > 1)
    return 1 if failures or not pages else 0


def _catalogues(options: argparse.Namespace) -> "tuple[Photometry | None, dict[int | None, str]]":
    """The photometry, and the stars' names in that table and in the one of ``--ids``."""
    from ..constraints.photometry import Photometry
    from ..io import is_id_list, read_table
    from ..plotting.star import names_by_id

    names = {}
    if options.ids is not None and not is_id_list(options.ids):
        names = names_by_id(read_table(options.ids))
    if options.photometry is None:
        return None, names
    rows = read_table(options.photometry)
    return Photometry.of(rows), names_by_id(rows) | names


def _fitters(options: argparse.Namespace, photometry: "Photometry | None") -> "dict[str, _Fitter]":
    """How each product is fitted. The options are checked here, before anything is read."""
    from ..plotting.star import fit_stars
    from ..plotting.xp import fit_xp_stars
    from ..rvs.fitter import RVSFitter
    from ..xp import XPModel

    fit_xp = partial(fit_xp_stars, photometry=photometry)
    if options.product == "xp":
        if options.resolving_power is not None or options.medium != "vacuum":
            raise InputError("--resolving-power and --medium are for RVS, not for --product xp")
        return {"xp": partial(fit_xp, model=XPModel.read(options.model))}
    settings = fit_options(options) | {"isochrone_prior": options.isochrone_prior}
    settings["model"] = RVSFitter(**settings).model
    return {"rvs": partial(fit_stars, photometry=photometry, **settings), "xp": fit_xp}


def _read(found: "list[Input]", wanted: str | None, failures: "list[Failure]") -> "list[_Part]":
    """Everything is read before anything is fitted, so that too many stars are refused early."""
    from ..plotting.pages import MAX_PAGES, check_page_count

    parts, count = [], 0
    for item in found:
        try:
            for product, batch in _batches(item, wanted):
                parts.append((item, product, batch))
                if (count := count + len(batch)) > MAX_PAGES:
                    break
        except GaiaSpecError as error:
            failures.append(item.failure(error))
        check_page_count(count)
    return parts


def _batches(item: "Input", wanted: str | None) -> "Iterator[tuple[str, SpectrumBatch]]":
    """The product that is wanted; or else RVS spectra or, in a file without any, XP spectra."""
    from ..batch.inputs import File
    from ..io import NotSpectrumError

    try:
        product = wanted or "rvs"
        yield from ((product, batch) for batch in item.spectra(_CHUNK_STARS, product))
    except NotSpectrumError as not_rvs:
        if wanted or not isinstance(item, File):
            raise
        try:
            yield from (("xp", batch) for batch in item.spectra(_CHUNK_STARS, "xp"))
        except NotSpectrumError:
            raise not_rvs from None


def _pages(
    parts: "list[_Part]", fitters: "dict[str, _Fitter]", failures: "list[Failure]"
) -> "list[FittedStar]":
    """The fitted stars. One that has a file to itself, or has no id, is named for its file."""
    from ..batch.inputs import File

    pages, counts = [], Counter[int]()
    for item, _, batch in parts:
        counts[id(item)] += len(batch)
    for item, product, batch in parts:
        stem = Path(item.name.removesuffix(".gz")).stem if isinstance(item, File) else None
        try:
            for star in fitters[product](batch):
                own = counts[id(item)] == 1 or star.source_id is None
                pages.append(replace(star, name=stem) if own else star)
        except InputError as error:
            if (failure := item.failure(error)) not in failures:
                failures.append(failure)
    return pages
