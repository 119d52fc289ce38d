"""What a Gaia star is, and whether to believe the number.

Importing the package registers the "Gaia RVS" and "Gaia XP" formats with specutils. Everything
else loads on first use, and nothing touches the network unasked.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

from .version import __version__


def _is_command() -> bool:
    program = Path(sys.argv[0] if sys.argv else "")
    as_module = program.name == "-m" and __name__ in sys.orig_argv
    return as_module or program.name in ("gaiaspec", "gaiaspec.exe")


# The command loads the readers later, so that it can answer --help and Ctrl-C without them.
if not _is_command():
    from .io import registry  # noqa: F401 (registers the formats)

_EXPORTS = {
    "training.cross_validation": ["cross_validate"],
    "rvs.fitter": ["RVSFitter"],
    "rvs.functions": ["calcium_activity", "characterize", "fit_binary", "fit_labels"],
    "rvs.model": ["CannonModel"],
    "constraints.photometry": ["Photometry"],
    "training.refinement": ["refine_model"],
    "rvs.result": ["FitResult"],
    "rvs.simulate": ["simulate_rvs"],
    "archive": ["conf", "fetch_rvs", "fetch_sources", "fetch_xp"],
    "exceptions": [
        "ArchiveError",
        "GaiaSpecError",
        "GaiaSpecWarning",
        "InputError",
        "MissingDataWarning",
        "MissingExtraError",
    ],
    "io": ["GaiaSpectrum", "read_spectra", "read_table", "write_table"],
    "constraints.properties": ["add_stellar_properties"],
    "targets": ["characterize_targets"],
    "xp": ["XPModel", "fit_xp"],
    "teff": ["GaiaTable", "TeffQualityMixin", "TeffQualityModel", "add_teff_quality"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBPACKAGES = ("archive", "io", "pipeline", "plotting")

__all__ = ["__version__", "io"]
__all__ += sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f".{name}", __name__)
    if name in _HOME:
        return getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
