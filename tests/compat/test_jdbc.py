"""pgjdbc on PostgreSQL, and Amazon's JDBC driver on the Redshift stand-in."""

import os
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import pytest

from compat.rebuild import REBUILD, assert_index_survives_only_through
from support import ROOT
from support.swap import TABLE
from support.vacuums import most_at_once

JARS = ROOT / "build/compat/jars"
ROWS = [f"row {n}" for n in range(1000)]
REPEATS = 7


@pytest.fixture(scope="module")
def jdbc(tmp_path_factory, ca):
    """Runs a scenario of Client.java over verified TLS, and returns the lines that it prints."""
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run(
        ["javac", "--release", "25", "-d", classes, Path(__file__).with_name("Client.java")],
        check=True,
    )

    def run(driver, endpoint, *arguments, **properties):
        login = {"user": endpoint.user, "password": endpoint.password}
        query = urlencode(login | {"sslmode": "verify-full", "sslrootcert": ca.cert} | properties)
        url = f"jdbc:{driver}://{endpoint.address}/{endpoint.dbname}?{query}"
        # With a hosts file, Java asks no name server.
        java = ["java", f"-Djdk.net.hosts.file={os.devnull}", "-cp", f"{classes}:{JARS}/*"]
        result = subprocess.run([*java, "Client", url, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run


@pytest.fixture
def pgjdbc(jdbc):
    return partial(jdbc, "postgresql")


@pytest.fixture
def amazon(jdbc):
    return partial(jdbc, "redshift")


@pytest.fixture
def redshift(start_fake_redshift, db, ca):
    db.sql("create table t (a int, b text); create table u ()")
    return start_fake_redshift(login="md5", tls=ca.issue())


@pytest.fixture
def redshift_gate(start_gate, redshift):
    return start_gate(redshift)


def test_pgjdbc_writes_a_batch_and_reads_by_cursor(pgjdbc, gate, tls_db):
    tls_db.sql(TABLE)
    assert pgjdbc(gate, "rows") == ROWS


@pytest.mark.parametrize("mode", ["extended", "simple"])
def test_pgjdbc_rebuild_in_one_batch_keeps_its_index(pgjdbc, gate, tls_db, mode):
    assert_index_survives_only_through(
        gate, tls_db, lambda endpoint: pgjdbc(endpoint, "batch", *REBUILD, preferQueryMode=mode)
    )


def test_pgjdbc_prepared_vacuum_takes_the_mutex_each_time(pgjdbc, gate, tls_db):
    tls_db.sql(TABLE)
    pgjdbc(gate, "repeat", "vacuum t")
    gate.wait_for("vacuum_finished", REPEATS)
    assert tls_db.vacuum_count("t") == REPEATS


def test_pgjdbc_timeout_cancels_a_running_query(pgjdbc, gate):
    assert pgjdbc(gate, "timeout", "select pg_sleep(600)") == ["57014", "usable"]


@pytest.mark.parametrize("login", ["md5", "digest"])
def test_amazon_driver_writes_a_batch_and_reads_it(amazon, redshift, redshift_gate, login):
    redshift.configure(login=login)
    assert amazon(redshift_gate, "rows") == ROWS


def test_amazon_driver_cannot_turn_on_compression(amazon, redshift, redshift_gate):
    for endpoint in (redshift, redshift_gate):
        amazon(endpoint, "repeat", "select 1", compression="lz4:1")
    asked = ["_pq_.compression" in startup.parameters for startup in redshift.startups()]
    assert asked == [True, False]


def test_amazon_driver_vacuums_queue_where_they_would_fail(
    amazon, redshift, redshift_gate, background
):
    redshift.configure(vacuum_seconds=None)
    first = background(amazon, redshift_gate, "repeat", "vacuum sort only t to 99 percent")
    redshift.wait_for_vacuum()
    with pytest.raises(AssertionError, match="VACUUM is running"):
        amazon(redshift, "repeat", "vacuum u")

    second = background(amazon, redshift_gate, "repeat", "vacuum u")
    redshift_gate.wait_for("vacuum_queued", table="u")
    redshift.configure(vacuum_seconds=0.05)
    redshift.release()
    first.result()
    second.result()
    assert len(redshift.refusals("collision")) == 1
    assert len(redshift.vacuums()) == 2 * REPEATS
    assert most_at_once(redshift.vacuums()) == 1


def test_amazon_driver_timeout_cancels_a_queued_vacuum(amazon, redshift, redshift_gate, background):
    redshift.configure(vacuum_seconds=None)
    holder = background(redshift_gate.sql, "vacuum t")
    redshift.wait_for_vacuum()
    assert amazon(redshift_gate, "timeout", "vacuum u") == ["57014", "usable"]
    redshift.release()
    holder.result()
    assert [vacuum.table for vacuum in redshift.vacuums()] == ["t"]
