"""Failing services, the cache that must outlast them, and signing in."""

import subprocess
import sys
import traceback
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from archive_samples import IDS, A, B, C, level, sample_sources, sample_spectra
from archive_standin import PASSWORD, USER, serving
from astropy.table import Table
from network_guard import local_only

from gaiaspec_specutils import ArchiveError, GaiaSpecWarning, InputError, MissingDataWarning
from gaiaspec_specutils import archive as gaia
from gaiaspec_specutils.archive import cache_path, conf, fetch_rvs, fetch_sources, transport

CALLS = {
    "datalink": lambda: fetch_rvs([A, B]),
    "vizier": lambda: fetch_rvs([A, B], service="vizier"),
    "tap": lambda: fetch_sources([A, B]),
    "simbad": lambda: fetch_rvs(["Star A", "Star B"]),
}


@pytest.fixture
def stocked(archive):
    archive.add_spectra(sample_spectra([A, B]))
    archive.add_sources(sample_sources([A, B]))
    archive.add_name("Star A", A)
    archive.add_name("Star B", B)
    return archive


def cached_files():
    return [path for path in cache_path().rglob("*") if path.is_file()]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("fault", "message", "attempts"),
    [
        ("silent", "was silent for 0.05 s", None),
        ("trickle", "did not finish its reply in 0.05 s", 1),
        ("page", "sent a web page instead of data", 3),
        ("refusal", "refused the request: Service is closed to this request", 1),
        ("null", r"is unavailable \(HTTP 500\)", 3),
        ("busy", r"is unavailable \(HTTP 503\)", 3),
        ("cut", "incomplete or unreadable", 3),
        ("dropped", "was cut off", 3),
        ("empty", "returned no RVS spectrum|incomplete or unreadable", None),
    ],
)
def test_a_fault_gives_one_short_message(stocked, capsys, call, fault, message, attempts):
    stocked.fail(fault)
    limit = {"silent": "timeout", "trickle": "job_timeout"}.get(fault)
    patience = conf.set_temp(limit, 0.05) if limit else nullcontext()
    with patience, pytest.raises(ArchiveError, match=message) as error:
        call()
    assert len(str(error.value)) < 200
    assert len(stocked.requests) == attempts if attempts else len(stocked.requests) <= 3
    assert "caller-address" not in str(error.value)
    assert capsys.readouterr() == ("", "")
    assert not cached_files()


def test_retries_back_off_and_then_succeed(stocked, monkeypatch):
    monkeypatch.setattr(transport, "time", Mock(monotonic=lambda: 0))
    stocked.fail("busy", times=2)
    with conf.set_temp("backoff", 3.0):
        assert fetch_rvs(B).flux.value[0, 0] == 2
    assert [call.args for call in transport.time.sleep.call_args_list] == [(3,), (6,)]


@pytest.mark.parametrize("compressed", [False, True])
def test_an_oversized_reply_is_refused(stocked, monkeypatch, compressed):
    stocked.gzip_tables = compressed
    monkeypatch.setattr(transport, "MAX_REPLY", 2000)
    with pytest.raises(ArchiveError, match="exceeds"):
        fetch_sources(A)


def test_a_redirection_is_not_mistaken_for_an_empty_reply(stocked):
    stocked.fail("moved")
    with pytest.raises(ArchiveError, match="redirected"):
        fetch_rvs(A)


def test_a_stuck_job_is_given_up_and_aborted(stocked):
    stocked.fail("stuck")
    with conf.set_temp("job_timeout", 0.2), pytest.raises(ArchiveError, match="did not finish the"):
        gaia.match_positions(10, 10)
    assert stocked.requests[-1][1] == {"PHASE": "ABORT"}
    assert not cached_files()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("fault", ["null", "gateway"])
def test_a_failure_without_a_reason_is_tried_again(stocked, call, fault):
    stocked.fail(fault, times=2)
    result = call()
    assert list(result.source_id if hasattr(result, "flux") else result["source_id"]) == [A, B]


def test_an_outage_names_the_way_round_it(stocked):
    stocked.fail("page")
    with pytest.raises(ArchiveError, match="catalogue_service to one of ari, aip, vizier"):
        fetch_sources(A)
    with pytest.raises(ArchiveError, match="service='vizier'"):
        fetch_rvs(A)


def test_one_server_cannot_poison_the_cache_of_another(stocked):
    with serving(conf.cache_dir) as other:
        other.add_spectra(replace(sample_spectra([C]), source_id=np.ma.array([A])))
        other.add_sources(Table({"source_id": [A], "parallax": [99.0]}))
        other.add_name("Star A", A)
        other.add_name("Star B", A)
        assert fetch_rvs("Star B").flux.value[0, 0] == 3
        assert fetch_sources(A)["parallax"][0] == 99
    assert fetch_rvs([A, "Star B"]).flux.value[:, 0].tolist() == [1, 2]
    assert fetch_sources(A)["parallax"][0] == 1


def test_the_cache_of_the_first_release_opens_whole(archive):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "cache_1.zip") as stored:
        stored.extractall(conf.cache_dir)
    archive.fail("busy")
    np.testing.assert_allclose(fetch_rvs([A, B]).flux, sample_spectra([A, B]).flux, rtol=1e-6)
    assert fetch_rvs(B, service="vizier").uncertainty.array[0, 0] == 2 / 128
    assert gaia.fetch_xp("Star A").flux.shape == (1, 343)
    assert not archive.requests
    with pytest.warns(MissingDataWarning, match=f"no RVS spectrum for {C}"):
        fetch_rvs([A, C])
    with pytest.warns(MissingDataWarning, match="cached lack the columns ipd_gof|no catalogue row"):
        assert fetch_sources([B, C, A])["parallax"].tolist() == [2, None, 1]
        assert fetch_sources([A, B], gspspec=True)["teff_gspspec"].tolist() == [5700, 4800]
        assert gaia.match_positions(0.1, 0.02)["source_id"].tolist() == [B]
        assert gaia.match_positions(0.05, 0.01, epoch=2000)["source_id"].tolist() == [A]
    archive.fail(None)
    archive.add_sources(Table({"source_id": [A], "rv_nb_transits": [12]}))
    assert fetch_sources(A)["rv_nb_transits"].tolist() == [12]


def test_an_interrupted_download_resumes_and_a_repeat_needs_no_network(archive):
    ids = IDS[:60]
    archive.add_spectra(sample_spectra(ids))
    archive.fail("cut", after=1)
    with pytest.raises(ArchiveError):
        fetch_rvs(ids)
    archive.fail(None)
    archive.requests.clear()
    for _ in range(2):
        assert fetch_rvs(ids).flux.value[:, 0].tolist() == level(ids).tolist()
    assert [form["ID"] for _, form in archive.requests] == [",".join(map(str, ids[50:]))]


def test_an_absence_is_remembered_only_for_a_while(stocked):
    for _ in range(2):
        with pytest.warns(MissingDataWarning):
            fetch_rvs([A, C])
    assert len(stocked.requests) == 1
    stocked.add_spectra(sample_spectra([C]))
    with conf.set_temp("missing_expiry", 0.0):
        stocked.fail("busy", times=3)
        with pytest.warns(MissingDataWarning):
            fetch_rvs([A, C])
        assert fetch_rvs([A, C]).flux.value[:, 0].tolist() == [1, 3]


def test_one_empty_reply_loses_no_star(archive):
    archive.add_spectra(sample_spectra(IDS[:52]))
    archive.fail("empty", times=1)
    assert fetch_rvs(IDS[:52]).flux.value[:, 0].tolist() == level(IDS[:52]).tolist()


def test_repeated_empty_replies_are_not_believed_next_time(stocked):
    fetch_rvs(A)
    stocked.fail("empty", times=2)
    with pytest.warns(MissingDataWarning):
        fetch_rvs([A, B])
    assert fetch_rvs([A, B]).flux.value[:, 0].tolist() == [1, 2]


@pytest.mark.parametrize("keep", [0, 0.5, 1])
def test_damaged_cache_files_are_fetched_again(stocked, keep):
    fetch_rvs([A, B]), fetch_sources([A, B])
    for path in cached_files():
        content = path.read_bytes()
        path.write_bytes(content[: int(keep * len(content))].replace(b"\0", b"\1", 1))
        assert fetch_rvs([A, B]).flux.value[:, 0].tolist() == [1, 2]
        assert fetch_sources([A, B])["parallax"].tolist() == [1, 2]


def test_the_cache_can_be_bypassed_and_cleared(stocked):
    fetch_rvs(A, cache=False)
    assert not cached_files()
    fetch_rvs(A), fetch_rvs(A, cache=False)
    assert len(stocked.requests) == 3
    gaia.clear_cache()
    assert not cached_files()


def test_an_unusable_cache_folder_does_not_cost_the_result(stocked, tmp_path):
    (tmp_path / "file").touch()
    with conf.set_temp("cache_dir", str(tmp_path / "file")), pytest.warns(GaiaSpecWarning) as seen:
        assert fetch_rvs([A, B]).flux.shape == (2, 25)
    assert len(seen) == 1


def test_two_processes_share_the_cache_and_importing_opens_no_socket(archive):
    archive.add_spectra(sample_spectra(IDS[:60]))
    script = f"""
import sys
def watch(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        assert imported, event
imported = False
sys.addaudithook(watch)
import astroquery.vizier, pyvo
from gaiaspec_specutils import archive
imported = True
assert archive.conf.server == {archive.url!r}
print("ready", flush=True)
print(archive.fetch_rvs({IDS[:60]}).flux.value[:, 0].tolist())
assert "astroquery.gaia" not in sys.modules
"""
    expected = level(IDS[:60]).tolist()
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as other:
        assert other.stdout.readline() == "ready\n"
        assert fetch_rvs(IDS[:60]).flux.value[:, 0].tolist() == expected
        assert other.stdout.read() == f"{expected}\n"
    assert other.returncode == 0
    archive.fail("refusal")
    assert fetch_rvs(IDS[:60]).flux.value[:, 0].tolist() == expected


def test_signing_in_lifts_the_batch_limit_and_leaves_no_password(archive, tmp_path, caplog, capsys):
    caplog.set_level(1)
    archive.add_spectra(sample_spectra(IDS[:51]))
    (tmp_path / "login").write_text(f"{USER}\r\n{PASSWORD}\r\n")
    gaia.login(credentials_file=tmp_path / "login")
    fetch_rvs(IDS[:51])
    paths = [path for path, _ in archive.requests]
    assert paths == ["/tap-server/login", "/data-server/login", "/data-server/data"]
    assert PASSWORD not in caplog.text + "".join(capsys.readouterr())
    assert not any(PASSWORD.encode() in path.read_bytes() for path in cached_files())
    gaia.logout()
    fetch_rvs(IDS[:51], cache=False)
    assert len(archive.requests) == 5


def test_a_refused_login_does_not_repeat_the_password(archive):
    wrong = PASSWORD.upper()
    with pytest.raises(ArchiveError, match="did not accept the login") as error:
        gaia.login(USER, wrong)
    assert wrong not in "".join(traceback.format_exception(error.value))


def test_a_password_is_never_sent_in_the_clear(monkeypatch):
    monkeypatch.setattr(transport.Session, "send", Mock())
    with (
        conf.set_temp("server", "http://archive.invalid/"),
        pytest.raises(InputError, match="https"),
    ):
        gaia.login(USER, PASSWORD)
    transport.Session.send.assert_not_called()


def test_the_suite_is_kept_off_the_network_and_the_real_cache(tmp_path_factory):
    assert cache_path().is_relative_to(tmp_path_factory.getbasetemp())
    connect = Mock()
    guarded = local_only(connect, lambda host: host)
    guarded("127.0.0.1")
    with pytest.raises(pytest.fail.Exception):
        guarded("archive.invalid")
    connect.assert_called_once_with("127.0.0.1")
