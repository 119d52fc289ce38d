"""The Gaia archive's TAP and DataLink services, through astroquery's ``TapPlus``.

``astroquery.gaia`` is never imported, because importing it contacts ESA.
"""

import getpass
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from astropy.table import Table
from astroquery.utils.tap import TapPlus
from astroquery.utils.tap.conn.tapconn import TapConn
from astroquery.utils.tap.model.job import Job
from requests.cookies import RequestsCookieJar

from ..exceptions import ArchiveError, InputError
from .config import Release, conf
from .transport import Session, TemporaryError, service_url, with_retries

SERVICE = "the Gaia archive"
_TAP, _DATA = "tap-server", "data-server"

#: Cookies by server and context. They live in memory only; the password is not kept at all.
_cookies: dict[tuple[str, str], RequestsCookieJar] = {}


class _Connection:
    """The parts of ``http.client`` that ``TapConn`` uses, on top of a `Session`."""

    def __init__(self, context: str) -> None:
        self.context = context
        self.cookies = _cookies.get((conf.server, context), RequestsCookieJar())

    def get_connection(self, **_: object) -> "_Connection":
        return self

    get_connection_secure = get_connection

    def request(self, method: str, path: str, body: str | bytes | None, headers: dict) -> None:
        url = path if urlsplit(path).scheme else service_url(conf.server, path)
        with Session(SERVICE) as session:
            session.cookies = self.cookies
            self._reply = session.request(
                method, url, data=body, headers=headers, allow_redirects=False
            )
        self.status, self.reason = self._reply.status_code, self._reply.reason
        self.read = self._reply.raw.read

    def getresponse(self) -> "_Connection":
        return self

    def getheaders(self) -> list[tuple[str, str]]:
        # astroquery would look for this file name in the working directory, and read it.
        self._reply.headers.pop("Content-Disposition", None)
        return list(self._reply.headers.items())

    def handler(self) -> TapConn:
        return TapConn(
            False,
            "",
            server_context=self.context,
            tap_context="tap",
            data_context="data",
            connhandler=self,
        )


def _tap(context: str) -> TapPlus:
    return TapPlus(connhandler=_Connection(context).handler(), use_names_over_ids=True)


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
    credentials_file : path, optional
        A file with the user name on its first line and the password on its second.
    """
    server = urlsplit(conf.server)
    if server.scheme != "https" and server.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError(f"signing in needs an https server, not {conf.server!r}")
    if credentials_file is not None:
        user, password = _read_credentials(Path(credentials_file))
    form = urlencode(
        {
            "username": user or input("Gaia archive user: "),
            "password": password or getpass.getpass("Password: "),
        }
    )
    _cookies.update({(conf.server, context): _sign_in(context, form) for context in (_TAP, _DATA)})


def _read_credentials(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
    if len(lines) != 2:
        raise InputError(f"{path} must hold two lines, user and password, not {len(lines)}")
    return [line.strip() for line in lines]


def _sign_in(context: str, form: str) -> RequestsCookieJar:
    connection = _Connection(context)
    connection.cookies = RequestsCookieJar()
    try:
        with_retries(SERVICE, lambda: connection.handler().execute_secure("login", form))
    except TemporaryError:
        raise
    except ArchiveError:
        pass  # Its text comes from the server, which may echo the form.
    else:
        if connection.status == 200 and connection.cookies:
            return connection.cookies
    raise ArchiveError(f"{SERVICE} did not accept the login")


def logout() -> None:
    """Forget the login, so that later requests are anonymous."""
    _cookies.clear()


def datalink_batch_size() -> int:
    """Ids in one DataLink request: the anonymous limit, or a size that keeps replies modest."""
    return 500 if (conf.server, _DATA) in _cookies else 50


def load_data(ids: Sequence[int], retrieval_type: str, release: Release) -> bytes:
    """One DataLink reply: a zip, a bare file, or nothing when no source has data."""
    parameters = {
        "ID": ",".join(map(str, ids)),
        "RELEASE": f"Gaia {release.name}",
        "RETRIEVAL_TYPE": retrieval_type,
        "DATA_STRUCTURE": "DATAMODEL_STANDARD",
        "FORMAT": "fits",
        "VALID_DATA": "false",
        "USE_ZIP_ALWAYS": "true",
    }
    # TapPlus.load_data can only hand over a zip through a file, so post as it does.
    reply = _Connection(_DATA).handler().execute_datapost(urlencode(parameters))
    if reply.status != 200:
        raise ArchiveError(f"{SERVICE} redirected the request; check the server setting")
    return reply.read()


def query(adql: str) -> Table:
    """Run a short query. It needs its own ``TOP``, or astroquery cuts it to 2,000 rows."""
    return with_retries(SERVICE, lambda: _tap(_TAP).launch_job(adql).get_results())


def query_async(adql: str, upload: Table | None = None) -> Table:
    """Run a long query, in which ``upload`` is ``tap_upload.targets``."""
    job = with_retries(
        SERVICE,
        lambda: _tap(_TAP).launch_job_async(
            adql, background=True, upload_resource=upload, upload_table_name="targets"
        ),
    )
    try:
        phase = _wait_for(job)
    except (ArchiveError, KeyboardInterrupt):
        with suppress(ArchiveError):  # Do not leave it holding one of the user's five job slots.
            job.connHandler.execute_tappost(f"async/{job.jobid}/phase", "PHASE=ABORT")
        raise
    if phase == "ERROR":
        with suppress(TemporaryError):  # Reading the report raises the server's own message.
            job.connHandler.execute_tapget(f"async/{job.jobid}/error")
    if phase != "COMPLETED":
        raise ArchiveError(f"{SERVICE} ended the query in phase {phase[:20]!r}")
    return with_retries(SERVICE, job.get_results)


def _wait_for(job: Job) -> str:
    deadline, pause = time.monotonic() + conf.job_timeout, 0.05
    while True:
        phase = with_retries(SERVICE, lambda: job.get_phase(update=True)).strip().upper()
        if phase not in ("PENDING", "QUEUED", "EXECUTING"):
            return phase
        if time.monotonic() > deadline:
            raise ArchiveError(f"{SERVICE} did not finish the query in {conf.job_timeout:g} s")
        time.sleep(pause)
        pause = min(1.5 * pause, 5.0)
