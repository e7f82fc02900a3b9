"""The same fixtures as the end-to-end tests, for tests that run one at a time on a cluster of their own."""

from tests.e2e.conftest import *  # noqa: F403  # pytest finds fixtures and hooks by their names in this module
