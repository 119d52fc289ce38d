"""``gaiaspec plot``: a one-page summary for each star."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..exceptions import GaiaSpecError, InputError
from .options import add_fit_arguments, add_spectra_arguments, fit_options
from .progress import progress_bar

if TYPE_CHECKING:
    from ..batch.inputs import Failure, Input
    from ..io import SpectrumBatch
    from ..plotting.pages import Page

    #: Some of an input's spectra, and which product they are.
    _Part = tuple[Input, str, SpectrumBatch]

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
    add_fit_arguments(parser)
    parser.epilog = "A file of XP spectra gets plots of those. At most 1,000 stars are drawn."
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> int:
    """Draw every star that can be read, and name the inputs that cannot."""
    if not options.inputs and options.ids is None:
        options.usage_error("give at least one INPUT, or --ids")
    from ..batch.inputs import Stars, find_spectra
    from ..plotting.pages import Destination, check_page_count
    from ..rvs.fitter import RVSFitter

    destination = Destination.at(options.output, options.overwrite)
    settings = fit_options(options)
    settings["model"] = RVSFitter(**settings).model
    found, failures = find_spectra(options.inputs, options.ids)
    check_page_count(sum(len(item.ids) if isinstance(item, Stars) else 1 for item in found))

    pages = _pages(_read(found, failures), settings, failures)
    for failure in failures:
        print(f"gaiaspec: error: {failure}", file=sys.stderr)
    if pages:
        with progress_bar("stars") as progress:
            paths = destination.write(pages, len(pages) + len(failures) > 1, progress)
        where = paths[0] if len(paths) == 1 else f"{paths[0]} ... {paths[-1]}"
        print(f"{len(pages):,} page{'s' * (len(pages) > 1)} written to {where}", file=sys.stderr)
    return 1 if failures or not pages else 0


def _read(found: "list[Input]", failures: "list[Failure]") -> "list[_Part]":
    """Everything is read before anything is fitted, so that too many stars are refused early."""
    from ..plotting.pages import MAX_PAGES, check_page_count

    parts, count = [], 0
    for item in found:
        try:
            for product, batch in _batches(item):
                parts.append((item, product, batch))
                if (count := count + len(batch)) > MAX_PAGES:
                    break
        except GaiaSpecError as error:
            failures.append(item.failure(error))
        check_page_count(count)
    return parts


def _batches(item: "Input") -> "Iterator[tuple[str, SpectrumBatch]]":
    """An input's RVS spectra or, if it has none, its XP spectra."""
    from ..batch.inputs import File
    from ..io import NotSpectrumError, iter_spectra

    try:
        yield from (("rvs", batch) for batch in item.spectra(_CHUNK_STARS))
    except NotSpectrumError as not_rvs:
        if not isinstance(item, File):
            raise
        try:
            yield from (("xp", batch) for batch in iter_spectra(item.path, _CHUNK_STARS, "xp"))
        except NotSpectrumError:
            raise not_rvs from None


def _pages(
    parts: "list[_Part]", settings: dict[str, Any], failures: "list[Failure]"
) -> "list[Page]":
    from ..batch.inputs import File
    from ..plotting.pages import Page
    from ..plotting.star import fit_stars
    from ..plotting.xp import fit_xp_stars

    pages = []
    for item, product, batch in parts:
        origin = item.name if isinstance(item, File) else None
        try:
            stars = fit_xp_stars(batch) if product == "xp" else fit_stars(batch, **settings)
            pages += [Page(star, origin) for star in stars]
        except InputError as error:
            if (failure := item.failure(error)) not in failures:
                failures.append(failure)
    return pages
