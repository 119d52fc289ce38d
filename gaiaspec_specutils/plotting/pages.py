"""Summaries of many stars, as one PDF or as a PNG each."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from ..exceptions import InputError
from ..io import atomic_path, check_output
from ..io.paths import PathLike
from .star import FittedStar, Result, StarFit, fit_stars, star_count
from .summary import plot_summary
from .target import TargetFit, plot_target
from .xp import plot_xp_summary

#: The most stars that are drawn at once.
MAX_PAGES = 1000
_DPI = 120
_QUICK_PNG = {"compress_level": 1}


def _draw(star: Result, figure: Figure) -> Figure:
    if isinstance(star, TargetFit):
        return plot_target(star, figure=figure)
    if isinstance(star, StarFit):
        return plot_summary(star, figure=figure)
    return plot_xp_summary(cast(FittedStar, star), figure=figure)


def _stem(star: Result) -> str:
    """The id or else the name, in characters that any file system takes."""
    name = re.sub(r"[^\w+-]+", "_", star.name or "")[:50].strip("_-") or "star"
    name = name if star.source_id is None else str(star.source_id)
    return name if isinstance(star, StarFit | TargetFit) else f"{name}_xp"


@dataclass(frozen=True)
class Destination:
    """Where pages go. ``kind`` is "pdf", "png" or "folder"."""

    path: Path
    kind: str
    overwrite: bool

    @classmethod
    def at(cls, output: PathLike, overwrite: bool = False) -> "Destination":
        """What a path asks for, checked as far as it can be before the stars are known."""
        path = Path(output).expanduser()
        folder = path.is_dir() or not path.suffix or os.fspath(output).endswith(("/", os.sep))
        kind = "folder" if folder else path.suffix.lower()[1:]
        if kind not in ("pdf", "png") and not folder:
            raise InputError(f"{path}: the output must be a .pdf, a .png or a folder (end it in /)")
        if folder and path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, so it cannot be the folder of the output")
        if not path.is_dir():
            check_output(path, overwrite or kind == "png")
        return cls(path, kind, overwrite)

    def write(
        self,
        pages: Sequence[Result],
        several: bool,
        progress: Callable[[int, int | None], None] | None = None,
    ) -> list[Path]:
        """Draw the pages, and return the files. If ``several``, a PNG's name says which star."""

        def figures() -> Iterator[Figure]:
            # One canvas for all pages keeps the sizes of the text that it has measured.
            sheet = FigureCanvasAgg(Figure(dpi=_DPI)).figure
            for done, page in enumerate(pages):
                if progress:
                    progress(done, len(pages))
                yield _draw(page, sheet)

        if self.kind == "pdf":
            with atomic_path(self.path) as temporary, PdfPages(temporary) as pdf:
                for figure in figures():
                    pdf.savefig(figure)
            return [self.path]
        paths = self._images(pages) if several or self.kind == "folder" else [self.path]
        paths[0].parent.mkdir(exist_ok=True)
        for path in paths:
            check_output(path, self.overwrite)
        for path, figure in zip(paths, figures(), strict=True):
            with atomic_path(path) as temporary:
                figure.savefig(temporary, format="png", dpi=_DPI, pil_kwargs=_QUICK_PNG)
        return paths

    def _images(self, pages: Sequence[Result]) -> list[Path]:
        """A file for each page. The names differ even where letter case is ignored."""
        paths: dict[str, Path] = {}
        for page in pages:
            stem, copy = _stem(page), 1
            while stem.casefold() in paths:
                copy += 1
                stem = f"{_stem(page)}_{copy}"
            paths[stem.casefold()] = (
                self.path / f"{stem}.png"
                if self.kind == "folder"
                else self.path.with_stem(f"{self.path.stem}_{stem}")
            )
        return list(paths.values())


def check_page_count(count: int) -> None:
    """Refuse more stars than `MAX_PAGES`."""
    if count > MAX_PAGES:
        raise InputError(
            f"there are more stars than the limit of {MAX_PAGES:,} pages. Fit them first, and plot "
            "those of interest"
        )


def write_summaries(
    spectrum: Any, output: PathLike, *, overwrite: bool = False, **options: Any
) -> list[Path]:
    """Write the page of `plot_summary` for each of up to 1,000 stars, as ``gaiaspec plot`` does.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum` or list of them
    output : path-like
        A ``.pdf`` gets a page for each star. A folder gets ``<source id>.png``. ``name.png`` is
        written as it is for one star, and as ``name_<source id>.png`` for several.
    overwrite : bool
    **options
        As in `fit_stars`.

    Returns
    -------
    list of `~pathlib.Path`
        The files written.
    """
    destination = Destination.at(output, overwrite)
    check_page_count(star_count(spectrum))
    pages = fit_stars(spectrum, **options)
    return destination.write(pages, several=len(pages) > 1)
