"""The model on the libraries' stars, each fitted by a version that was built without it."""

from collections.abc import Iterator

import numpy as np
from astropy.table import QTable

from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.catalog.columns import plain_values
from gaiaspec_specutils.catalog.results import has_any

from ..libraries import FOLDS, Library, left_out_results
from ..synthetic.emulator import SCALING
from .real import TITLES, Rows, columns, shown

FGK = (4000.0, 7000.0)


def groups(library: Library) -> dict[str, np.ndarray]:
    """The kinds of FGK star that are scored, by their references."""
    fgk, (_, logg, fe_h) = library.within(*FGK), library.labels.T
    return {
        "Dwarfs": fgk & (logg >= 3.5) & (fe_h >= -1),
        "Giants": fgk & (logg < 3.5) & (fe_h >= -1),
        "Below [Fe/H] -1": fgk & (fe_h < -1),
        "Precise references": fgk & library.precise,
    }


def _median_miss(miss: np.ndarray) -> list[str]:
    return shown(np.median(np.nan_to_num(np.abs(miss), nan=np.inf), axis=0))


def score_rows(libraries: list[Library], results: list[QTable]) -> Rows:
    """Misses, offsets and the share within one error. A masked star counts as a miss."""
    yield ["Stars", "Number", *TITLES, "Median offsets", "Within one error, %"]
    for library, table in zip(libraries, results, strict=True):
        miss = columns(table) - library.labels
        own = library.reference_error[:, :3] * SCALING.scale[:3]
        own[:, 0] *= library.labels[:, 0]
        within = np.abs(miss) < np.hypot(columns(table, "_error"), own)
        for kind, rows in (groups(library) | {"All": library.within(*FGK)}).items():
            offsets = ", ".join(shown(np.nanmedian(miss[rows], axis=0), "+z"))
            shares = ", ".join(f"{100 * share:.0f}" for share in within[rows].mean(axis=0))
            title = f"{library.title}: {kind[0].lower()}{kind[1:]}"
            yield [title, str(rows.sum()), *_median_miss(miss[rows]), offsets, shares]


def step_rows(library: Library, synthetic: SpectralModel, folds: list[SpectralModel]) -> Rows:
    """What the prior and the libraries each gain."""
    yield ["Model", *groups(library)]
    for title, models in {"Synthetic": [synthetic] * FOLDS, "Corrected": folds}.items():
        for prior in (False, True):
            miss = (
                columns(left_out_results(models, library, isochrone_prior=prior)) - library.labels
            )
            cells = [", ".join(_median_miss(miss[rows])) for rows in groups(library).values()]
            yield [title + prior * ", with the prior", *cells]


def mask_rows(libraries: list[Library], folds: list[SpectralModel]) -> Rows:
    """How many FGK stars lose their labels, also if the resolving power is wrongly declared."""
    factors = {"As declared": 1.0, "Declared 20% low": 0.8, "Declared 20% high": 1.2}
    yield ["Masked (not reliable)", "Number", *factors]
    for library in (each[each.within(*FGK)] for each in libraries):
        tables = [left_out_results(folds, library, factor) for factor in factors.values()]
        poor = library.labels[:, 2] < -1
        for kind, rows in {"all FGK": np.ones_like(poor), "below [Fe/H] -1": poor}.items():
            cells = [
                f"{t['teff'].mask[rows].sum()} ({np.sum(~t['reliable'][rows])})" for t in tables
            ]
            yield [f"{library.title}: {kind}", str(rows.sum()), *cells]


def outsider_rows(libraries: list[Library], results: list[QTable]) -> Rows:
    """What becomes of stars beyond the model's temperatures."""
    yield ["Reference Teff", "Spectra", "Masked", "Not reliable, with labels", "Reliable"]
    teff = np.concatenate([library.labels[:, 0] for library in libraries])
    masked = np.concatenate([table["teff"].mask for table in results])
    reliable = np.concatenate([table["reliable"] for table in results])
    for kind, rows in {"Above 7800 K": teff > 7800, "Below 3800 K": teff < 3800}.items():
        counts = rows, masked[rows], (~masked & ~reliable)[rows], reliable[rows]
        yield [kind, *(str(count.sum()) for count in counts)]


def activity_rows(results: list[QTable]) -> Rows:
    """The cores of real stars about the model's, and the share that is flagged."""
    yield ["Stars", "With a verdict", "Median ew_core, nm", "16th and 84th percentile", "Active, %"]
    names = ("teff", "logg", "ew_core", "activity_score")
    teff, logg, width, score = (np.concatenate(list(_values(results, name))) for name in names)
    active = np.concatenate([has_any(table["flags"], "active") for table in results])
    kinds = {
        "Dwarfs above 4400 K": (logg >= 3.5) & (teff >= 4400),
        "Dwarfs below 4400 K": (logg >= 3.5) & (teff < 4400),
        "Giants, log g 2-3.5": (logg < 3.5) & (logg >= 2),
        "Giants below log g 2": logg < 2,
    }
    for kind, chosen in kinds.items():
        rows = chosen & np.isfinite(score)
        low, middle, high = np.percentile(width[rows], [16, 50, 84])
        spread, share = f"{low:.4f}, {high:.4f}", f"{100 * active[rows].mean():.0f}"
        yield [kind, f"{rows.sum()} of {chosen.sum()}", f"{middle:.4f}", spread, share]


def _values(results: list[QTable], name: str) -> Iterator[np.ndarray]:
    return (plain_values(table[name], name) for table in results)
