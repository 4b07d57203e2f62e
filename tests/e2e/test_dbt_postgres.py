"""Real dbt-postgres, directly and through the proxy."""

import pytest

from support.dbt import SCHEMA, TIMEOUT
from support.losses import end_run
from support.swap import deadlocking_drops
from support.vacuum_setup import obstruct
from support.vacuums import most_at_once
from support.wait import wait_until

THREADS = 4
SOURCE = "create table source as select n as id, n % 3 as kind from generate_series(1, 20) n"
SELECT = "select id, kind from public.source"
INDEX_HOOK = "create index if not exists {{ this.name }}_by_id on {{ this }} (id)"
KEY_HOOK = "alter table {{ this }} add constraint keyed_key primary key (id)"


def after_commit(sql):
    return {"sql": sql, "transaction": False}


def model(materialized="table", select=SELECT, **config):
    settings = {"materialized": materialized} | config
    return f"{{{{ config({', '.join(f'{k}={v!r}' for k, v in settings.items())}) }}}}\n{select}"


SNAPSHOT = model(
    "snapshot", unique_key="id", strategy="check", check_cols="all", post_hook=INDEX_HOOK
)
EVERY_KIND = {
    "models/plain.sql": model(post_hook=[INDEX_HOOK, after_commit("vacuum {{ this }}")]),
    "models/early.sql": model(pre_hook=after_commit("select 1"), post_hook=INDEX_HOOK),
    "models/late.sql": model(post_hook=after_commit(INDEX_HOOK)),
    "models/keyed.sql": model(post_hook=KEY_HOOK),
    "models/native.sql": model(indexes=[{"columns": ["kind"]}]),
    "models/growing.sql": model("incremental", unique_key="id", post_hook=INDEX_HOOK),
    "models/stored.sql": model("materialized_view", post_hook=INDEX_HOOK),
    "models/window.sql": model("view"),
    "models/on_plain.sql": model("view", "select * from {{ ref('plain') }}"),
    "snapshots/history.sql": f"{{% snapshot history %}}{SNAPSHOT}{{% endsnapshot %}}",
    "seeds/kinds.csv": "id,name\n1,one\n",
    "seeds/kinds.yml": {"seeds": [{"name": "kinds", "config": {"post_hook": INDEX_HOOK}}]},
}
HOOKED = ["plain", "early", "late", "growing", "stored", "history", "kinds"]
HOOK_MADE = {f"{name}_by_id" for name in HOOKED} | {"keyed_key"}


@pytest.fixture
def db(db):
    db.sql(SOURCE)
    return db


def lost_indexes(db):
    return HOOK_MADE - set(db.indexes())


def test_a_direct_rebuild_loses_the_indexes_of_hooks(db, dbt_project):
    project = dbt_project(EVERY_KIND)
    project.run(db)
    assert lost_indexes(db) == set()

    result = project.run(db, "build", "--full-refresh", check=False)

    assert lost_indexes(db) == {"plain_by_id", "early_by_id", "growing_by_id"}
    assert list(result.errors) == ["keyed"]


@pytest.mark.parametrize("autocommit", [False, True], ids=["transactions", "autocommit"])
def test_every_index_survives_three_builds_and_two_full_refreshes(
    db, proxy, dbt_project, autocommit
):
    project = dbt_project(EVERY_KIND)
    runs = [[], [], ["--full-refresh"], ["--full-refresh"], []]

    for flags in runs:
        result = project.run(proxy, "build", *flags, threads=THREADS, autocommit=autocommit)
        assert [node.status for node in result.nodes.values()] == ["success"] * 11
        assert lost_indexes(db) == set()
        assert len(db.indexes(f"{SCHEMA}.native")) == 1

    proxy.stop()
    assert ("BEGIN" in db.statements()) != autocommit
    assert len(proxy.events("rewrite", node="model.shop.plain")) == len(runs) - 1
    assert len(proxy.events("vacuum_finished", node="model.shop.plain", outcome="ok")) == len(runs)
    assert proxy.events("index_missing") == proxy.events("rewrite_skipped") == []


def test_a_model_keeps_its_index_as_it_changes_its_materialization(db, proxy, dbt_project):
    project = dbt_project({})

    for materialized in ["table", "materialized_view", "table"]:
        project.write({"models/shifty.sql": model(materialized, post_hook=INDEX_HOOK)})
        project.run(proxy)
        assert db.indexes(f"{SCHEMA}.shifty") == ["shifty_by_id"]


def test_the_vacuums_of_four_threads_overlap_directly_and_take_turns_through_the_proxy(
    db, proxy, dbt_project
):
    hook = after_commit("vacuum public.source")
    project = dbt_project({f"models/m{n}.sql": model(post_hook=hook) for n in range(THREADS)})

    def vacuums_once(endpoint, all_have_arrived):
        earlier = len(db.vacuums())
        with obstruct(db, "source"):
            run = project.start(endpoint, threads=THREADS)
            wait_until(all_have_arrived, "every thread's VACUUM", TIMEOUT)
        run.wait()
        return db.vacuums()[earlier:]

    direct = vacuums_once(db, lambda: len(db.blocked()) == THREADS)
    proxied = vacuums_once(proxy, lambda: len(proxy.events("vacuum_queued")) == THREADS - 1)

    assert most_at_once(direct) == THREADS
    assert most_at_once(proxied) == 1
    assert [vacuum.outcome for vacuum in proxied] == ["ok"] * THREADS


def test_what_a_rebuild_removes_goes_unsaid_directly_and_is_logged_by_the_proxy(
    db, start_proxy, dbt_project
):
    proxy = start_proxy(db, "--disable", "keep-views")
    project = dbt_project({"models/keyed.sql": model(post_hook=INDEX_HOOK)})
    project.run(db)

    def rebuild_with_additions(endpoint):
        db.sql(f"""
            create unique index by_hand on {SCHEMA}.keyed (kind, id);
            create view report as table {SCHEMA}.keyed;
            create table if not exists child (kind int, id int);
            alter table child add constraint link
                foreign key (kind, id) references {SCHEMA}.keyed (kind, id)""")
        output = project.run(endpoint).output
        assert "by_hand" not in db.indexes()
        assert db.value("select to_regclass('report')") is None
        return output

    output = rebuild_with_additions(db)
    assert not any(name in output for name in ("by_hand", "report", "link"))
    rebuild_with_additions(proxy)

    end_run(proxy)
    node = "model.shop.keyed"
    [missing] = proxy.events("index_missing", node=node)
    assert missing["sql"] == f"CREATE UNIQUE INDEX by_hand ON {SCHEMA}.keyed USING btree (kind, id)"
    removed = {event["name"] for event in proxy.events("cascade_dropped", node=node)}
    assert removed == {"public.report", "link on public.child"}


def contract(name, key):
    constraints = [
        {"type": "primary_key", "name": f"{key}_key", "columns": ["id"]},
        {"type": "unique", "name": f"{key}_unique", "columns": ["kind", "id"]},
    ]
    columns = [{"name": column, "data_type": "int"} for column in ("id", "kind")]
    config = {"contract": {"enforced": True}}
    return {"name": name, "config": config, "constraints": constraints, "columns": columns}


def test_named_constraints_fail_a_direct_rebuild_and_not_one_through_the_proxy(
    db, proxy, dbt_project
):
    names = {"short": "orders", "long": "orders_" + "x" * 55, "growing": "growing"}
    project = dbt_project(
        {
            "models/contracts.yml": {"models": [contract(name, k) for k, name in names.items()]},
            "models/orders.sql": model(),
            f"models/{names['long']}.sql": model(),
            "models/growing.sql": model("incremental", on_schema_change="fail"),
        }
    )
    project.run(db)
    indexes = db.indexes()
    assert len(indexes) == 2 * len(names)

    errors = project.run(db, "build", "--full-refresh", check=False).errors
    assert all(f'"{key}_key" already exists' in errors[name] for key, name in names.items())

    for autocommit in (False, True):
        project.run(proxy, "build", "--full-refresh", autocommit=autocommit)
        assert db.indexes() == indexes
    proxy.stop()
    assert proxy.events("index_missing") == []


def test_colliding_drops_fail_a_model_directly_and_not_through_the_proxy(
    db, start_proxy, dbt_project
):
    proxy = start_proxy(db, "--disable", "keep-views,swap-lock")
    db.admin(f"alter database {db.dbname} set deadlock_timeout = '20ms'")
    project = dbt_project({"models/a.sql": model(), "models/b.sql": model()})
    project.run(db)

    def rebuild(endpoint):
        with deadlocking_drops(db, f"{SCHEMA}.a", f"{SCHEMA}.b", timeout=TIMEOUT):
            run = project.start(endpoint)
        return run.wait(check=False)

    assert rebuild(proxy).returncode == 0
    assert proxy.wait_for("drop_retry")["node"] in ("model.shop.a", "model.shop.b")
    [error] = rebuild(db).errors.values()
    assert "deadlock detected" in error
