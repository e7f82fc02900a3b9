"""The JobSet CRD, which the tests of this folder share across workers."""

import fcntl

import pytest

from tests.e2e.workloads import job_sets


@pytest.fixture
def crd_lock(cluster):
    """A file that every worker can lock: shared to use the CRD, exclusive to remove it."""
    with cluster.kubeconfig.open() as file:
        yield file


@pytest.fixture
def job_set_crd(api, crd_lock):
    fcntl.flock(crd_lock, fcntl.LOCK_SH)
    job_sets.install_crd(api)


@pytest.fixture
def no_job_set_crd(api, crd_lock):
    fcntl.flock(crd_lock, fcntl.LOCK_EX)
    job_sets.remove_crd(api)
