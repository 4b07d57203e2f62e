"""Models that stage their rows before any statement has shown which table they build."""

import pytest

from support.jobs import Build, closed, wait_until_blocked
from support.wait import TIMEOUT


@pytest.mark.parametrize(
    ("warehouse", "begin"),
    [
        ("postgres", ["BEGIN"]),
        ("postgres", []),
        ("redshift", []),
    ],
    indirect=["warehouse"],
)
@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("header", ["", "set timezone = 'UTC';"], ids=["plain", "sql_header"])
def test_rows_staged_through_a_view_are_staged_again(
    db, warehouse, gateway, background, begin, waits, header
):
    db.sql("create view missing as select 1 as id except table shop.orders")

    def overlap(endpoint):
        first, second = Build(endpoint), Build(endpoint)
        assert first.run("BEGIN") + first.stage("table missing") + first.append() == []
        stage = f"{header} create temporary table {second.staging} as table missing"
        assert second.run(*begin, stage) == []
        assert waits or first.run("COMMIT") == []
        rest = background(lambda: second.list_columns() + second.append() + second.run("COMMIT"))
        if waits and endpoint is gateway:
            gateway.wait_for("model_waiting")
        assert first.run("COMMIT") + rest.result(TIMEOUT) == []
        return db.sql("delete from shop.orders returning id")

    assert overlap(warehouse) == [(1,), (1,)]
    assert overlap(gateway) == [(1,)]


STAGE = "create temporary table {0}"
CONSUME = "with taken as (delete from queue returning id) table taken"


@pytest.mark.parametrize(
    "texts",
    [
        ["BEGIN", f"{STAGE} as (select pop())"],
        [f"{STAGE} as (select pop())"],
        ["BEGIN", f"{STAGE} as ({CONSUME})"],
        [f"{STAGE} as ({CONSUME})"],
        [f"{STAGE} (id int); insert into {{0}} select pop()"],
        ["BEGIN", f"{STAGE} as (select pop())", "COMMIT"],
        [f"set timezone = 'UTC'; {STAGE} as (select pop())"],
        [f"{STAGE} as table queue", "delete from queue"],
        [f"{STAGE} (id int)", "insert into {0} table queue", "insert into {0} select 3 limit 0"],
        [f"{STAGE} as values (2), (3)", "delete from {0} where column1 = 3"],
        [f"{STAGE} as select 2, 3 as spare", "alter table {0} drop column spare"],
        ["select id as id into temporary {0} from queue"],
    ],
    ids=[
        "pop",
        "pop, autocommit",
        "with",
        "with, autocommit",
        "pop, contract",
        "pop, committed",
        "pop, sql_header",
        "separate delete",
        "inserts",
        "delete",
        "alter",
        "into",
    ],
)
def test_rows_that_one_query_cannot_bring_back_are_not_staged_again(db, proxy, texts):
    db.sql("create table queue (id int)")
    db.sql("create function pop() returns int language sql as 'delete from queue returning id'")

    for endpoint in (db, proxy):
        db.sql("truncate queue, shop.orders; insert into queue values (2)")
        build = Build(endpoint)
        assert build.run(*(sql.format(build.staging) for sql in texts)) == []
        assert Build(endpoint).increment() == []
        assert build.list_columns() + build.append() + build.run("COMMIT") == []
        assert db.sql("table shop.orders order by 1") == [(1,), (2,)]


RECORDED = "with noted as (insert into notes default values) table missing"
WRITING = {
    "with": [f"{STAGE} as ({RECORDED})"],
    "with on a temporary table": [
        "create temporary table notes ()",
        f"{STAGE} as ({RECORDED})",
    ],
    "function": [f"{STAGE} as select id from missing, note()"],
    "contract": [f"{STAGE} (id int); insert into {{0}} select id from missing, note()"],
    "other write": [f"{STAGE} as table missing", "insert into notes default values"],
}
RESHAPING = {
    "second insert": [
        f"{STAGE} (id int)",
        "insert into {0} select 3 limit 0",
        "insert into {0} table missing",
    ],
    "delete": [f"{STAGE} as table missing", "delete from {0} where id = 3"],
    "alter": [f"{STAGE} as table missing", "alter table {0} alter id type bigint"],
}
UNREPEATABLE = WRITING | RESHAPING


@pytest.mark.parametrize("waits", [True, False], ids=["waits", "follows"])
@pytest.mark.parametrize(
    ("warehouse", "kind", "begin"),
    [("postgres", kind, ["BEGIN"]) for kind in UNREPEATABLE]
    + [("redshift", kind, ["BEGIN"]) for kind in (*RESHAPING, "other write")]
    + [(warehouse, kind, []) for warehouse in ("postgres", "redshift") for kind in RESHAPING],
    indirect=["warehouse"],
)
def test_stale_rows_that_cannot_be_staged_again_are_refused(
    db, warehouse, gateway, background, kind, begin, waits
):
    db.sql("create view missing as select 1 as id except table shop.orders")
    db.sql("create table notes ()")
    db.sql("create function note() returns void language sql as 'insert into notes default values'")

    def stage(endpoint):
        build = Build(endpoint)
        assert build.run(*begin, *(sql.format(build.staging) for sql in UNREPEATABLE[kind])) == []
        return build

    def overlap(endpoint):
        first = Build(endpoint)
        assert first.run("BEGIN") + first.stage() + first.append() == []
        second = stage(endpoint)
        assert waits or first.run("COMMIT") == []
        rest = background(second.complete)
        if waits and endpoint is gateway:
            gateway.wait_for("model_waiting")
        assert first.run("COMMIT") == []
        sqlstates = rest.result(TIMEOUT) + second.run("ROLLBACK")
        return sqlstates, db.sql("delete from shop.orders returning id")

    assert overlap(warehouse) == ([], [(1,), (1,)])
    assert overlap(gateway) == (["40001"], [(1,)])
    assert stage(gateway).complete() == []
    assert db.sql("table shop.orders") == [(1,)]


@pytest.mark.parametrize("begin", [["BEGIN"], []], ids=["block", "autocommit"])
def test_a_build_in_one_message_is_refused_only_after_an_overlap(db, proxy, background, begin):
    db.sql("create view missing as select 1 as id from gate except table shop.orders")
    db.sql("create table notes (); insert into gate default values")

    def build_in_one_message(endpoint):
        build = Build(endpoint)
        stage = f"create temporary table {build.staging} as ({RECORDED})"
        append = f"insert into {build.this} table {build.staging}"
        return build.run(*begin, f"{stage}; {append}", "COMMIT") + build.run("ROLLBACK")

    def overlap(endpoint):
        first = Build(endpoint)
        assert first.run("BEGIN") + first.stage() + first.append() == []
        second = background(build_in_one_message, endpoint)
        proxy.wait_for("model_waiting") if endpoint is proxy else second.result(TIMEOUT)
        assert first.run("COMMIT") == []
        return second.result(TIMEOUT), db.sql("delete from shop.orders returning id")

    assert overlap(db) == ([], [(1,), (1,)])
    assert overlap(proxy) == (["40001"], [(1,)])
    assert build_in_one_message(proxy) == []
    assert db.sql("table shop.orders") == [(1,)]


def test_a_query_that_takes_from_a_queue_and_reads_the_model_is_refused(db, proxy):
    db.sql("create table queue as select 2 as id")
    db.sql("create function pop() returns int language sql as 'delete from queue returning id'")
    db.sql("create view fresh as select pop() as id except table shop.orders")
    build = Build(proxy)
    assert build.run("BEGIN") + build.stage("table fresh") == []
    assert Build(proxy).increment() == []

    assert build.list_columns() == ["40001"]
    assert build.run("ROLLBACK") == []
    assert db.sql("table queue") == [(2,)]


QUEUE = """
create table queue (id int);
create view missing as select 1 as id from gate except table shop.orders;
insert into gate default values;
create function pop() returns int language sql as 'delete from queue returning id';
create function drain() returns int language plpgsql
    as 'declare id int := (table queue); begin truncate queue; return id; end';
create procedure purge() language sql as 'delete from queue';
"""
COPY_QUEUE = f"{STAGE} as table missing union table queue"
CONSUMING = {
    "with": [f"{STAGE} as ({CONSUME} union table missing)"],
    "function": [f"{STAGE} as table missing union select pop()"],
    "truncating function": [f"{STAGE} as table missing union select drain()"],
    "contract": [f"{STAGE} (id int); insert into {{0}} table missing union select pop()"],
    "commit": ["BEGIN", f"{STAGE} as table missing union select pop()", "COMMIT"],
    "delete": [COPY_QUEUE, "delete from queue"],
    "select": [COPY_QUEUE, "select pop()"],
    "call": [COPY_QUEUE, "call purge()"],
}


def consume(build, kind):
    return build.run(*(sql.format(build.staging) for sql in CONSUMING[kind]))


@pytest.mark.parametrize("waits", [True, False], ids=["waits", "follows"])
@pytest.mark.parametrize(
    ("warehouse", "kind"),
    [("postgres", kind) for kind in CONSUMING] + [("redshift", "delete"), ("redshift", "call")],
    indirect=["warehouse"],
)
def test_a_model_that_has_consumed_rows_for_good_goes_on_as_it_does_directly(
    db, warehouse, start_proxy, background, kind, waits
):
    db.sql(QUEUE)
    proxy = start_proxy(warehouse, "--build-wait-limit", "1ms")

    for endpoint in (warehouse, proxy):
        db.sql("truncate shop.orders; insert into queue values (2)")
        first, second = Build(endpoint), Build(endpoint)
        assert first.run("BEGIN") + first.stage() + first.append() + consume(second, kind) == []
        assert waits or first.run("COMMIT") == []
        rest = background(second.complete)
        if waits and endpoint is proxy:
            proxy.wait_for("model_waiting")
            assert Build(proxy).stage() == ["55P03"]
        assert first.run("COMMIT") + rest.result(TIMEOUT) == []
        assert db.sql("table shop.orders order by 1") == [(1,), (1,), (2,)]


@pytest.mark.parametrize("kind", [kind for kind in CONSUMING if kind != "call"])
def test_stale_rows_are_refused_before_their_consumption_is_committed(db, proxy, background, kind):
    db.sql(QUEUE)
    db.sql(
        "create function wait() returns int language plpgsql"
        " as 'begin perform from start_gate; return 1; end';"
        "create or replace view missing as select wait() as id except table shop.orders"
    )

    def overlap(endpoint):
        db.sql("truncate shop.orders; insert into queue values (2)")
        late = Build(endpoint)
        with closed(db, "start_gate"):
            rest = background(lambda: consume(late, kind) or late.complete())
            wait_until_blocked(db, 1)
            assert Build(endpoint).increment() == []
        return rest.result(TIMEOUT), db.sql("table shop.orders order by 1"), db.sql("table queue")

    assert overlap(db) == ([], [(1,), (1,), (2,)], [])
    assert overlap(proxy) == (["40001"], [(1,)], [(2,)])
    again = Build(proxy)
    assert consume(again, kind) + again.complete() == []
    assert db.sql("table shop.orders order by 1") == [(1,), (2,)]


@pytest.mark.parametrize("header", ["", "set timezone = 'UTC';"], ids=["plain", "sql_header"])
def test_a_model_that_names_its_table_is_asked_nothing_about_its_staging(db, proxy, header):
    def was_asked(source):
        build = Build(proxy)
        stage = f"{header} {STAGE.format(build.staging)} as select 1 from {source or build.this}"
        # Each question leaves a setting behind, which is empty once its transaction has ended.
        unset = "current_setting('ddlgate.marks', true), current_setting('ddlgate.answer', true)"
        assert build.run(stage) + build.complete() == []
        return build.run(f"select 1 / num_nulls({unset})") == ["22012"]

    assert was_asked("gate")
    assert not was_asked(None)


@pytest.mark.parametrize(
    "sql",
    [
        "call commits()",
        "do 'begin commit; end'",
        "reindex table concurrently gate",
        "create index concurrently on shop.other (id)",
        "vacuum gate",
    ],
)
def test_a_statement_that_needs_to_be_alone_may_follow_the_staging(db, proxy, sql):
    db.sql("create procedure commits() language plpgsql as 'begin commit; end'")
    db.sql("create table shop.other (id int)")
    build = Build(proxy)
    assert build.stage("select 1") + build.run(sql) + build.complete() == []
    assert db.sql("table shop.orders") == [(1,)]


@pytest.mark.parametrize(
    "revoked",
    [
        "usage on language plpgsql",
        "select on pg_type, pg_class",
        "select on pg_locks",
        "execute on function set_config",
    ],
)
def test_nothing_fails_where_the_staging_cannot_be_watched(db, proxy, revoked):
    db.admin(f"revoke {revoked} from public")
    openings = [
        [f"{STAGE} as select 1"],
        [f"set transaction isolation level serializable; {STAGE} as select 1"],
        ["BEGIN", f"{STAGE} as select 1", "COMMIT"],
    ]
    for texts in openings:
        build = Build(proxy)
        assert build.run(*(sql.format(build.staging) for sql in texts)) == []
        assert build.append() + build.run("COMMIT") == []
    assert db.sql("table shop.orders") == [(1,)] * len(openings)


def test_a_build_that_cannot_be_marked_says_so(db, proxy):
    db.admin(
        "create function refuse() returns event_trigger language plpgsql"
        " as $$ begin raise 'no grants'; end $$;"
        "create event trigger refuse on ddl_command_start when tag in ('GRANT')"
        " execute function refuse()"
    )

    assert Build(proxy).increment() == []
    assert proxy.wait_for("rewrite_skipped")["sql"].startswith("GRANT USAGE ON TYPE")


@pytest.mark.parametrize("name", ["orders", "o" * 60])
def test_rows_are_staged_once_if_no_other_job_has_built_the_model(db, proxy, name):
    db.sql(f"create sequence runs; create schema dev; create table dev.{name} (id int)")
    db.sql(f"create table if not exists shop.{name} (id int)")
    for _ in range(2):
        build, elsewhere = Build(proxy, name), Build(proxy, name, "dev")
        assert build.run("BEGIN") + build.stage("select nextval('runs')") == []
        assert elsewhere.increment() + build.list_columns() + build.append() == []
        assert build.run("COMMIT") == []
    assert db.sql(f"table shop.{name}") == [(1,), (2,)]
