from tests.e2e.faults.conftest import new_proxy, proxied, proxy  # noqa: F401  # pytest finds fixtures by name
