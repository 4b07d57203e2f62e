"""The end-to-end tests' fixtures, and a set-up like that of a managed PostgreSQL."""

import pytest

from e2e.conftest import *  # noqa: F403


@pytest.fixture
def start_gate(start_proxy, ca):
    """Like start_proxy, with certificates from ca on both legs."""
    pair = ca.issue()
    options = ["--tls-cert", pair.cert, "--tls-key", pair.key]
    options += ["--upstream-sslmode", "verify-full", "--upstream-ca", ca.cert]
    return lambda upstream: start_proxy(upstream, *options)


@pytest.fixture
def gate(start_gate, tls_db):
    """ddlgate in front of tls_db, for a user who logs in by SCRAM."""
    tls_db.user = "scram_user"
    return start_gate(tls_db)
