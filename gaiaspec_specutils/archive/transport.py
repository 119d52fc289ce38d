"""HTTP for every service: bounded in time and size, with failures put in one short sentence."""

import gzip
import html
import io
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
import urllib3
from astropy.io import votable
from astropy.table import Table

from ..exceptions import ArchiveError, MissingExtraError
from .config import conf

#: The largest reply accepted, in bytes after decompression.
MAX_REPLY = 512 * 2**20
_LONGEST_WAIT = 60.0
_TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}

_PAGE_MESSAGE = re.compile(r"Message:\s*(?:</b>)?(.*?)</li>", re.DOTALL)
_QUERY_STATUS = re.compile(
    rb'<INFO\b(?=[^>]*name="QUERY_STATUS")[^>]*value="(\w+)"[^>]*>\s*(?:<!\[CDATA\[)?(.*?)'
    rb"(?=\]\]>|</?(?:INFO|TABLE|RESOURCE|VOTABLE))",
    re.DOTALL,
)
_HTML = re.compile(rb"<!doctype html|<html", re.IGNORECASE)
_ECHOED_QUERY = re.compile(r".*for job '[^']*':", re.DOTALL)
_TOO_SLOW = re.compile(r"time.?out|timed out|time limit|execution (time|duration)", re.IGNORECASE)

Result = TypeVar("Result")


class TemporaryError(ArchiveError):
    """A failure that another attempt may cure. ``wait`` is the pause that the server asked for."""

    wait = 0.0


class QueryTimeoutError(ArchiveError):
    """A request took longer than is allowed, and a smaller one may not."""


class _GatewayTimeoutError(TemporaryError, QueryTimeoutError):
    """A timeout whose cause may be the request's size or the server's load."""


class NoDataError(ArchiveError):
    """The service answered, and has no spectrum for any of the stars."""


class Session(requests.Session):
    """A session that reads each reply whole and raises `ArchiveError` unless it is usable.

    pyvo has no timeouts, and its errors quote pages that hold the caller's address. With this
    underneath, it only ever sees good replies.
    """

    def __init__(self, service: str) -> None:
        super().__init__()
        self.service = service

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """The answer to a POST, such as the address of a new job, is left to the caller."""
        is_answer = resp.request.method == "POST" and not str(resp.request.url).endswith("/sync")
        return None if is_answer and resp.status_code < 307 else super().get_redirect_target(resp)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options.update(timeout=conf.timeout, stream=True)
        try:
            with super().send(request, **options) as response:
                body = self._read(response)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise TemporaryError(f"{self.service} was silent for {conf.timeout:g} s") from None
        except urllib3.exceptions.HTTPError:
            raise TemporaryError(f"the reply from {self.service} was cut off") from None
        except requests.exceptions.SSLError:
            raise ArchiveError(f"no secure connection to {self.service} could be made") from None
        except requests.RequestException:
            host = urlsplit(str(request.url)).hostname
            raise TemporaryError(f"the connection to {self.service} ({host}) failed") from None
        if not response.is_redirect:
            self._check(response, body)
        response.raw = urllib3.HTTPResponse(io.BytesIO(body), preload_content=False)
        return response

    def body(self, response: requests.Response) -> bytes:
        """The content of a reply that must be the data themselves."""
        if response.is_redirect:
            raise ArchiveError(f"{self.service} redirected the request; check the server setting")
        return response.raw.read()

    def _read(self, response: requests.Response) -> bytes:
        deadline = time.monotonic() + conf.job_timeout
        buffer = io.BytesIO()
        while buffer.tell() <= MAX_REPLY and (
            piece := response.raw.read1(2**20, decode_content=True)
        ):
            buffer.write(piece)
            if time.monotonic() > deadline:
                raise ArchiveError(
                    f"{self.service} did not finish its reply in {conf.job_timeout:g} s"
                )
        body = buffer.getvalue()
        if len(body) <= MAX_REPLY and body.startswith(b"\x1f\x8b"):
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REPLY + 1)
        if len(body) > MAX_REPLY:
            raise ArchiveError(f"the reply from {self.service} exceeds {MAX_REPLY // 2**20} MB")
        return body

    def _check(self, response: requests.Response, body: bytes) -> None:
        status, message = response.status_code, _server_message(body)
        if message is not None and (failure := refusal(self.service, message)):
            raise failure
        if status in _TEMPORARY_STATUSES or message is not None:
            kind = _GatewayTimeoutError if status in (408, 504) else TemporaryError
            error = kind(f"{self.service} is unavailable (HTTP {status})")
            pause = response.headers.get("Retry-After", "")
            error.wait = float(pause) if pause.isdecimal() else 0.0
            raise error
        if status != 200:
            raise ArchiveError(f"{self.service} refused the request (HTTP {status})")
        if _is_page(body):
            raise TemporaryError(f"{self.service} sent a web page instead of data")


def _is_page(body: bytes) -> bool:
    return not body.startswith(b"PK") and bool(_HTML.search(body[:1024]))


def _query_statuses(body: bytes) -> dict[bytes, bytes]:
    return dict(_QUERY_STATUS.findall(body)) if b"<VOTABLE" in body[:2048] else {}


def _server_message(body: bytes) -> str | None:
    """The message in an error page or VOTable, and nothing else from it."""
    if b"ERROR" in (statuses := _query_statuses(body)):
        return statuses[b"ERROR"].decode(errors="replace")
    found = _PAGE_MESSAGE.search(body[: 2**20].decode(errors="replace")) if _is_page(body) else None
    return re.sub(r"</?\w[^<>]*>", " ", found[1]) if found else None


def refusal(service: str, message: str) -> ArchiveError | None:
    """The error for a server's message, whose reason comes last; None if it gives no reason."""
    text = html.unescape(message)
    if echo := _ECHOED_QUERY.match(text):
        text = text[echo.end() :]
    reason = "".join(filter(str.isprintable, " ".join(text.split())))
    if reason in ("", "null"):
        return None
    reason = reason if len(reason) <= 300 else f"{reason[:100]} ... {reason[-200:]}"
    kind = QueryTimeoutError if _TOO_SLOW.search(reason) else ArchiveError
    return kind(f"{service} refused the request: {reason}")


def check_complete(service: str, body: bytes) -> bytes:
    """A VOTable, unless the server left rows out of it."""
    if b"OVERFLOW" in _query_statuses(body):
        raise ArchiveError(f"{service} cut the result at its row limit")
    return body


def parse_table(body: bytes) -> Table:
    """The first table in a VOTable, with its columns' names and not their IDs."""
    table = votable.parse_single_table(io.BytesIO(body), verify="ignore")
    return table.to_table(use_names_over_ids=True)


def with_retries(service: str, exchange: Callable[[], Result]) -> Result:
    """Run one request and the parsing of its reply, repeating them after temporary failures.

    Only the body shows which failures those are, so the policy is not mounted on the session.
    """
    # urllib3 makes its first retry at once. Counting that one as spent gives each a pause.
    retry = urllib3.Retry(conf.retries + 1, backoff_factor=conf.backoff / 2).increment()
    while True:
        try:
            return _attempt(service, exchange)
        except TemporaryError as error:
            if not retry.total:
                tries = f" ({conf.retries + 1} attempts)" if conf.retries else ""
                raise type(error)(f"{error}{tries}") from error.__cause__
            retry = retry.increment()
            time.sleep(min(max(retry.get_backoff_time(), error.wait), _LONGEST_WAIT))


def _attempt(service: str, exchange: Callable[[], Result]) -> Result:
    try:
        return exchange()
    except (ArchiveError, MissingExtraError, MemoryError):
        raise
    except Exception as error:  # The parsers of zip, XML and FITS share no narrower base class.
        raise TemporaryError(f"the reply from {service} was incomplete or unreadable") from error


def service_url(base: str, path: str) -> str:
    """``path`` under a configured base URL."""
    if urlsplit(base).scheme not in ("http", "https"):
        raise ArchiveError(f"a server must be configured as an http(s) URL, not {base!r}")
    return f"{base.rstrip('/')}/{path}".rstrip("/")
