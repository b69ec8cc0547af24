import os
import socket
from pathlib import Path

import hypothesis
import jax
import pytest

# libcurl would escape the socket guard below.
os.environ["YF_DISABLE_CURL_CFFI"] = "1"
jax.config.update("jax_num_cpu_devices", 4)
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        assert host in ("127.0.0.1", "::1", "localhost", None), f"a test reached for {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture(scope="session")
def shared():
    """A folder of real data and sample files beside the checkout, which not everyone has."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder
