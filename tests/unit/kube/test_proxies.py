import pytest

from triage.kube.proxies import proxy_for


@pytest.mark.parametrize(
    ("server", "exempt", "proxied"),
    [
        ("https://api.example.com:6443", "", True),
        ("https://api.example.com:6443", "other.example.org,.example.com", False),
        ("https://203.0.113.1", "example.com, 203.0.113.0/24", False),
        ("https://203.0.113.1", "198.51.100.0/24", True),
        ("https://127.0.0.1:6443", "", False),
        ("https://localhost:6443", "", False),
    ],
)
def test_the_environment_chooses_the_proxy(monkeypatch, server, exempt, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example.com:3128")
    monkeypatch.setenv("no_proxy", exempt)

    assert proxy_for(server) == ("http://proxy.example.com:3128" if proxied else None)
