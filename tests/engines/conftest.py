"""The same fixtures as the end-to-end tests, for tests that run a real engine from its own environment."""

from tests.e2e.conftest import *  # noqa: F403  # pytest finds fixtures and hooks by their names in this module
