"""Double-lined pairs of dwarfs, which fit well as one broad-lined giant or fast rotator."""

import numpy as np

from ...cannon.fit.coverage import BROADENING_LABELS
from ...catalog.flags import MASKING, any_of
from ...catalog.results import Findings
from ..binaries.binarity import WARM_GIANT, shows_split_lines
from ..chunk import ChunkFit
from ..diagnostics.combined import Examination

#: Split lines pass for at least this broadening, in km/s. Few evolved stars have so much.
EVOLVED_BROADENING, EVOLVED_LOGG = 22.0, 3.9
#: Few stars warmer than the red giants have a lower gravity than this.
GAP_LOGG = 3.2
#: Pairs of dwarfs pass for giants only below this, in K.
HOTTEST_FALSE_GIANT = 6500.0
#: Dwarfs have this much only if they are hotter than this, in K, or very young.
DWARF_BROADENING, ROTATOR_TEFF = 45.0, 6000.0


def double_lined(chunk: ChunkFit) -> Findings:
    """The flag ``binary_candidate``, tested only where the single star is an unlikely one."""
    scaling, found = chunk.grid.model.scaling, chunk.found
    flagged = np.zeros(len(found), bool)
    labels = dict(zip(scaling.names, scaling.labels(found.coordinates).T, strict=True))
    speed = next((labels[name] for name in BROADENING_LABELS if name in labels), None)
    if speed is None or not {"teff", "logg"} <= labels.keys():
        return Findings()
    misfit = found.chi2 > found.chi2_ceiling
    # A fit that follows one star's lines alone finds a narrow-lined giant, but a warm one.
    warm = (labels["teff"] > WARM_GIANT) & (labels["logg"] < GAP_LOGG)
    suspect = ((speed > EVOLVED_BROADENING) | misfit | warm) & (labels["logg"] < EVOLVED_LOGG)
    suspect &= labels["teff"] < HOTTEST_FALSE_GIANT
    suspect |= (speed > DWARF_BROADENING) & ((labels["teff"] < ROTATOR_TEFF) | misfit)
    rows = np.flatnonzero(suspect & ~any_of(chunk.summary.flags, MASKING))
    if len(rows):
        rows = rows[shows_split_lines(chunk, rows) | misfit[rows] | warm[rows]]
    if len(rows):
        flagged[rows] = Examination(_some(chunk, rows)).binary_score > 1
    return Findings(flags={"binary_candidate": flagged})


def _some(chunk: ChunkFit, rows: np.ndarray) -> ChunkFit:
    summary = Findings(
        {name: values[rows] for name, values in chunk.summary.values.items()},
        flags={name: raised[rows] for name, raised in chunk.summary.flags.items()},
    )
    fit = chunk.scale[rows], chunk.seen[rows], chunk.found[rows], chunk.labels[rows]
    return ChunkFit(chunk.grid, chunk.batch[rows], *fit, summary)
