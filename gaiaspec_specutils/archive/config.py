"""Servers, time limits and what each data release is called."""

from dataclasses import dataclass
from functools import partial

from astropy.config import ConfigItem, ConfigNamespace

from ..exceptions import InputError

#: The TAP services of the mirrors of Gaia's tables.
MIRRORS = {"ari": "https://gaia.ari.uni-heidelberg.de/tap", "aip": "https://gaia.aip.de/tap"}

_item = partial(ConfigItem, module=__package__)


class Conf(ConfigNamespace):
    """Configuration of `gaiaspec_specutils.archive`: its servers, time limits and cache."""

    server = _item("https://gea.esac.esa.int/", "Base URL of the Gaia archive.")
    catalogue_service = _item(
        "esa", "Where catalogue rows come from: esa, ari, aip, vizier or the URL of a TAP service."
    )
    vizier_server = _item("https://vizier.cds.unistra.fr/", "Base URL of VizieR.")
    simbad_server = _item("https://simbad.cds.unistra.fr/", "Base URL of SIMBAD.")
    timeout = _item(90.0, "Seconds for which a server may stay silent.")
    job_timeout = _item(900.0, "Seconds allowed for one asynchronous query, or one whole reply.")
    retries = _item(2, "Further attempts after a failure that may be temporary.")
    backoff = _item(2.0, "Seconds before the first retry. Each later wait is twice as long.")
    cache_dir = _item("", "Folder of the download cache. Empty means astropy's cache folder.")
    missing_expiry = _item(3600.0, "Seconds before a star that had no data is asked for again.")


conf = Conf()


@dataclass(frozen=True)
class Release:
    """A data release: its name, the epoch of its positions and its DataLink retrieval types."""

    name: str
    epoch: float
    retrieval_types: dict[str, str]

    @property
    def schema(self) -> str:
        return f"gaia{self.name.lower()}"


_RELEASES = {
    "DR3": Release(
        "DR3", 2016.0, {"rvs": "RVS", "xp": "XP_SAMPLED", "xp-continuous": "XP_CONTINUOUS"}
    ),
    "DR4": Release(
        "DR4", 2017.5, {"rvs": "MEAN_SPECTRUM_RVS", "xp-continuous": "MEAN_SPECTRUM_XP"}
    ),
}


def get_release(release: str) -> Release:
    """The release called "DR3", "dr3" or "Gaia DR3", and so on."""
    name = str(release).upper().removeprefix("GAIA").strip()
    if name not in _RELEASES:
        raise InputError(f"release must be one of {', '.join(_RELEASES)}, not {release!r}")
    return _RELEASES[name]
