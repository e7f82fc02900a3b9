"""The proxy that HTTPS_PROXY and NO_PROXY choose for the API server, as they do for kubectl."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(server: str) -> str | None:
    url, proxies = urlsplit(server), getproxies()
    proxy, host = proxies.get(url.scheme), url.hostname or ""
    if not proxy or host == "localhost" or proxy_bypass(url.netloc):
        return None
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):  # one of the two is a name
            if ip_address(host) in ip_network(exempt.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
