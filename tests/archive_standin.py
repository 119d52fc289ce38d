"""A loopback stand-in for the Gaia archive, VizieR and SIMBAD, with their limits and faults.

The ``archive`` fixture starts one and points the package and a temporary cache at it::

    archive.add_spectra(spectra)            # a Spectrum or SpectrumBatch with ids
    archive.add_xp(spectra)                 # the same, for sampled XP
    archive.add_catalogue("III/286/catalog", table)     # a survey at VizieR
    archive.add_sources(table)              # gaia_source and GSP-Spec columns; the rest are null
    archive.add_name("Kepler-409", 2128215909315876352)
    archive.fail("page", after=1)           # from the second request on; see FAULTS
    archive.requests                        # [(path, form fields), ...]
"""

import email
import gzip
import os
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qsl

import pytest
from archive_standin_data import Holdings, Refusal, error_page, error_votable

USER, PASSWORD = "observer", "correct-horse-9"

#: Faults that replace a reply, as (status, body, headers).
CANNED = {
    "page": (200, b"<!DOCTYPE html><html><body>Down for maintenance</body></html>", {}),
    "empty": (200, b"", {}),
    "refusal": (500, error_page("Service is closed to this request"), {}),
    "null": (500, error_page("null"), {}),
    "gateway": (504, b"", {}),
    "busy": (503, b"", {}),
    "moved": (302, b"", {"Location": "/elsewhere"}),
}
#: "cut" sends half a body as if whole, "dropped" hangs up half way, "stuck" never ends a job.
FAULTS = (*CANNED, "silent", "trickle", "cut", "dropped", "stuck")


class StandIn(Holdings):
    """The services' behaviour. What they serve is in `Holdings`."""

    def __init__(self):
        super().__init__()
        self.url = ""
        self.requests = []
        self.closing = threading.Event()
        self.jobs = []
        self.fail(None)

    def fail(self, fault, after=0, times=10**9):
        """Let ``after`` more requests pass, then spoil ``times`` of them. None cures it."""
        assert fault is None or fault in FAULTS
        start = len(self.requests) + after
        self._fault, self._spoiled = fault, range(start, start + times)

    def record(self, path, form):
        """Log a request, and return the fault that it is due."""
        self.requests.append((path, form))
        return self._fault if len(self.requests) - 1 in self._spoiled else None

    def reply(self, path, form, cookie, fault):
        context = path.split("/")[1]
        path = path.replace("/mirror/tap/", "/tap-server/tap/")
        if path.endswith("/login"):
            if (form["username"], form["password"]) != (USER, PASSWORD):
                return 401, error_page(f"Bad credentials: {form}"), {}
            return 200, b"OK", {"Set-Cookie": f"JSESSIONID={context}; Path=/{context}"}
        if path == "/data-server/data":
            return self._datalink(form, 5000 if cookie == "JSESSIONID=data-server" else 50)
        if path == "/tap-server/tap/sync":
            return self._query(form)
        if path == "/tap-server/tap/async":
            self.jobs.append(self._query(form))
            return 303, b"", {"Location": f"{self.url}{context}/tap/async/{len(self.jobs) - 1}"}
        if path.startswith("/tap-server/tap/async/"):
            return self._job(*path.split("/")[4:6], fault)
        if path.startswith("/errors/"):
            return 200, self.jobs[int(path.rpartition("/")[2])][1], {}
        if path == "/simbad/sim-tap/sync":
            return 200, self.simbad(form), {}
        if path == "/viz-bin/votable":
            return 200, self.vizier(form), {}
        return 404, b"", {}

    def _datalink(self, form, limit):
        try:
            return 200, self.datalink(form, limit), {}
        except Refusal as refusal:
            return 500, error_page(str(refusal)), {}

    def _query(self, form):
        try:
            body = self.tap(form)
        except Refusal as refusal:
            echo = f"Cannot run query '{form['QUERY']}' for job '1712O': {refusal}"
            return 400, error_votable(echo), {}
        return 200, gzip.compress(body) if self.gzip_tables else body, {}

    def _job(self, number, resource, fault):
        status, body, _ = self.jobs[int(number)]
        if resource == "phase":
            finished = b"COMPLETED" if status == 200 else b"ERROR"
            return 200, b"EXECUTING" if fault == "stuck" else finished, {}
        if resource == "error":
            return 303, b"", {"Location": f"{self.url}errors/{number}"}
        return 200, body, {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        standin, form = self.server.standin, self._form()
        fault = standin.record(self.path, form)
        if fault == "silent":
            standin.closing.wait()
            return
        status, body, headers = CANNED.get(fault) or standin.reply(
            self.path, form, self.headers["Cookie"], fault
        )
        half = body[: len(body) // 2]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(half if fault == "cut" else body)))
        self.end_headers()
        if fault == "trickle":
            while not standin.closing.wait(0.02):
                self.wfile.write(b" ")
        else:
            self.wfile.write(half if fault in ("cut", "dropped") else body)

    do_POST = do_GET

    def _form(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        kind = self.headers["Content-Type"] or ""
        if kind.startswith("multipart"):
            boundary = kind.partition("boundary=")[2]
            head = f'Content-Type: multipart/form-data; boundary="{boundary}"\r\n\r\n'
            return {
                part.get_param("name", header="Content-Disposition"): part.get_payload()
                for part in email.message_from_string(head + body.decode()).get_payload()
            }
        separator = "\n" if self.path.startswith("/viz-bin") else "&"
        return dict(parse_qsl(body.decode(), separator=separator))

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # The client gave up, as the fault intends.
            self.close_connection = True

    def log_message(self, *_):
        pass


@contextmanager
def serving(cache_dir):
    """Run a stand-in, with every server setting and the cache pointed at it."""
    from gaiaspec_specutils.archive import conf, logout

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        standin = server.standin = StandIn()
        standin.url = f"http://127.0.0.1:{server.server_port}/"
        standin.settings = dict.fromkeys(("server", "vizier_server", "simbad_server"), standin.url)
        standin.settings.update(cache_dir=str(cache_dir), backoff=0.0)
        for name, value in standin.settings.items():
            stack.enter_context(conf.set_temp(name, value))
        stack.enter_context(patch.dict(os.environ, no_proxy="*"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for step in (logout, server.shutdown, standin.closing.set):
            stack.callback(step)
        yield standin


@pytest.fixture
def archive(tmp_path_factory, monkeypatch):
    """An empty stand-in. Subprocesses are pointed at it too, through a configuration file."""
    with serving(tmp_path_factory.mktemp("archive-cache")) as standin:
        home = tmp_path_factory.mktemp("archive-config")
        lines = [f"{name} = {value}" for name, value in standin.settings.items()]
        (home / "astropy").mkdir()
        (home / "astropy" / "gaiaspec_specutils.cfg").write_text("\n".join(["[archive]", *lines]))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
        monkeypatch.delenv("ASTROPY_CONFIG_DIR", raising=False)
        yield standin
