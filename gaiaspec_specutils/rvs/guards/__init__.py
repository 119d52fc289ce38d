"""Tests for spectra that were altered before the fit, and fit well at wrong labels.

Each test begins with a statistic that costs little, so that only a few stars are fitted again.
"""

from dataclasses import replace

import numpy as np

from ...catalog.results import Findings
from ..chunk import ChunkFit
from .calcium import core_filling, filled_lines, flux_offset
from .continuum import renormalised
from .noise import errors_too_small, smoothed
from .pairs import double_lined


def guarded(chunk: ChunkFit) -> ChunkFit:
    """The chunk, with a flag for each kind of damage that its spectra show."""
    residuals = chunk.grid.residuals(chunk.seen, chunk.found)
    filling = core_filling(chunk, residuals)
    filled = filled_lines(chunk, residuals, filling)
    offset_gain = flux_offset(chunk, residuals, filling, ~filled)
    followed, labels = renormalised(
        chunk, residuals, filling, np.where(filled, np.inf, offset_gain)
    )
    flags = {
        "filled_lines": filled,
        "renormalised": followed,
        "flux_offset": (offset_gain > 0) & ~followed,
        "smoothed": smoothed(chunk, residuals),
        "errors_too_small": errors_too_small(chunk, residuals),
    }
    return replace(chunk, labels=labels, summary=chunk.summary | Findings(flags=flags))


__all__ = ["double_lined", "guarded"]
