"""ddlgate in front of the Redshift stand-in. None of this has run on a real cluster."""

import pytest

from support import messages
from support.fake_redshift import CANNOT_RUN_CONCURRENTLY, VACUUM_IS_RUNNING
from support.vacuums import most_at_once
from support.wait import wait_until
from support.wire import Wire

both_protocols = pytest.mark.parametrize("run", [Wire.query, Wire.extended])


@pytest.fixture
def fake_redshift(start_fake_redshift, db):
    """Its VACUUMs last until they are released."""
    db.sql("create table a (n int primary key); create table b (n int)")
    return start_fake_redshift(vacuum_seconds=None)


@pytest.fixture
def proxy(start_proxy, fake_redshift):
    return start_proxy(fake_redshift)


def begin_vacuum(fake_redshift, endpoint):
    endpoint.wire().send(messages.query("vacuum b"))
    fake_redshift.wait_for_vacuum()


def let_vacuums_finish(fake_redshift):
    fake_redshift.configure(vacuum_seconds=0)
    fake_redshift.release()


def test_compression_is_taken_out_of_the_start_up_packet(proxy, fake_redshift):
    kept = {"driver_version": "Redshift JDBC Driver", "client_protocol_version": "2"}
    for endpoint in (fake_redshift, proxy):
        endpoint.wire(**{"_pq_.compression": "lz4"}, **kept)
    direct, proxied = (startup.parameters for startup in fake_redshift.startups())
    assert direct.pop("_pq_.compression") == "lz4"
    assert proxied == direct


@pytest.mark.parametrize(
    ("name", "value", "is_redshift"),
    [
        ("padb_version", "1.0.1", True),
        ("server_version", "8.0.2", True),
        ("server_version", "18.0", False),
    ],
)
def test_either_parameter_marks_redshift(fake_server, start_proxy, name, value, is_redshift):
    client, server = fake_server.take_login(
        start_proxy(fake_server, "--upstream-sslmode", "disable")
    )
    server.read_packet()
    server.send(messages.authentication(messages.AUTH_OK), messages.parameter_status(name, value))
    server.send(messages.ready())
    client.read_until()
    rename = messages.query("alter table s.x rename to x__dbt_backup")
    client.send(rename)
    assert (bytes(server.read()) == rename) == is_redshift
    server.close()


@both_protocols
def test_no_sql_of_postgresqls_is_sent(proxy, fake_redshift, db, run):
    swap = [
        "begin",
        f'create table "{db.dbname}"."public"."a__dbt_tmp" (n int constraint named primary key)',
        f'alter table "{db.dbname}"."public"."a" rename to "a__dbt_backup"',
        f'alter table "{db.dbname}"."public"."a__dbt_tmp" rename to "a"',
        "commit",
        f'drop table if exists "{db.dbname}"."public"."a__dbt_backup" cascade',
    ]
    wire = proxy.wire(application_name="dbt")
    for sql in swap:
        assert run(wire, sql).errors == [], sql
    wire.close()
    proxy.stop()
    assert fake_redshift.statements() == swap


@both_protocols
def test_every_form_of_vacuum_takes_the_mutex(proxy, fake_redshift, db, background, run):
    forms = [
        "vacuum",
        "VACUUM A;",
        "/* dbt */ -- hook\n vacuum full a to 100 percent",
        "vacuum sort only public.a to 75 percent boost",
        f'vacuum delete only "{db.dbname}"."public"."a"',
        "vacuum reindex a",
        "vacuum recluster a boost",
        "vacuum delete only to 5 percent",
        "vacuum boost",
    ]
    begin_vacuum(fake_redshift, proxy)
    waiters = [background(run, proxy.wire(), sql) for sql in forms]
    proxy.wait_for("vacuum_queued", count=len(forms))
    let_vacuums_finish(fake_redshift)
    assert [waiter.result().tags for waiter in waiters] == [["VACUUM"]] * len(forms)
    assert fake_redshift.refusals() == []


def test_backslash_cannot_make_a_vacuum_out_of_a_string(proxy, fake_redshift):
    begin_vacuum(fake_redshift, proxy)
    replies = proxy.wire(application_name="dbt").query(r"select 'it\'; vacuum public.a; --'")
    assert replies.rows == [(b"it'; vacuum public.a; --",)]
    fake_redshift.release()


@both_protocols
@pytest.mark.parametrize("text", [VACUUM_IS_RUNNING, CANNOT_RUN_CONCURRENTLY])
def test_vacuum_that_bypassed_the_proxy_is_waited_out(proxy, fake_redshift, background, run, text):
    fake_redshift.configure(collision_text=text)
    begin_vacuum(fake_redshift, fake_redshift)
    direct, wire = fake_redshift.wire(), proxy.wire()
    assert run(direct, "vacuum sort only a").errors[0]["M"] == text

    replies = background(run, wire, "vacuum sort only a")
    proxy.wait_for("vacuum_retry", attempt=2)
    let_vacuums_finish(fake_redshift)
    assert replies.result() == run(direct, "vacuum sort only a")
    assert replies.result().tags == ["VACUUM"]
    assert run(wire, "select 1").rows == [(b"1",)]


@both_protocols
def test_retrying_vacuum_can_be_cancelled(proxy, fake_redshift, background, run):
    begin_vacuum(fake_redshift, fake_redshift)
    wire = proxy.wire()
    replies = background(run, wire, "vacuum a")
    proxy.wait_for("vacuum_retry")
    wire.cancel()
    assert (replies.result().sqlstates, replies.result().status) == (["57014"], "I")

    let_vacuums_finish(fake_redshift)
    assert run(wire, "vacuum b").tags == ["VACUUM"]
    assert [vacuum.table for vacuum in fake_redshift.vacuums()] == ["b", "b"]


def test_amazons_driver_is_retried_when_it_sends_no_sql(proxy, fake_redshift, background):
    """The second time, it only binds the statement that it prepared."""
    with proxy.connect_redshift() as connection:
        cursor = connection.cursor()
        fake_redshift.configure(vacuum_seconds=0)
        cursor.execute("vacuum delete only a")
        fake_redshift.configure(vacuum_seconds=None)
        fake_redshift.wire().send(messages.query("vacuum b"))
        fake_redshift.wait_for_vacuum(2)

        again = background(cursor.execute, "vacuum delete only a")
        proxy.wait_for("vacuum_retry")
        let_vacuums_finish(fake_redshift)
        again.result()
        assert cursor.execute("select 1").fetchone() == [1]
    assert [vacuum.table for vacuum in fake_redshift.vacuums()] == ["a", "b", "a"]


def test_other_errors_are_not_retried(proxy, fake_redshift):
    let_vacuums_finish(fake_redshift)
    assert proxy.wire().query("vacuum absent").sqlstates == ["42P01"]
    assert len(fake_redshift.vacuums()) == 1


def test_dbt_redshift_fails_directly_and_passes_through_ddlgate(
    start_fake_redshift, start_proxy, dbt_project, ca
):
    fake_redshift = start_fake_redshift(
        login="digest", tls=ca.issue(), require_tls=True, vacuum_seconds=None
    )
    project = dbt_project()
    run = project.start(fake_redshift, adapter="redshift", ca=ca.cert)
    wait_until(
        lambda: len(fake_redshift.refusals()) == 3, "three VACUUMs to be refused", timeout=120
    )
    fake_redshift.release()
    errors = run.wait(check=False).errors
    assert [VACUUM_IS_RUNNING in message for message in errors.values()] == [True] * 3

    proxy = start_proxy(
        fake_redshift, "--upstream-sslmode", "verify-full", "--upstream-ca", ca.cert
    )
    run = project.start(proxy, adapter="redshift", ca=proxy.wait_for("certificate")["path"])
    proxy.wait_for("vacuum_queued", count=3, timeout=120)
    let_vacuums_finish(fake_redshift)
    run.wait()
    assert len(fake_redshift.refusals()) == 3
    assert [vacuum.outcome for vacuum in fake_redshift.vacuums()[1:]] == ["ok"] * 4
    assert most_at_once(fake_redshift.vacuums()) == 1
    nodes = {event["node"] for event in proxy.events("vacuum_started")}
    assert nodes == {
        f"model.shop.{n}" for n in ("customers", "daily_sales", "orders", "product_sales")
    }


def test_dbt_redshift_without_autocommit_gets_its_vacuums(
    start_fake_redshift, start_proxy, dbt_project
):
    fake_redshift = start_fake_redshift()
    hook = "{{ config(materialized='table', post_hook='vacuum sort only {{ this }}') }}"
    project = dbt_project({"models/one.sql": hook + "select 1 as n"})
    options = {"adapter": "redshift", "autocommit": False}
    assert "transaction" in project.run(fake_redshift, check=False, **options).errors["one"]

    project.run(start_proxy(fake_redshift), **options)
    assert [(vacuum.table, vacuum.outcome) for vacuum in fake_redshift.vacuums()] == [
        ("shop.one", "ok")
    ]
    assert fake_redshift.refusals("unsupported") == []
