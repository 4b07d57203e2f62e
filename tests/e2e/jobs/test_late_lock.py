"""Models that stage their rows before any statement has shown which table they build."""

import pytest

from support.jobs import Build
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
def test_rows_staged_through_a_view_are_staged_again(
    db, warehouse, gateway, background, begin, waits
):
    db.sql("create view missing as select 1 as id except table shop.orders")

    def overlap(endpoint):
        first, second = Build(endpoint), Build(endpoint)
        assert first.run("BEGIN") + first.stage("table missing") + first.append() == []
        assert second.run(*begin) + second.stage("table missing") == []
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
