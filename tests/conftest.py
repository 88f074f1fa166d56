import socket
from pathlib import Path

import curl_cffi
import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Real vendor prices, which may not be redistributed and so live beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("no real prices beside the checkout")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    connect = socket.socket.connect

    def refuse(*args, **kwargs):
        raise AssertionError("a test tried to use the network")

    def loopback_only(self, address):
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
            refuse()
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", loopback_only)
    monkeypatch.setattr(curl_cffi.Curl, "perform", refuse)
