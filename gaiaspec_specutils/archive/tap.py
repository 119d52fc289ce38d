"""ADQL queries to a TAP service, through pyvo."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urljoin

import requests
from astropy.table import Table
from requests.cookies import RequestsCookieJar

from ..exceptions import ArchiveError
from .config import conf
from .transport import (
    QueryTimeoutError,
    Session,
    TemporaryError,
    check_complete,
    parse_table,
    refusal,
    with_retries,
)


@dataclass(frozen=True)
class TapService:
    """A TAP service: what messages call it, its address, and the cookies of a login."""

    name: str
    url: str
    cookies: RequestsCookieJar = field(default_factory=RequestsCookieJar)

    def query(self, adql: str, targets: Table | None = None, *, as_job: bool = False) -> Table:
        """Run a query, in which ``targets`` is ``tap_upload.targets``. A long one needs a job."""
        from pyvo.dal import TAPQuery

        with Session(self.name) as session:
            session.cookies = self.cookies
            uploads = None if targets is None else {"targets": targets}
            request = partial(TAPQuery, self.url, adql, uploads=uploads, session=session)
            if not as_job:
                return with_retries(self.name, lambda: _table(session, request().submit()))
            start = request(mode="async", PHASE="RUN").submit
            job = urljoin(self.url, with_retries(self.name, lambda: start().headers["Location"]))
            _await_success(session, job)
            result = partial(session.get, f"{job}/results/result")
            return with_retries(self.name, lambda: _table(session, result()))


def _table(session: Session, response: requests.Response) -> Table:
    return parse_table(check_complete(session.service, session.body(response)))


def _await_success(session: Session, job: str) -> None:
    def read(resource: str) -> str:
        get = partial(session.get, f"{job}/{resource}")
        return with_retries(session.service, lambda: session.body(get()).decode(errors="replace"))

    deadline, pause = time.monotonic() + conf.job_timeout, 0.05
    try:
        while (phase := read("phase").strip().upper()) in ("PENDING", "QUEUED", "EXECUTING"):
            if time.monotonic() > deadline:  # A smaller job would wait as long in the queue.
                kind = QueryTimeoutError if phase == "EXECUTING" else ArchiveError
                raise kind(f"{session.service} did not finish the query in {conf.job_timeout:g} s")
            time.sleep(pause)
            pause = min(1.5 * pause, 5.0)
    except (ArchiveError, KeyboardInterrupt):
        with suppress(ArchiveError):  # Do not leave it holding one of the user's five job slots.
            session.post(f"{job}/phase", data={"PHASE": "ABORT"})
        raise
    if phase == "ERROR":
        with suppress(TemporaryError):  # Reading a page or a VOTable raises its message.
            if failure := refusal(session.service, read("error")):
                raise failure
    if phase != "COMPLETED":  # A server aborts the job that reaches its time limit.
        kind = QueryTimeoutError if phase == "ABORTED" else ArchiveError
        raise kind(f"{session.service} ended the query in phase {phase[:20]!r}")
