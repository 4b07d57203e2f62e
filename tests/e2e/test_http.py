"""What --http serves."""

import socket
import subprocess
from contextlib import ExitStack

import pytest

from support import messages
from support.endpoint import LOOPBACK
from support.postgres import free_port
from support.vacuum_setup import obstruct
from support.wait import TIMEOUT, wait_until

HTTP = ("--http", f"{LOOPBACK}:0")


@pytest.fixture
def proxy(start_proxy, db):
    db.sql("create table a (n int); create table b (n int)")
    return start_proxy(db, *HTTP)


def connect_to_http(proxy):
    host, port = proxy.wait_for("http_listening")["address"].split(":")
    return socket.create_connection((host, port), TIMEOUT)


def values(proxy, *names):
    metrics = proxy.metrics()
    return [metrics[f"ddlgate_{name}"] for name in names]


def test_promtool_accepts_the_metrics(proxy):
    proxy.sql("vacuum a")
    response = proxy.get("/metrics")
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=response.text, capture_output=True, text=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    assert all(name.startswith("ddlgate_") for name in proxy.metrics())


def test_health_and_other_paths(proxy):
    paths = ["/healthz", "/readyz", "/readyz?verbose=1", "/", "/metrics/more"]
    assert [proxy.get(path).status for path in paths] == [200, 200, 200, 404, 404]
    assert proxy.get("/healthz", "HEAD").status == 200
    assert proxy.get("/metrics", "POST").status == 405
    assert proxy.get("/status").getheader("Content-Type") == "application/json"


def test_connections_bytes_and_statements_are_counted(proxy):
    wire = proxy.wire()
    names = ['bytes_total{from="client"}', 'bytes_total{from="warehouse"}']
    sent, received = values(proxy, *names)
    requests = [messages.query(sql) for sql in ("select 1", "select 2", "selec 3")]
    replies = [reply for request in requests for reply in wire.exchange(request)]
    sent += len(b"".join(requests))
    received += len(b"".join(map(bytes, replies)))
    assert values(proxy, *names) == [sent, received]

    statements = [f'statements_total{{result="{result}"}}' for result in ("parsed", "unparsed")]
    assert values(proxy, *statements, "connections") == [2, 1, 1]
    wire.close()
    wait_until(lambda: values(proxy, "connections", "connections_accepted_total") == [0, 1])


def test_queue_is_shown_while_it_lasts_and_timed_afterwards(proxy, db):
    first, second = proxy.wire(), proxy.wire()
    db.sql("insert into a default values")
    with obstruct(db, "a"):
        first.send(messages.query("vacuum a"))
        db.wait_until_blocked(first.pid)
        second.send(messages.query('/* {"app": "dbt", "node_id": "model.shop.b"} */ vacuum b'))
        wait_until(lambda: values(proxy, "vacuum_oldest_wait_seconds") >= [1], "the wait to grow")
        assert values(proxy, "vacuum_running", "vacuum_queue_depth") == [1, 1]
        status = proxy.status()
    [holder], [waiter] = status["holders"], status["waiters"]
    assert (holder["pid"], holder["table"]) == (first.pid, "a")
    assert (waiter["pid"], waiter["table"], waiter["node"]) == (second.pid, "b", "model.shop.b")
    assert holder["ran_ms"] >= waiter["waited_ms"] >= 1000

    second.read_until()
    assert proxy.status()["holders"] == proxy.status()["waiters"] == []
    assert values(proxy, "vacuum_queue_depth", "vacuum_oldest_wait_seconds") == [0, 0]
    for histogram in ("vacuum_wait_seconds", "vacuum_run_seconds"):
        parts = ["_count", '_bucket{le="+Inf"}', '_bucket{le="0.1"}', "_sum"]
        count, everything, quick, total = values(proxy, *(histogram + part for part in parts))
        assert count == everything == 2 > quick
        assert total >= 1


def test_rewrites_and_missing_indexes_are_counted(proxy, db):
    db.sql("create index kept on a (n); create index lost on a ((-n))")
    with proxy.connect(application_name="dbt", autocommit=False) as connection:
        connection.execute("alter table public.a rename to a__dbt_backup")
        connection.execute("alter table public.b rename to a")
        connection.execute("create index kept on a (n)")
    proxy.wait_for("index_missing")
    names = ["rewrites_total", "indexes_freed_total", "indexes_missing_total"]
    assert values(proxy, *names) == [1, 2, 1]


def test_retries_are_counted(start_proxy, start_fake_redshift):
    fake_redshift = start_fake_redshift(vacuum_seconds=None)
    proxy = start_proxy(fake_redshift, *HTTP)
    fake_redshift.wire().send(messages.query("vacuum"))
    fake_redshift.wait_for_vacuum()
    wire = proxy.wire()
    wire.send(messages.query("vacuum"))
    proxy.wait_for("vacuum_retry")
    fake_redshift.configure(vacuum_seconds=0)
    fake_redshift.release()
    wire.read_until()
    assert values(proxy, "vacuum_retries_total") == [len(fake_redshift.refusals("collision"))]


def test_lock_databases_state_is_shown(proxy, start_proxy, db):
    def state(proxy):
        gauges = values(proxy, "lock_database_configured", "lock_database_up")
        return proxy.status()["lock_database"], gauges

    assert state(proxy) == (None, [0, 0])
    for port, word, up in [(db.port, "up", 1), (free_port(), "down", 0)]:
        url = f"postgresql://{db.user}@{LOOPBACK}:{port}/{db.dbname}"
        sharing = start_proxy(db, *HTTP, "--lock-url", url)
        sharing.wait_for(f"lock_database_{word}")
        assert state(sharing) == (word, [1, up])


def test_garbage_and_unfinished_requests_harm_nobody(proxy):
    with connect_to_http(proxy) as garbled, connect_to_http(proxy) as unfinished:
        garbled.sendall(bytes(range(256)) + b"\r\n\r\n")
        unfinished.sendall(b"GET /metrics HTTP/1.1\r\n")
        assert proxy.get("/healthz").status == 200
        assert proxy.value("select 1") == 1


def test_answers_again_after_a_crowd_of_idle_connections(proxy):
    before = proxy.descriptor_count()
    with ExitStack() as crowd:
        for _ in range(40):
            crowd.enter_context(connect_to_http(proxy))
        wait_until(lambda: proxy.descriptor_count() > before + 10, "connections to be accepted")
        assert proxy.value("select 1") == 1
    assert proxy.get("/healthz").status == 200
