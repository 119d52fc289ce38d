"""The Gaia archive and its mirrors: which of them serves queries, signing in, and DataLink.

``astroquery.gaia`` is never imported, because importing it contacts ESA.
"""

import getpass
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from requests.cookies import RequestsCookieJar

from ..exceptions import ArchiveError, InputError
from .config import MIRRORS, Release, conf
from .tap import TapService
from .transport import Session, TemporaryError, service_url, with_retries

SERVICE = "the Gaia archive"
_TAP, _DATA = "tap-server", "data-server"

#: Cookies by server and context. They live in memory only; the password is not kept at all.
_cookies: dict[tuple[str, str], RequestsCookieJar] = {}


def _login_of(context: str) -> RequestsCookieJar:
    return _cookies.get((conf.server, context), RequestsCookieJar())


def uses_vizier() -> bool:
    """Whether catalogue rows are to come from VizieR, which has its own names and protocol."""
    return conf.catalogue_service.lower() == "vizier"


def catalogue_tap() -> TapService:
    """The TAP service that ``conf.catalogue_service`` names."""
    choice = conf.catalogue_service
    if choice.lower() == "esa":
        return TapService(SERVICE, service_url(conf.server, f"{_TAP}/tap"), _login_of(_TAP))
    if choice.lower() in MIRRORS:
        return TapService(f"{choice.upper()}'s Gaia mirror", MIRRORS[choice.lower()])
    if "://" not in choice:
        raise InputError(
            "catalogue_service must be 'esa', 'ari', 'aip', 'vizier' (except to match positions) "
            f"or the address of a TAP service, not {choice!r}"
        )
    return TapService("the Gaia mirror", service_url(choice, ""))


@contextmanager
def naming_mirrors() -> Iterator[None]:
    """Add the way round an outage to an error from the service of catalogue rows."""
    try:
        yield
    except ArchiveError as error:
        if "column" in str(error).lower():  # The request is at fault, and would be anywhere.
            raise
        others = [n for n in ("esa", *MIRRORS, "vizier") if n != conf.catalogue_service.lower()]
        advice = f"To ask elsewhere, set conf.catalogue_service to one of {', '.join(others)}"
        raise type(error)(f"{str(error).rstrip('.')}. {advice}") from error.__cause__


def login(
    user: str | None = None,
    password: str | None = None,
    *,
    credentials_file: str | os.PathLike | None = None,
) -> None:
    """Sign in to the Gaia archive for the rest of this process, which allows larger batches.

    Parameters
    ----------
    user, password : str, optional
        Asked for at the terminal when not given.
    credentials_file : path-like, optional
        A file with the user name on its first line and the password on its second.

    Raises
    ------
    `~gaiaspec_specutils.ArchiveError`
        If the archive does not accept the login.
    """
    server = urlsplit(conf.server)
    if server.scheme != "https" and server.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError(f"signing in needs an https server, not {conf.server!r}")
    if credentials_file is not None:
        user, password = _read_credentials(Path(credentials_file).expanduser())
    form = {
        "username": user or input("Gaia archive user: "),
        "password": password or getpass.getpass("Password: "),
    }
    _cookies.update({(conf.server, context): _sign_in(context, form) for context in (_TAP, _DATA)})


def _read_credentials(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
    if len(lines) != 2:
        raise InputError(f"{path} must hold two lines, user and password, not {len(lines)}")
    return [line.strip() for line in lines]


def _sign_in(context: str, form: dict[str, str]) -> RequestsCookieJar:
    url = service_url(conf.server, f"{context}/login")
    with Session(SERVICE) as session:
        try:
            reply = with_retries(SERVICE, lambda: session.post(url, form, allow_redirects=False))
        except TemporaryError:
            raise
        except ArchiveError:
            pass  # Its text comes from the server, which may echo the form.
        else:
            if reply.status_code == 200 and session.cookies:
                return session.cookies
    raise ArchiveError(f"{SERVICE} did not accept the login")


def logout() -> None:
    """Forget the login, so that later requests are anonymous."""
    _cookies.clear()


def datalink_batch_size() -> int:
    """Ids in one DataLink request: the anonymous limit, or a size that keeps replies modest."""
    return 500 if _login_of(_DATA) else 50


def load_data(ids: Sequence[int], retrieval_type: str, release: Release) -> bytes:
    """One DataLink reply: a zip, a bare file, or nothing when no source has data.

    It is the form that astroquery's ``load_data`` posts, which has no timeout and no proxy.
    """
    form = {
        "ID": ",".join(map(str, ids)),
        "RELEASE": f"Gaia {release.name}",
        "RETRIEVAL_TYPE": retrieval_type,
        "DATA_STRUCTURE": "DATAMODEL_STANDARD",
        "FORMAT": "fits",
        "VALID_DATA": "false",
        "USE_ZIP_ALWAYS": "true",
    }
    with Session(SERVICE) as session:
        url = service_url(conf.server, f"{_DATA}/data")
        return session.body(session.post(url, form, cookies=_login_of(_DATA), stream=True))
