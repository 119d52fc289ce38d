"""Keeps every test off the user's cache and off the network, unless it is marked remote_data."""

import ipaddress
import socket

import pytest


def is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in (None, "", "localhost")
    return address.is_loopback or address.is_unspecified


def local_only(function, host_of):
    """Wrap a socket function so that it fails the test instead of leaving the machine."""

    def guarded(*args, **kwargs):
        host = host_of(*args, **kwargs)
        if not is_local(host):
            pytest.fail(f"the test tried to reach {host}; use the archive fixture")
        return function(*args, **kwargs)

    return guarded


def _peer(_, address):
    return address[0] if isinstance(address, tuple) else None


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    (cache / "astropy").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.delenv("ASTROPY_CACHE_DIR", raising=False)
    if request.node.get_closest_marker("remote_data"):
        return
    monkeypatch.setenv("no_proxy", "*")  # A proxy on loopback would carry requests past the guard.
    lookup = local_only(socket.getaddrinfo, lambda host, *_, **__: host)
    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, local_only(getattr(socket.socket, name), _peer))
