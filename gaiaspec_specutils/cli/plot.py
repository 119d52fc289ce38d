"""``gaiaspec plot``: a one-page summary for each star."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..exceptions import GaiaSpecError, InputError
from .options import add_fit_arguments, add_spectra_arguments, fit_options
from .progress import progress_bar

if TYPE_CHECKING:
    from ..batch.inputs import Failure, Input
    from ..io import SpectrumBatch
    from ..plotting.pages import Page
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
    add_fit_arguments(parser)
    parser.epilog = "With --product xp, --model is an XP model. At most 1,000 stars are drawn."
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> int:
    """Draw every star that can be read, and name the inputs that cannot."""
    if not options.inputs and options.ids is None:
        options.usage_error("give at least one INPUT, or --ids")
    from ..batch.inputs import Stars, find_spectra
    from ..plotting.pages import Destination, check_page_count

    destination = Destination.at(options.output, options.overwrite)
    fitters = _fitters(options)
    found, failures = find_spectra(options.inputs, options.ids)
    check_page_count(sum(len(item.ids) if isinstance(item, Stars) else 1 for item in found))

    pages = _pages(_read(found, options.product, failures), fitters, failures)
    for failure in failures:
        print(f"gaiaspec: error: {failure}", file=sys.stderr)
    if pages:
        with progress_bar("stars") as progress:
            paths = destination.write(pages, len(pages) + len(failures) > 1, progress)
        where = paths[0] if len(paths) == 1 else f"{paths[0]} ... {paths[-1]}"
        print(f"{len(pages):,} page{'s' * (len(pages) > 1)} written to {where}", file=sys.stderr)
    return 1 if failures or not pages else 0


def _fitters(options: argparse.Namespace) -> "dict[str, _Fitter]":
    """How each product is fitted. The options are checked here, before anything is read."""
    from ..plotting.star import fit_stars
    from ..plotting.xp import fit_xp_stars
    from ..rvs.fitter import RVSFitter
    from ..xp import XPModel

    if options.product == "xp":
        if options.resolving_power is not None or options.medium != "vacuum":
            raise InputError("--resolving-power and --medium are for RVS, not for --product xp")
        return {"xp": partial(fit_xp_stars, model=XPModel.read(options.model))}
    settings = fit_options(options)
    settings["model"] = RVSFitter(**settings).model
    return {"rvs": partial(fit_stars, **settings), "xp": fit_xp_stars}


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
) -> "list[Page]":
    from ..batch.inputs import File
    from ..plotting.pages import Page

    pages = []
    for item, product, batch in parts:
        origin = item.name if isinstance(item, File) else None
        try:
            pages += [Page(star, origin) for star in fitters[product](batch)]
        except InputError as error:
            if (failure := item.failure(error)) not in failures:
                failures.append(failure)
    return pages
