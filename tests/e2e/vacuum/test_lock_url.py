"""Connecting to the lock database: TLS, what stops ddlgate at start, the log, and --strict."""

import json
from datetime import timedelta

import psycopg
import pytest

from support.balancer import Balancer
from support.certs import Authority
from support.endpoint import LOOPBACK, PASSWORD
from support.postgres import free_port, program
from support.proxy import run_ddlgate
from support.vacuum_setup import assert_vacuumed, create_tables, start_query

PSQL = 'exec "$0" -X -h "$DDLGATE_HOST" -p "$DDLGATE_PORT" -U dbt -d "$1" -c "$2"'


@pytest.fixture
def home(tmp_path):
    """The environment of a user who has no ~/.postgresql."""
    return {"HOME": tmp_path}


def refusal(db, url, env):
    result = run_ddlgate("exec", "--upstream", db.address, "--lock-url", url, "true", env=env)
    assert result.returncode == 2
    assert PASSWORD not in result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("ddlgate: --lock-url: ")
    return line


@pytest.mark.parametrize(
    ("query", "env"),
    [("?sslmode=verify-full", {}), ("?sslrootcert=system", {}), ("", {"PGSSLMODE": "verify-full"})],
)
def test_verify_full_trusts_the_systems_roots(tls_db, ca, start_proxy, home, tmp_path, query, env):
    url = f"postgresql://scram_user:{PASSWORD}@localhost:{tls_db.port}/{tls_db.dbname}{query}"
    start_proxy(tls_db, "--lock-url", url, env=home | env | {"SSL_CERT_FILE": ca.cert}).wait_for(
        "lock_database_up"
    )
    others = {"SSL_CERT_FILE": Authority(tmp_path).cert}
    assert "certificate verify failed" in refusal(tls_db, url, home | env | others)


def test_roots_that_the_user_names_replace_the_systems(tls_db, ca, home, tmp_path):
    env = home | {"SSL_CERT_FILE": ca.cert}
    other = Authority(tmp_path).cert
    url = tls_db.conninfo(sslmode="verify-full")
    assert "verify failed" in refusal(tls_db, f"{url} sslrootcert={other}", env)
    assert "verify failed" in refusal(tls_db, url, env | {"PGSSLROOTCERT": other})

    services = tmp_path / "services"
    services.write_text(f"[locks]\nsslrootcert={other}\n")
    by_service = env | {"PGSERVICEFILE": services}
    assert "verify failed" in refusal(tls_db, f"{url} service=locks", by_service)

    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").write_bytes(other.read_bytes())
    assert "verify failed" in refusal(tls_db, url, env)


def test_tls_that_can_never_work_stops_it_at_start(db, tls_db, start_cluster, ca, home):
    misnamed = start_cluster(tls=ca.issue("other.test"))
    expired = start_cluster(tls=ca.issue(expires_in=timedelta(days=-1)))
    for lock_db, settings, cause in [
        (db, {"sslmode": "require"}, "does not support SSL"),
        (tls_db, {"sslmode": "verify-ca"}, "root certificate file"),
        (tls_db, {"sslmode": "verify-full", "sslrootcert": "/no/such"}, "root certificate file"),
        (misnamed, {"sslmode": "verify-full", "sslrootcert": ca.cert}, "does not match"),
        (expired, {"sslmode": "verify-full", "sslrootcert": ca.cert}, "verify failed"),
    ]:
        with pytest.raises(psycopg.OperationalError, match=cause):
            lock_db.connect(**settings)
        env = home | {"SSL_CERT_FILE": ca.cert}
        assert cause in refusal(db, lock_db.conninfo(**settings), env)


def test_a_server_that_fails_verification_never_gets_the_users_name(tls_db, home):
    url = tls_db.conninfo(user="password_user", sslmode="verify-full")
    start = tls_db.cluster.log_path.stat().st_size
    refusal(tls_db, url, home)
    log = tls_db.cluster.log(start)
    assert "ddlgate_ping" in log
    assert "password_user" not in log


def test_a_balancer_with_nothing_behind_it_does_not_stop_it(db, stoppable_db, start_proxy, cleanup):
    balancer = cleanup.enter_context(Balancer(stoppable_db))
    stoppable_db.cluster.stop()
    proxy = start_proxy(db, "--lock-url", balancer.conninfo())
    proxy.wait_for("lock_database_down")
    stoppable_db.cluster.start()
    proxy.wait_for("lock_database_up")


def test_libpq_prints_nothing_into_the_log(db, start_proxy, tmp_path):
    create_tables(db, "t")
    db.admin(f"alter database {db.dbname} set default_tablespace = no_such_tablespace")
    assert db.wire().greeting.notices
    passwords = tmp_path / "passwords"
    passwords.write_text(f"*:*:*:*:{PASSWORD}\n")
    passwords.chmod(0o644)
    env = {"PGPASSFILE": passwords}
    url = f"postgresql://{{}}@{db.address}/{db.dbname}"

    proxy = start_proxy(db, "--lock-url", url.format("dbt"), "--vacuum-slots", 2, env=env)
    assert_vacuumed(start_query(proxy, "vacuum t"))
    proxy.stop()

    assert "lock_database_up" in [json.loads(line)["event"] for line in proxy.log().splitlines()]
    assert "has group or world access" in refusal(db, url.format("scram_user"), env)


@pytest.mark.parametrize(
    ("options", "is_up", "sql", "status"),
    [
        (["--strict"], False, "vacuum t", 1),
        (["--strict"], False, "select 1", 0),
        (["--strict"], True, "vacuum t", 0),
        ([], False, "vacuum t", 0),
    ],
)
def test_strict_fails_if_a_vacuum_ran_outside_the_shared_mutex(db, options, is_up, sql, status):
    create_tables(db, "t")
    url = db.conninfo() if is_up else f"postgresql://{LOOPBACK}:{free_port()}/locks"
    command = ["sh", "-c", PSQL, program("psql"), db.dbname, sql]
    result = run_ddlgate(
        "exec", "--upstream", db.address, "--lock-url", url, *options, "--", *command
    )
    assert result.returncode == status
    assert ("vacuum_unshared fails the run" in result.stderr) == bool(status)
