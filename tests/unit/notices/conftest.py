import os

import pytest

from testcluster.receiver import receiving


@pytest.fixture
def receiver(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with receiving() as started:
        yield started
