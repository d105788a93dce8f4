"""Where a key and the items may go. Only loopback is ever connected to."""

import json
import socket

import pytest

from confdiff_jax._support.errors import InputError
from tests.asking.conftest import faithful

openai = pytest.importorskip("openai")
FOR_OPENAI = {
    "OPENAI_API_KEY": "secret-key",
    "OPENAI_ADMIN_KEY": "secret-admin",
    "OPENAI_ORG_ID": "secret-org",
    "OPENAI_PROJECT_ID": "secret-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: secret-header",
}


@pytest.fixture(autouse=True)
def _openai_s_settings(server, monkeypatch):
    for name, value in FOR_OPENAI.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("key", ["", "ours"])
def test_another_server_gets_nothing_that_is_meant_for_openai(ask, server, monkeypatch, key):
    monkeypatch.setenv("CONFDIFF_API_KEY", key)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret\nAuthorization: secret")
    ask("--limit 1")
    assert "secret" not in json.dumps(server.requests)
    assert server.requests[0]["key"] == ("Bearer ours" if key else None)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_never_proxied(ask, server, monkeypatch, host):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # It does not listen, so a request to it fails.
        for name in ("http_proxy", "all_proxy", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        ask(f"--limit 1 --url http://{host}:{server.server_port}/v1")
    assert len(server.requests) == 1


@pytest.fixture
def sent(monkeypatch):
    """The headers of each request, which is answered here and never connects."""
    httpx, headers = pytest.importorskip("httpx2"), []

    def answer(request):
        headers.append(dict(request.headers))
        return httpx.Response(200, json=faithful(json.loads(request.content))[1])

    def client(**options):
        return httpx.Client(**options | {"trust_env": False}, transport=httpx.MockTransport(answer))

    monkeypatch.setattr(openai, "DefaultHttpxClient", client)
    return headers


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://api.openai.com@example.org/v1", False),
        ("https://example.org/api.openai.com/v1", False),
    ],
)
def test_only_openai_s_own_https_address_gets_its_key_and_ids(ask, sent, url, is_openai):
    ask(f"--limit 1 --url {url}")
    (headers,) = map(str, sent)
    assert ("secret" in headers) == is_openai
    assert all(f"secret-{name}" in headers for name in ("key", "org", "project")) == is_openai


def test_a_key_crosses_no_network_in_the_clear(ask, sent, monkeypatch):
    monkeypatch.setenv("CONFDIFF_API_KEY", "ours")
    assert "CONFDIFF_API_KEY" in ask("--url http://example.org/v1", code=2) and not sent
    ask("--limit 1 --url https://example.org/v1")
    assert sent[0]["authorization"] == "Bearer ours"


def test_loopback_is_known_however_it_is_spelled(monkeypatch):
    from confdiff_jax.collecting.asking.address import Address

    monkeypatch.setenv("CONFDIFF_API_KEY", "ours")
    for host in (
        "LOCALHOST.",
        "127.1",
        "127.0.0.2:80",
        "[::1]:80",
        "[::ffff:127.0.0.1]",
        "0.0.0.0",
    ):
        assert Address.of(f"http://{host}/v1").is_loopback
    for host in ("localhost.example.org", "127.0.0.1.example.org", "localhost@192.0.2.1"):
        with pytest.raises(InputError, match="https://"):
            Address.of(f"http://{host}/v1")
