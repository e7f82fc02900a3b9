import pytest

from triage.kube.proxies import proxy_for


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for name in ("HTTPS_PROXY", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("server", "exempt", "proxied"),
    [
        ("https://api.example.com:6443", "", True),
        ("https://api.example.com:6443", "other.example.org,.example.com", False),
        ("https://api.example.com:6443", "*.example.com", False),
        ("https://api.example.com:6443", "other.example.org, *", False),
        ("https://api.example.com:6443", "EXAMPLE.com:6443", False),
        ("https://api.example.com:6443", "example.com:443", True),
        ("https://api.example.com", "example.com:443", False),
        ("https://api.example.com", "ple.com", True),
        ("https://example.com", ".example.com", True),
        ("https://203.0.113.1", "example.com, 203.0.113.0/24", False),
        ("https://203.0.113.1", "198.51.100.0/24", True),
        ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", False),
        ("https://127.0.0.1:6443", "", False),
        ("https://localhost:6443", "", False),
    ],
)
def test_the_environment_chooses_the_proxy(monkeypatch, server, exempt, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example.com:3128")
    monkeypatch.setenv("no_proxy", exempt)

    assert proxy_for(server) == ("http://proxy.example.com:3128" if proxied else None)


def test_proxy_url_comes_first_and_then_the_upper_case_variable(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://lower.example.com")
    monkeypatch.setenv("HTTPS_PROXY", "http://upper.example.com")
    assert proxy_for("https://api.example.com") == "http://upper.example.com"
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for("https://api.example.com", "http://own.example.com") == "http://own.example.com"


def test_a_socks_proxy_is_refused_by_the_name_of_its_variable(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://proxy.example.com:1080")
    with pytest.raises(ValueError, match="HTTPS_PROXY is a SOCKS proxy"):
        proxy_for("https://api.example.com")
