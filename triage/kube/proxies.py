"""The proxy that `proxy-url`, or else HTTPS_PROXY and NO_PROXY, choose for a server, as they do for kubectl."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit


def proxy_for(server: str, proxy_url: str = "") -> str | None:
    """Raise ValueError for a proxy that we cannot use. Its message leaves out the URL, which may hold a password."""
    url, source = urlsplit(server), "proxy-url"
    if not (proxy := proxy_url):
        source, host = f"{url.scheme.upper()}_PROXY", url.hostname or ""
        port = url.port or (443 if url.scheme == "https" else 80)
        exempt = any(_exempts(each.strip(), host, port) for each in _variable("NO_PROXY").lower().split(","))
        if not (proxy := _variable(source)) or exempt or is_loopback(host):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
    if proxy.lower().startswith("socks"):
        advice = "use an HTTP proxy, or give the address of a `kubectl proxy` as the server"
        raise ValueError(f"{source} is a SOCKS proxy (socks5), which is not supported; {advice}")
    with suppress(ValueError):
        if (parts := urlsplit(proxy)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return _for_aiohttp(parts)
    raise ValueError(f"{source} is not a URL such as http://proxy.example.com:3128")


def without_passwords(message: str) -> str:
    """aiohttp quotes a proxy's whole URL when the proxy refuses a connection."""
    return re.sub(r"://[^/\s]*@", "://", message)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _for_aiohttp(proxy: SplitResult) -> str:
    """Spell the user and password so that aiohttp sends the bytes that kubectl does.

    Both send `user:password`, but aiohttp encodes it as Latin-1 and allows no colon in the user.
    """
    if proxy.username is None:
        return proxy.geturl()
    sent = unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}").decode("latin-1")
    user, password = (quote(each, safe="") for each in sent.split(":", 1))
    return f"{proxy.scheme}://{user}:{password}@{proxy.netloc.rpartition('@')[2]}"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _exempts(entry: str, host: str, port: int) -> bool:
    """An entry is `*`, a network, or an address or domain with or without a port."""
    if entry == "*":
        return True
    name = entry.removesuffix(f":{port}").strip("[]")
    for each in (entry, name):
        with suppress(ValueError):  # one of the two is a name
            return ip_address(host) in ip_network(each, strict=False)
    if name.startswith((".", "*.")):  # These stand for the subdomains only.
        return host.endswith(name.removeprefix("*"))
    return bool(name) and f".{host}".endswith(f".{name}")
