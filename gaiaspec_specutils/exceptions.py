"""The package's errors and warnings."""

import importlib
from types import ModuleType

from astropy.utils.exceptions import AstropyUserWarning


class GaiaSpecError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(GaiaSpecError, ValueError):
    """A file, table, spectrum or argument cannot be used. The message names the cause."""


class ArchiveError(GaiaSpecError, OSError):
    """A remote service refused, failed or did not answer in time."""


class MissingExtraError(GaiaSpecError, ImportError):
    """An optional dependency is not installed. The message gives the install command."""


class GaiaSpecWarning(AstropyUserWarning):
    """Base of every warning that this package issues."""


class MissingDataWarning(GaiaSpecWarning):
    """Some of the stars asked for have no data, and keep their places as masked rows."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module}, from the '{extra}' extra. "
            f'In the gaiaspec-specutils source folder, run: pip install ".[{extra}]"'
        ) from error
