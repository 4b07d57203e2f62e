"""Two real dbt processes build the same models at once."""

import pytest

from support.jobs import closed, leftovers, wait_until_blocked, wait_until_unlocked
from support.wait import wait_until

ROWS = "select id, note, at from public.source"
NEW_ROWS = ROWS + "{% if is_incremental() %} where id > (select max(id) from {{ this }}){% endif %}"
SNAPSHOT = "{{ config(unique_key='id', strategy='check', check_cols='all') }}" + ROWS

SWAPPED = ["table_", "view_", "refreshed"]
WRITTEN = ["delete_insert", "aliased", "append", "history"]


def model(sql=ROWS, **config):
    return f"{{{{ config(**{config!r}) }}}} {sql}"


FILES = {
    "models/table_.sql": model(materialized="table"),
    "models/view_.sql": model(materialized="view"),
    "models/refreshed.sql": model(materialized="incremental", full_refresh=True),
    "models/delete_insert.sql": model(materialized="incremental", unique_key="id"),
    "models/by_alias.sql": model(materialized="incremental", unique_key="id", alias="aliased"),
    "models/append.sql": model(NEW_ROWS, materialized="incremental"),
    "snapshots/history.sql": f"{{% snapshot history %}}{SNAPSHOT}{{% endsnapshot %}}",
    "seeds/seed.csv": "id\n1\n2\n",
}
NODE_COUNT = len(FILES)

PAUSE_AT_CREATE = """
create function pause_ddl() returns event_trigger language plpgsql as $$ begin
    if exists (select from pg_event_trigger_ddl_commands()
        where schema_name = 'shop' and command_tag in ('CREATE TABLE AS', 'CREATE VIEW',
            'CREATE MATERIALIZED VIEW', 'REFRESH MATERIALIZED VIEW'))
    then perform from public.gate; end if; end $$;
create event trigger pause on ddl_command_end execute function pause_ddl();
create function pause_drop() returns event_trigger language plpgsql
    as 'begin perform from public.drop_gate; end';
create event trigger pause_drop on ddl_command_start when tag in ('DROP TABLE', 'DROP VIEW')
    execute function pause_drop()
"""


@pytest.fixture
def overlap(db, dbt_project):
    """Builds the project, adds a row to its source, and then runs it twice at once.

    The second job fills its cache before the first has done anything, and starts its models
    when the first is in the middle of each.
    """

    def run(first, second, files=FILES, written=WRITTEN, **options):
        db.sql("create table source as select 1 as id, 'a'::text as note, date '2020-01-01' as at")
        early, late = dbt_project(files), dbt_project(files)
        project = {"name": "shop", "profile": "shop", "on-run-start": "select * from start_gate"}
        late.write({"dbt_project.yml": project})
        options["threads"] = nodes = sum(not path.endswith(".yml") for path in files)

        with closed(db, "start_gate") as start_gate, closed(db, "drop_gate") as drop_gate:
            early.run(first, **options)
            db.sql("insert into source values (2, 'b', '2020-01-01')")
            db.admin(PAUSE_AT_CREATE)
            pauses = [f"insert on shop.{name}" for name in written]
            for event in pauses + ["truncate on shop.seed"] * ("seeds/seed.csv" in files):
                db.sql(f"create trigger pause after {event} execute function pause()")

            with closed(db):
                runs = [late.start(second, **options), early.start(first, **options)]
                wait_until_blocked(db, 1 + nodes)
                start_gate.commit()
                if second is not db:
                    drop_gate.commit()
                    second.wait_for("model_waiting", count=nodes)
                else:
                    wait_until_blocked(db, 2 * nodes)
            # Directly, the first job's backups are still there when the second wants their names.
            errors = runs[0].wait(check=False).errors
        return [errors, runs[1].wait(check=False).errors]

    return run


def ids(db, name):
    return [id_ for (id_,) in db.sql(f"select id from shop.{name} order by id")]


def assert_built_once(db, errors, names=(*SWAPPED, *WRITTEN, "seed")):
    assert errors == [{}, {}]
    assert {name: ids(db, name) for name in names} == {name: [1, 2] for name in names}
    assert leftovers(db) == []


@pytest.mark.parametrize("autocommit", [False, True])
def test_directly_one_job_fails_or_rows_are_doubled(db, overlap, autocommit):
    second, first = overlap(db, db, autocommit=autocommit)
    assert set(second | first) >= set(SWAPPED)
    for name in WRITTEN:
        assert ids(db, name).count(2) == 2, name


@pytest.mark.parametrize("autocommit", [False, True])
def test_separate_processes_take_turns(db, start_proxy, overlap, autocommit):
    first, second = start_proxy(db), start_proxy(db)
    assert_built_once(db, overlap(first, second, autocommit=autocommit))
    assert len(second.events("model_waited")) == NODE_COUNT
    assert first.events("rewrite_skipped") == second.events("rewrite_skipped") == []
    wait_until_unlocked(db)


def test_behind_a_transaction_pooler_nothing_stays_held(db, pgbouncer, start_proxy, overlap):
    assert_built_once(db, overlap(start_proxy(pgbouncer), start_proxy(pgbouncer)))
    wait_until_unlocked(db)


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("adapter", ["postgres", "redshift"])
def test_models_that_read_themselves_through_a_function(
    db, request, start_proxy, overlap, adapter, autocommit
):
    db.sql(
        "create function newest(name text, out id int) language plpgsql"
        " as $$ begin execute 'select max(id) from shop.' || name into id; end $$"
    )
    sql = ROWS + "{% if is_incremental() %} where id > public.newest('{{ this.name }}'){% endif %}"
    types = {"id": "int", "note": "text", "at": "date"}
    columns = [{"name": name, "data_type": type_} for name, type_ in types.items()]
    contract = {"contract": {"enforced": True}, "on_schema_change": "fail"}
    files = {
        "models/plain.sql": model(sql, materialized="incremental"),
        "models/typed.sql": model(sql, materialized="incremental", **contract),
        "models/schema.yml": {"models": [{"name": "typed", "columns": columns}]},
    }
    names = ["plain", "typed"]
    proxy = start_proxy(db if adapter == "postgres" else request.getfixturevalue("fake_redshift"))
    errors = overlap(proxy, proxy, files, names, adapter=adapter, autocommit=autocommit)
    assert_built_once(db, errors, names)


@pytest.mark.parametrize("autocommit", [False, True])
def test_materialized_views_take_turns(db, proxy, overlap, autocommit):
    unlocked = (
        "select 1 / (not exists (select from pg_locks"
        " where locktype = 'advisory' and pid = pg_backend_pid()))::int"
    )
    view = {
        "materialized": "materialized_view",
        "post_hook": {"sql": unlocked, "transaction": False},
    }
    files = {
        "models/by_refresh.sql": model(**view, alias="refreshed"),
        "models/replaced.sql": model(**view, full_refresh=True),
        "models/indexed.sql": model(**view, indexes=[{"columns": ["id"]}]),
    }
    errors = overlap(proxy, proxy, files, [], autocommit=autocommit)
    assert_built_once(db, errors, ["refreshed", "replaced", "indexed"])
    assert db.value("select count(*) from pg_indexes where schemaname = 'shop'") == 1
    assert proxy.events("rewrite_skipped") == []


def test_a_refresh_whose_hook_names_the_view_meets_a_full_refresh(db, proxy, dbt_project):
    """The refresh must not keep the view from the other job's swap, and then wait for that job."""
    hooks = ["select from public.gate", "analyze {{ this }}", "select from {{ this }}"]
    files = {
        "models/m.sql": model("select 1 id", materialized="materialized_view", post_hook=hooks)
    }
    refreshing, replacing = dbt_project(files), dbt_project(files)
    refreshing.run(proxy)
    with closed(db):
        runs = [refreshing.start(proxy)]
        wait_until_blocked(db, 1)
        runs.append(replacing.start(proxy, "run", "--full-refresh"))
        wait_until(lambda: proxy.events("model_waiting") or db.blocked()[1:], "the second job")
    assert [run.wait(check=False).errors for run in runs] == [{}, {}]
    assert leftovers(db) == []


@pytest.mark.needs_postgres(15)
def test_merge_and_microbatch_take_turns(db, proxy, overlap):
    by_key = {"materialized": "incremental", "unique_key": "id"}
    batches = {"event_time": "at", "begin": "2020-01-01", "batch_size": "year", "lookback": 0}
    files = {
        "models/merged.sql": model(incremental_strategy="merge", **by_key),
        "models/batched.sql": model(incremental_strategy="microbatch", **by_key, **batches),
    }
    year = {"DBT_EVENT_TIME_START": "2020-01-01", "DBT_EVENT_TIME_END": "2020-06-01"}
    names = ["merged", "batched"]
    assert_built_once(db, overlap(proxy, proxy, files, names, env=year), names)


@pytest.mark.parametrize("autocommit", [True, False])
def test_on_redshift_replicas_take_turns(
    db, create_db, fake_redshift, start_proxy, overlap, autocommit
):
    db.sql("create function getdate() returns timestamp language sql as 'select localtimestamp'")
    url = create_db().conninfo()
    replicas = [start_proxy(fake_redshift, "--lock-url", url) for _ in range(2)]
    errors = overlap(*replicas, adapter="redshift", autocommit=autocommit)
    assert_built_once(db, errors)
