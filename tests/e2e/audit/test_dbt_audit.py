"""The audit, widen and refresh, with real dbt."""

import re

import pytest

from support import dbt
from support.losses import catalog, end_run, losses, run_script, script_of

INDEX_HOOK = "create index if not exists {{ this.name }}_id on {{ this }} (id)"

# Like dbt_constraints, these make the keys when the run ends, and take them off the backup.
KEYS = """
{% macro make_keys() %}
    do $$ begin
        if not exists (select from pg_constraint where conname = 'parent_pk') then
            alter table shop.parent add constraint parent_pk primary key (id);
        end if;
        if not exists (select from pg_constraint where conname = 'child_fk') then
            alter table shop.child add constraint child_fk foreign key (id) references shop.parent;
        end if;
    end $$
{% endmacro %}
{% macro postgres__drop_relation(relation) %}
    {% set names = run_query("select conname from pg_constraint where contype <> 'n'"
        ~ " and conrelid = to_regclass('" ~ relation ~ "')") %}
    {% for name in names.columns[0].values() %}
        {% do run_query('alter table ' ~ relation ~
            ' drop constraint if exists "' ~ name ~ '" cascade') %}
    {% endfor %}
    {{ return(default__drop_relation(relation)) }}
{% endmacro %}
"""


def model(query, **config):
    return f"{{{{ config(**{config!r}) }}}}\n{query}"


HEALTHY = {
    "dbt_project.yml": {
        "name": "shop",
        "profile": "shop",
        "on-run-end": "{{ make_keys() }}",
        "seeds": {"+post-hook": INDEX_HOOK},
        "models": {"+grants": {"select": ["scram_user"]}},
    },
    "macros/keys.sql": KEYS,
    "seeds/codes.csv": "id\n1\n",
    "models/parent.sql": model("select id from {{ ref('codes') }}", materialized="table"),
    "models/child.sql": model("select id from {{ ref('parent') }}", materialized="table"),
    "models/on_seed.sql": "select id from {{ ref('codes') }}",
    "models/on_parent.sql": "select id from {{ ref('parent') }}",
    "models/stored.sql": model(
        "select id from {{ ref('on_parent') }}",
        materialized="materialized_view",
        post_hook=INDEX_HOOK,
    ),
    "models/batches.sql": model(
        "select 1 id, now() at time zone 'utc' as at",
        materialized="incremental",
        incremental_strategy="microbatch",
        unique_key="id",
        event_time="at",
        batch_size="day",
        begin="2020-01-01",
        post_hook=INDEX_HOOK,
    ),
}
THREE_DAYS = ["--event-time-start", "2020-01-01", "--event-time-end", "2020-01-04"]


@pytest.mark.needs_postgres(15)  # A microbatch uses MERGE.
def test_a_healthy_project_passes_strict_three_runs_in_a_row(db, launch, dbt_project):
    project = dbt_project(HEALTHY)
    project.run(db, "build", *THREE_DAYS)
    before = catalog(db)

    for refresh in (["--full-refresh"], [], ["--full-refresh"]):
        run = launch("--strict", "--", *project.command("build", *THREE_DAYS, *refresh))

        assert run.wait(dbt.TIMEOUT) == 0
        assert not re.search("_missing|_dropped|_skipped", run.output())
        assert catalog(db) == before


def test_what_dbt_drops_outright_is_reported_and_restored(db, proxy, dbt_project):
    project = dbt_project(
        {
            "seeds/codes.csv": "id\n1\n",
            "models/stored.sql": model("select 1 id", materialized="materialized_view"),
            "models/orders.sql": model("select 1 id", materialized="table"),
        }
    )
    project.run(db)
    db.sql("""set search_path = shop;
        create index on_codes on codes (id);
        create index on_stored on stored (id) where id > 7; create view of_stored as table stored;
        create function f() returns setof orders language sql as 'table shop.orders';
        create trigger t before update on orders for each row
            execute function suppress_redundant_updates_trigger();
        create publication p for table orders""")
    before = catalog(db)

    project.run(proxy, "build", "--full-refresh")

    assert [name for _, _, name in losses(proxy)] == [
        "shop.of_stored",
        "shop.on_codes",
        "shop.on_stored",
        "shop.f()",
        "shop.orders in publication p",
        "t on shop.orders",
    ]
    assert proxy.events("index_missing", table="shop.codes")[0]["node"] == "seed.shop.codes"
    run_script(db, script_of(proxy))
    assert catalog(db) == before


def test_two_models_that_share_an_index_name_fail_strict(db, launch, dbt_project):
    hook = "create index if not exists by_id on {{ this }} (id)"
    first = model("select 1 id", materialized="table", post_hook=hook)
    second = model("table {{ ref('a') }}", materialized="table", post_hook=hook)
    project = dbt_project({"models/a.sql": first, "models/b.sql": second})
    project.run(db)
    assert db.indexes("shop.b") == []

    run = launch("--strict", "--", *project.command("run"))
    assert run.wait(dbt.TIMEOUT) == 1
    assert "index by_id on shop.b was not created: an index on shop.a has" in run.output()

    run = launch("--strict", "--allow-loss", "index", "--", *project.command("run", "-s", "b"))
    assert run.wait(dbt.TIMEOUT) == 0


def test_a_widened_column_keeps_its_unique_index(db, proxy, dbt_project):
    query = "select repeat('x', {{ var('n') }})::varchar({{ var('n') }}) code"
    indexes = [{"columns": ["code"], "unique": True}]
    project = dbt_project(
        {"models/m.sql": model(query, materialized="incremental", indexes=indexes)}
    )
    for width in (1, 2):
        project.run(db, "run", "--vars", f"n: {width}")
    assert db.indexes() == []
    db.sql("create unique index u on shop.m (code)")

    project.run(proxy, "run", "--vars", "n: 3")

    assert db.indexes() == ["u"]
    assert db.sql("select code from shop.m order by 1") == [("x",), ("xx",), ("xxx",)]
    assert losses(proxy) == []


@pytest.mark.parametrize("profile", [{}, {"autocommit": True}], ids=["transaction", "autocommit"])
def test_a_materialized_view_is_refreshed_once_whatever_its_hooks(db, proxy, dbt_project, profile):
    hooks = {
        "plain": [],
        "indexed": [INDEX_HOOK],
        "read": [INDEX_HOOK, "insert into public.seen table {{ this }}"],
        "refreshed": [INDEX_HOOK, "refresh materialized view {{ this }}"],
    }
    # Each view counts its own refreshes.
    files = {
        f"models/{name}.sql": model(
            f"select nextval('public.{name}') id", materialized="materialized_view", post_hook=hook
        )
        for name, hook in hooks.items()
    }
    db.sql("create table seen (id int)" + "".join(f"; create sequence {name}" for name in hooks))
    project = dbt_project(files)

    def refreshes(endpoint):
        before = {name: db.value(f"table shop.{name}") for name in hooks}
        project.run(endpoint, "run", **profile)
        return {name: db.value(f"table shop.{name}") - before[name] for name in hooks}

    project.run(db, "run")
    assert refreshes(db) == {"plain": 1, "indexed": 0, "read": 0, "refreshed": 1}

    # Under autocommit ddlgate's refresh has been committed before the hook asks for another.
    assert refreshes(proxy) == dict.fromkeys(hooks, 1) | ({"refreshed": 2} if profile else {})
    assert db.value("select max(id) from seen") == db.value("table shop.read")
    end_run(proxy)
    assert {e["table"] for e in proxy.events("refreshed")} - {"shop.refreshed"} == {
        "shop.indexed",
        "shop.read",
    }
