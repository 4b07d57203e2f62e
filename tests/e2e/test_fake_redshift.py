"""The Redshift stand-in itself, with no proxy: other tests rely on what these establish."""

import pytest
import redshift_connector

from support import messages
from support.fake_redshift import CANNOT_RUN_CONCURRENTLY, VACUUM_IS_RUNNING
from support.vacuums import most_at_once
from support.wait import wait_until
from support.wire import LoginError, Wire

both_protocols = pytest.mark.parametrize("run", [Wire.query, Wire.extended])


@pytest.fixture
def tables(db):
    db.sql("create table a (n int); create table b (n int); create table c (n int)")


def begin_vacuum(fake_redshift, table):
    """Returns the connection of a VACUUM that has been admitted."""
    earlier = len(fake_redshift.vacuums())
    wire = fake_redshift.wire()
    wire.send(messages.query(f"vacuum {table}"))
    fake_redshift.wait_for_vacuum(earlier + 1)
    return wire


def test_looks_like_redshift(fake_redshift):
    wire = fake_redshift.wire(driver_version="1.0")
    assert wire.parameters["server_version"] == "8.0.2"
    assert "padb_version" in wire.parameters
    assert fake_redshift.startups()[0].parameters["driver_version"] == "1.0"
    assert wire.query(r"select 'it\'s; do'").rows == [(b"it's; do",)]
    assert fake_redshift.value("select %s::int", [7]) == 7


@pytest.mark.parametrize("login", ["password", "md5", "digest"])
def test_amazons_driver_logs_in(start_fake_redshift, login):
    fake_redshift = start_fake_redshift(login=login)
    with fake_redshift.connect_redshift() as connection:
        assert connection.cursor().execute("select 1, 'x'").fetchone() == [1, "x"]
    with pytest.raises(redshift_connector.InterfaceError, match="authentication failed"):
        fake_redshift.connect_redshift(password="wrong")


def test_token_login_over_tls(start_fake_redshift, ca):
    fake_redshift = start_fake_redshift(
        login="token", password="t" * 6000, tls=ca.issue(), require_tls=True
    )
    assert fake_redshift.wire(tls=True).query("select 1").rows == [(b"1",)]
    with pytest.raises(LoginError, match="authentication failed"):
        fake_redshift.wire(tls=True, password="wrong")
    with pytest.raises(LoginError, match="SSL off"):
        fake_redshift.wire()


@both_protocols
def test_takes_redshifts_vacuum_grammar(fake_redshift, db, tables, run):
    wire = fake_redshift.wire()
    forms = {
        "/* dbt */ VACUUM A;": "a",
        "vacuum full a to 100 percent": "a",
        "vacuum sort only public.a to 75 percent boost": "public.a",
        f'vacuum delete only "{db.dbname}"."public"."a"': "public.a",
        "vacuum reindex a": "a",
        "vacuum recluster a boost": "a",
        "vacuum delete only to 5 percent": None,
        "vacuum boost": None,
    }
    for sql in forms:
        assert run(wire, sql).tags == ["VACUUM"], sql
    assert [vacuum.table for vacuum in fake_redshift.vacuums()] == list(forms.values())
    assert db.vacuum_count("a") == len(forms)
    for sql in ("vacuum analyze a", "vacuum (full) a", "vacuum a, b"):
        assert run(wire, sql).sqlstates == ["42601"], sql


@both_protocols
def test_refuses_vacuum_in_a_transaction(fake_redshift, tables, run):
    wire = fake_redshift.wire()
    run(wire, "begin")
    replies = run(wire, "vacuum sort only a")
    assert (replies.sqlstates, replies.status) == (["25001"], "E")
    assert fake_redshift.vacuums() == []
    assert len(fake_redshift.refusals("in_transaction")) == 1


@both_protocols
@pytest.mark.parametrize("text", [VACUUM_IS_RUNNING, CANNOT_RUN_CONCURRENTLY])
def test_second_vacuum_fails(start_fake_redshift, tables, run, text):
    fake_redshift = start_fake_redshift(vacuum_seconds=None, collision_text=text)
    first, second = begin_vacuum(fake_redshift, "a"), fake_redshift.wire()
    assert [error["M"] for error in run(second, "vacuum b").errors] == [text]

    fake_redshift.configure(vacuum_seconds=0.1)
    fake_redshift.release()
    assert first.read_until().tags == ["VACUUM"]
    assert run(second, "vacuum b").tags == ["VACUUM"]
    a, b = fake_redshift.vacuums()
    assert a.ended <= b.started <= b.ended - 0.1


def test_slots_admit_different_tables_only(start_fake_redshift, tables):
    fake_redshift = start_fake_redshift(vacuum_seconds=None, vacuum_slots=2)
    begin_vacuum(fake_redshift, "a")
    for sql in ('vacuum "public".A', "vacuum"):
        assert fake_redshift.wire().query(sql).sqlstates == ["0A000"], sql
    begin_vacuum(fake_redshift, "b")
    assert fake_redshift.wire().query("vacuum c").sqlstates == ["0A000"]
    assert most_at_once(fake_redshift.vacuums()) == 2


def test_vacuum_ends_on_cancel_or_terminate_but_outlives_its_client(
    start_fake_redshift, db, tables
):
    fake_redshift = start_fake_redshift(vacuum_seconds=None)
    cancelled = begin_vacuum(fake_redshift, "a")
    cancelled.cancel()
    assert cancelled.read_until().sqlstates == ["57014"]

    terminated = begin_vacuum(fake_redshift, "a")
    cancelled.query(f"select pg_terminate_backend({terminated.pid})")
    assert terminated.read_until_closed().sqlstates == ["57P01"]

    begin_vacuum(fake_redshift, "a").close()
    assert cancelled.query("vacuum b").sqlstates == ["0A000"]
    fake_redshift.release()
    wait_until(lambda: fake_redshift.vacuums()[-1].outcome)
    assert [vacuum.outcome for vacuum in fake_redshift.vacuums()] == ["57014", "57P01", "ok"]
    assert db.vacuum_count("a") == 1


def test_other_statements_can_be_cancelled(fake_redshift, db, tables):
    wire = fake_redshift.wire()
    with db.locked("a", "access exclusive"):
        wire.send(messages.query("select * from a"))
        db.wait_until_blocked(wire.pid)
        wire.cancel()
        assert wire.read_until().sqlstates == ["57014"]


@both_protocols
def test_refuses_what_only_postgresql_has(fake_redshift, tables, run):
    wire = fake_redshift.wire()
    refused = [
        "do $$ begin end $$",
        "create unique index i on a (n)",
        "drop index if exists i",
        "alter index i rename to j",
        "select pg_catalog.pg_try_advisory_lock(1)",
        "select to_regclass('a')",
        "savepoint s",
        "copy a from stdin",
    ]
    for sql in refused:
        run(wire, "begin")
        assert run(wire, sql).status == "E", sql
        run(wire, "rollback")
    assert [refusal.sql for refusal in fake_redshift.refusals("unsupported")] == refused


def test_ends_idle_sessions(start_fake_redshift):
    fake_redshift = start_fake_redshift(idle_seconds=0.1)
    assert fake_redshift.wire().read_until_closed().sqlstates == ["57P05"]


def test_dbt_redshift_builds_the_example_until_its_vacuums_collide(
    start_fake_redshift, dbt_project, ca
):
    fake_redshift = start_fake_redshift(login="md5", tls=ca.issue())
    project = dbt_project()
    project.run(fake_redshift, adapter="redshift", threads=1)
    project.run(fake_redshift, adapter="redshift", threads=1, ca=ca.cert)
    assert {startup.tls for startup in fake_redshift.startups()} == {False, True}
    assert fake_redshift.refusals() == []

    fake_redshift.configure(vacuum_seconds=None)
    run = project.start(fake_redshift, adapter="redshift")
    wait_until(lambda: len(fake_redshift.refusals("collision")) == 3)
    fake_redshift.release()
    errors = run.wait(check=False).errors
    assert len(errors) == 3
    assert all(VACUUM_IS_RUNNING in message for message in errors.values())
