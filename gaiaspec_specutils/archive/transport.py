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

from ..exceptions import ArchiveError, MissingExtraError
from .config import conf

#: The largest reply accepted, in bytes after decompression.
MAX_REPLY = 512 * 2**20
_LONGEST_WAIT = 60.0
_TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}

_PAGE_MESSAGE = re.compile(r"Message:\s*(?:</b>)?(.*?)</li>", re.DOTALL)
_QUERY_STATUS = re.compile(rb'<INFO\b(?=[^>]*name="QUERY_STATUS")[^>]*value="(\w+)"[^>]*>([^<]*)')
_HTML = re.compile(rb"<!doctype html|<html", re.IGNORECASE)

Result = TypeVar("Result")


class TemporaryError(ArchiveError):
    """A failure that another attempt may cure. ``wait`` is the pause that the server asked for."""

    wait = 0.0


class Session(requests.Session):
    """A session that reads each reply whole and raises `ArchiveError` unless it is usable.

    astroquery has no timeouts, and prints error pages, which hold the caller's address. With
    this underneath, it only ever sees good replies.
    """

    def __init__(self, service: str) -> None:
        super().__init__()
        self.service = service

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
        self._check(response, body)
        response.raw = urllib3.HTTPResponse(io.BytesIO(body), preload_content=False)
        return response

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
        status = response.status_code
        if response.is_redirect:
            return
        if reason := _refusal_reason(body):
            raise ArchiveError(f"{self.service} refused the request: {reason}")
        if status in _TEMPORARY_STATUSES:
            error = TemporaryError(f"{self.service} is unavailable (HTTP {status})")
            pause = response.headers.get("Retry-After", "")
            error.wait = float(pause) if pause.isdecimal() else 0.0
            raise error
        if status != 200:
            raise ArchiveError(f"{self.service} refused the request (HTTP {status})")
        if _is_page(body):
            raise TemporaryError(f"{self.service} sent a web page instead of data")
        if b"OVERFLOW" in _query_statuses(body):
            raise ArchiveError(f"{self.service} cut the result at its row limit")


def _is_page(body: bytes) -> bool:
    return not body.startswith(b"PK") and bool(_HTML.search(body[:1024]))


def _query_statuses(body: bytes) -> dict[bytes, bytes]:
    return dict(_QUERY_STATUS.findall(body)) if b"<VOTABLE" in body[:2048] else {}


def _refusal_reason(body: bytes) -> str:
    """The server's own message in an error page or VOTable, and nothing else from it."""
    statuses = _query_statuses(body)
    if b"ERROR" in statuses:
        text = statuses[b"ERROR"].decode(errors="replace").strip() or "the query failed"
    elif _is_page(body) and (found := _PAGE_MESSAGE.search(body[:65536].decode(errors="replace"))):
        text = re.sub(r"<[^<>]*>", " ", found[1])
    else:
        return ""
    words = " ".join(html.unescape(text).split())
    return "".join(filter(str.isprintable, words))[:200]


def with_retries(service: str, exchange: Callable[[], Result]) -> Result:
    """Run one request and the parsing of its reply, repeating them after temporary failures."""
    attempt = 0
    while True:
        try:
            return _attempt(service, exchange)
        except TemporaryError as error:
            if attempt >= conf.retries:
                tries = f" ({attempt + 1} attempts)" if attempt else ""
                raise TemporaryError(f"{error}{tries}") from error.__cause__
            time.sleep(min(max(conf.backoff * 2**attempt, error.wait), _LONGEST_WAIT))
            attempt += 1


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
    return f"{base.rstrip('/')}/{path.lstrip('/')}"
