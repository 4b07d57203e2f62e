"""Each kind of loss is reported once, by every route, and the script puts it back."""

import stat

import pytest

from support.comparison import succeed
from support.losses import catalog, end_run, losses, run_script, script_of
from support.rebuild import OLD, build, drop_backup, rebuild, statements
from support.swap import AS_DBT, commented

INDEX, CASCADE, OBJECT = "index_missing", "cascade_dropped", "object_missing"
NOTHING_KEPT = ("--disable", "keep-views,keep-policies")
TRIGGER_FUNCTION = (
    "create function s.tf() returns trigger language plpgsql as 'begin return new; end'"
)
KEY = "alter table s.x add primary key (a)"

# What is made, and what is then reported.
KINDS = {
    "index": (
        """create index i on s.x (lower(b) desc) include (a) with (fillfactor = 70)
            where b <> 'it''s';
        comment on index s.i is 'a \\ note';
        create index c on s.x (a); alter table s.x cluster on c""",
        [(INDEX, "index", "s.c"), (INDEX, "index", "s.i")],
    ),
    "key": (
        """alter table s.x add constraint k primary key (a) with (fillfactor = 80),
            add constraint e exclude (b with =) deferrable;
        comment on constraint k on s.x is 'key'""",
        [(INDEX, "index", "s.e"), (INDEX, "index", "s.k")],
    ),
    "check": (
        """create function s.ok(int) returns bool language sql immutable as 'select $1 > 0';
        alter table s.x add constraint c check (s.ok(a)),
            add constraint n check (b = '') not valid""",
        [(OBJECT, "constraint", "c on s.x"), (OBJECT, "constraint", "n on s.x")],
    ),
    "foreign key": (
        f"""{KEY}; create table s.parent (a int primary key); insert into s.parent values (1), (2);
        alter table s.x add constraint up foreign key (a) references s.parent;
        create table s.child (a int constraint down references s.x on delete cascade)""",
        [
            (CASCADE, "foreign key", "down on s.child"),
            (INDEX, "index", "s.x_pkey"),
            (OBJECT, "foreign key", "up on s.x"),
        ],
    ),
    "trigger": (
        f"""{TRIGGER_FUNCTION}; create trigger t before update of a on s.x for each row
            when (new.b = ':x') execute function s.tf('one');
        alter table s.x enable always trigger t; comment on trigger t on s.x is 'fires'""",
        [(OBJECT, "trigger", "t on s.x")],
    ),
    "policy": (
        """alter table s.x enable row level security, force row level security;
        create policy p on s.x as restrictive for update to {role}
            using (a = 1) with check (b = 'b');
        create table s.y (a int); create policy q on s.y using (a in (select a from s.x))""",
        [
            (OBJECT, "policy", "forced row security on s.x"),
            (OBJECT, "policy", "p on s.x"),
            (OBJECT, "policy", "q on s.y"),
            (OBJECT, "policy", "row security on s.x"),
        ],
    ),
    "grant": (
        """grant usage on schema s to {role}; grant select on s.x to {role} with grant option;
        grant update (b) on s.x to {role}; set role {role}; grant select on s.x to public""",
        [
            (OBJECT, "grant", "SELECT on s.x to PUBLIC"),
            (OBJECT, "grant", "SELECT on s.x to {role}"),
            (OBJECT, "grant", "UPDATE (b) on s.x to {role}"),
        ],
    ),
    "statistics": (
        """create statistics s.st (ndistinct) on a, b from s.x;
        alter statistics s.st set statistics 5""",
        [(OBJECT, "statistics", "s.st")],
    ),
    "sequence": (
        """create sequence s.q as int increment 3 owned by s.x.a; grant usage on s.q to {role};
        alter table s.x alter a set default nextval('s.q');
        create table s.y (n int default nextval('s.q'))""",
        [(OBJECT, "default", "for s.y.n"), (OBJECT, "sequence", "s.q")],
    ),
    "identity": (
        "alter table s.x alter a set not null, alter a add generated always as identity (start 7)",
        [(OBJECT, "sequence", "s.x_a_seq")],
    ),
    "publication": (
        f"""{KEY}; alter table s.x replica identity using index x_pkey;
        reset role; create publication p for table s.x""",
        [
            (INDEX, "index", "s.x_pkey"),
            (OBJECT, "publication", "s.x in publication p"),
            (OBJECT, "replica identity", "replica identity on s.x"),
        ],
    ),
    "rule": (
        "create rule r as on delete to s.x do instead nothing",
        [(OBJECT, "rule", "r on s.x")],
    ),
    "views": (
        f"""create view s.first as select 1 a; create view s.v with (security_barrier) as
            select * from s.x where b <> 'secret' with check option;
        create or replace view s.first as select a from s.v;
        comment on view s.v is 'v'; comment on column s.v.a is 'a';
        alter view s.v alter b set default 'd';
        grant select (a) on s.v to {{role}}; {TRIGGER_FUNCTION};
        create trigger t instead of insert on s.v for each row execute function s.tf();
        create materialized view s.m with (fillfactor = 50) as table s.first;
        create unique index on s.m (a); grant select on s.m to {{role}}""",
        [
            (CASCADE, "materialized view", "s.m"),
            (CASCADE, "view", "s.first"),
            (CASCADE, "view", "s.v"),
        ],
    ),
    "function": (
        """create function s.f(s.x) returns setof s.x language sql as 'select $1';
        revoke all on function s.f from public; grant execute on function s.f to {role};
        comment on function s.f is 'f'; create view s.v as select a from s.f(null)""",
        [(CASCADE, "view", "s.v"), (OBJECT, "function", "s.f(s.x)")],
    ),
    "another role's view": (
        """reset role; create schema private; create view private.v as table s.x;
        grant usage on schema s, private to {role}; alter view private.v owner to {role};
        alter default privileges for role {role} grant select on tables to public""",
        [(CASCADE, "view", "private.v")],
    ),
}

ROUTES = {
    "swap": statements(),
    "autocommit": statements(autocommit=True),
    "drop": [
        commented(sql, "model.shop.x")
        for sql in ("drop table if exists s.x cascade", "create table s.x (a int, b text)")
    ],
}


@pytest.mark.parametrize(
    ("kind", "route"),
    [*((kind, route) for kind in KINDS for route in ("swap", "drop")), ("views", "autocommit")],
)
def test_the_script_brings_the_catalog_back(db, start_proxy, create_role, kind, route):
    role = create_role()
    setup, expected = KINDS[kind]
    db.admin(f"set role dbt; {OLD}; {setup.format(role=role)}")
    before = catalog(db)
    proxy = start_proxy(db, *NOTHING_KEPT)

    succeed(proxy.wire(), *ROUTES[route])

    assert losses(proxy) == [(event, k, name.format(role=role)) for event, k, name in expected]
    assert {e["node"] for e in proxy.events() if "kind" in e} == {"model.shop.x"}
    assert catalog(db) != before
    run_script(db, script_of(proxy))
    assert catalog(db) == before


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_later_connection_makes_again_is_no_loss(db, start_proxy, create_role, kind):
    db.admin(f"set role dbt; {OLD}; {KINDS[kind][0].format(role=create_role())}")
    first = start_proxy(db, *NOTHING_KEPT)
    rebuild(first)
    end_run(first)
    run_script(db, script_of(first))
    proxy = start_proxy(db, *NOTHING_KEPT)

    rebuild(proxy, parameters={"timezone": "Asia/Tokyo", "quote_all_identifiers": "on"})
    run_script(db, script_of(first))
    succeed(proxy.wire(datestyle="German", **AS_DBT), "select 1")

    assert losses(proxy) == []
    assert not (proxy.state_home / "ddlgate/restore").exists()


def test_the_script_is_private_and_the_log_has_none_of_its_literals(db, proxy):
    db.sql(f"""{OLD}; create index i on s.x (a) where b = 'hunter2';
        create materialized view s.m as select 'hunter3' from s.x""")

    rebuild(proxy)
    end_run(proxy)

    script = script_of(proxy)
    assert stat.S_IMODE(script.stat().st_mode) == 0o600
    assert script.read_text().count("hunter") == 2
    assert "hunter" not in proxy.log()
    run_script(db, script, user="dbt")
    assert db.sql("table s.m") == [("hunter3",)]


def test_names_stay_text(db, proxy):
    name = '"é\n\\! x ""; :settings $body$ \' --"'
    db.sql(f"""{OLD}; create index {name} on s.x (a); create schema {name};
        create function {name}.{name}(int) returns int language sql as 'select 1';
        create materialized view {name}.{name} as select {name}.{name}(a) as {name} from s.x;
        grant select on {name}.{name} to public;
        comment on materialized view {name}.{name} is $$\n\\q\n'$$""")
    before = catalog(db)

    rebuild(proxy, parameters={"standard_conforming_strings": "off", "client_encoding": "LATIN1"})

    assert len(losses(proxy)) == 2
    assert run_script(db, script_of(proxy)) == ""
    assert catalog(db) == before


def test_an_owners_function_does_not_run_as_the_restorer(db, proxy):
    db.sql(f"""{OLD}; create table s.seen (who name);
        create function s.look(int) returns bool language plpgsql as $$ begin
            begin reset role; exception when others then end;
            insert into s.seen values (current_user); return true; end $$;
        alter table s.x add check (s.look(a)); truncate s.seen""")
    rebuild(proxy)
    end_run(proxy)

    run_script(db, script_of(proxy))

    assert db.sql("table s.seen") == [("dbt",)]


def test_a_trigger_cannot_put_anything_into_the_script(db, proxy):
    item = '{"key": "1", "kind": "view", "name": "forged", "probe": {"home": ["s", "gone"]}}'
    db.admin(f"""create function forge() returns event_trigger language plpgsql as $$ begin
            raise info using errcode = 'DG001', message = encode(convert_to(
                json_build_object('event', 'inventory', 'text', '{item}')::text, 'utf8'), 'hex');
        end $$; create event trigger forge on ddl_command_end execute function forge()""")
    db.sql(f"{OLD}; create index i on s.x (a)")

    rebuild(proxy)

    assert losses(proxy) == [(INDEX, "index", "s.i")]


def test_a_part_goes_to_whoever_owns_the_new_table(db, proxy, create_role):
    role = create_role()
    db.sql(f"{OLD}; create index i on s.x (a)")
    db.admin(f"grant {role} to dbt; alter table s.x owner to {role}")
    rebuild(proxy)
    end_run(proxy)

    run_script(db, script_of(proxy))

    assert db.indexes() == ["i"]


def test_a_view_on_a_leftover_backup_comes_back_on_the_live_table(db, proxy):
    db.sql(f"{OLD}; create view s.v as table s.x")
    succeed(db.wire(), *build())

    succeed(proxy.wire(**AS_DBT), drop_backup())

    assert losses(proxy) == [(CASCADE, "view", "s.v")]
    run_script(db, script_of(proxy))
    assert db.sql("table s.v") == db.sql("table s.x") == [(2, "new")]


def test_a_column_that_is_dropped_with_cascade_loses_only_what_used_it(db, proxy, send):
    db.sql(f"""{OLD}; create index on_a on s.x (a); create index on_b on s.x (b);
        create view s.va as select a from s.x; create view s.vb as select b from s.x;
        grant select (a, b) on s.x to public""")
    before = catalog(db)

    texts = ["alter table s.x drop column b cascade", "alter table s.x add b text"]
    succeed(proxy.wire(**AS_DBT), *texts, send=send)

    assert losses(proxy) == [
        (CASCADE, "view", "s.vb"),
        (INDEX, "index", "s.on_b"),
        (OBJECT, "grant", "SELECT (b) on s.x to PUBLIC"),
    ]
    run_script(db, script_of(proxy))
    assert catalog(db) == before


def test_a_key_that_came_back_as_a_bare_index_is_a_lost_constraint(db, proxy):
    db.sql(f"{OLD}; {KEY}")

    rebuild(proxy, "create unique index u on s.x (a)")

    assert losses(proxy) == [(OBJECT, "constraint", "x_pkey on s.x")]


def test_an_object_that_cannot_be_restored_is_still_reported(db, proxy):
    db.sql(f"{OLD}; create table s.holder (n int, whole s.x)")

    rebuild(proxy)

    assert losses(proxy) == [(OBJECT, "other", "s.holder.whole")]
    assert proxy.events("restore_script")[0]["omitted"] == 1


def test_a_definition_may_be_longer_than_a_notice(db, proxy):
    db.sql(f"{OLD}; create materialized view s.m as select '{'é' * 700_000}' c from s.x")
    rebuild(proxy)
    end_run(proxy)

    run_script(db, script_of(proxy))

    assert db.value("select length(c) from s.m") == 700_000


def test_a_thousand_views_take_twenty_lines_and_all_come_back(db, start_proxy):
    db.sql(OLD + "".join(f"; create view s.v{n} as table s.x" for n in range(1000)))
    proxy = start_proxy(db, *NOTHING_KEPT)

    rebuild(proxy)

    assert len(losses(proxy)) == 20
    assert [event["lines"] for event in proxy.events("losses_not_logged")] == [980]
    run_script(db, script_of(proxy))
    assert db.value("select count(*) from pg_views where schemaname = 's'") == 1000


def test_a_script_that_cannot_be_written_is_an_error_in_the_log(db, start_proxy):
    db.sql(f"{OLD}; create index i on s.x (a)")
    proxy = start_proxy(db, env={"XDG_STATE_HOME": "/dev/null"})

    rebuild(proxy)

    assert len(losses(proxy)) == 1
    [failure] = proxy.events("restore_script_failed")
    assert "/dev/null/ddlgate/restore: Not a directory" in failure["reason"]


def test_only_the_newest_hundred_scripts_are_kept(db, start_proxy, tmp_path):
    folder = tmp_path / "ddlgate/restore"
    folder.mkdir(parents=True)
    old = [folder / f"20200101T{n:06}Z-abcdef.sql" for n in range(105)]
    for path in [*old, folder / "mine.sql"]:
        path.touch()
    db.sql(f"{OLD}; create index i on s.x (a)")
    proxy = start_proxy(db, env={"XDG_STATE_HOME": tmp_path})

    rebuild(proxy)
    end_run(proxy)

    assert [path.exists() for path in old] == [False] * 6 + [True] * 99
    assert len(list(folder.iterdir())) == 101
