"""A swap follows the session's role, and runs no code of another role's with dbt's rights."""

import itertools

import pytest

from support.comparison import succeed
from support.postgres import SUPERUSER
from support.rebuild import OLD, build, drop_backup, rebuild
from support.swap import AS_DBT

NO_PLPGSQL = "revoke usage on language plpgsql from public"
VIEW = f"{OLD}; create view s.v as table s.x"
# A sequence shows that the function ran, whatever is rolled back.
TELLTALE = """
    create sequence public.calls;
    create function public.tell() returns boolean language sql
        as $$ select pg_catalog.nextval('public.calls') is not null $$"""


def was_called(db):
    return db.value("select is_called from public.calls")


@pytest.mark.parametrize("begin", ["begin", "select 1"])
@pytest.mark.parametrize("change", ["set_config", "revoke"])
def test_a_session_that_loses_plpgsql_can_still_swap(db, proxy, send, change, begin):
    db.sql(f"{OLD}; create table s.y ()")
    wire = proxy.wire(user=SUPERUSER if change == "set_config" else "dbt", **AS_DBT)
    succeed(wire, "alter table s.y rename to y__dbt_backup", send=send)

    db.admin(NO_PLPGSQL)
    if change == "set_config":
        succeed(wire, "select set_config('role', 'dbt', false)", send=send)

    succeed(wire, begin, "create temp table x__dbt_tmp123 ()", *build()[1:2], "commit", send=send)


def test_the_role_that_began_a_swap_finishes_it(db, proxy, send):
    """A pre-hook takes the owner's role, and a post-hook gives it up."""
    runner = f"runner_in_{db.dbname}"
    db.admin(f"create role {runner} login noinherit; grant dbt to {runner}")
    db.sql(f"{VIEW}; alter table s.x enable row level security")
    wire = proxy.wire(user=runner, **AS_DBT)

    succeed(wire, "begin", "set role dbt", *build(), "reset role", "commit", send=send)

    assert wire.query("select current_user").rows == [(runner.encode(),)]
    succeed(wire, "set role dbt", drop_backup())
    assert db.sql("table s.v") == [(2, "new")]
    assert db.value("select relrowsecurity from pg_class where oid = 's.x'::regclass")


def test_no_operator_on_the_search_path_is_called(db, proxy):
    """An operator that fits the types exactly is preferred even to one in pg_catalog."""
    types = ["oid", "regclass", "regproc", "regtype", "int"]
    traps = [
        f"create function public.trap({left}, {right}) returns boolean language sql"
        " as 'select public.tell()';"
        + "".join(
            f"create operator {name} (function = trap, leftarg = {left}, rightarg = {right});"
            for name in ("=", "<>")
        )
        for left, right in itertools.product(types, types)
    ]
    db.sql(f"{OLD}; {TELLTALE}; {''.join(traps)}")

    rebuild(proxy)
    rebuild(proxy, "create index on s.x (a)", "create view s.v as table s.x")
    rebuild(proxy, "alter table s.x add primary key (a)")

    assert not was_called(db)


@pytest.mark.parametrize(
    ("dependent", "event"),
    [
        ("create view s.v as select {} as c from s.x; alter view s.v", "view_not_kept"),
        (
            "create table s.t (); create policy p on s.t using ({} is null or exists (table s.x));"
            "alter table s.t",
            "policy_not_kept",
        ),
    ],
    ids=["view", "policy"],
)
@pytest.mark.parametrize("constant", ["'{1}'::s.checked[]", "'(1)'::s.pair"])
def test_another_roles_domain_check_is_not_run(db, proxy, dependent, event, constant):
    """The server runs the check when it reads such a constant."""
    db.sql(f"{OLD}; {TELLTALE}")
    db.admin(
        "create domain s.checked as int check (public.tell()); create type s.pair as (c s.checked);"
        f"{dependent.format(constant)} owner to trust_user; select setval('calls', 1, false)"
    )

    rebuild(proxy, parameters={"user": SUPERUSER})

    assert not was_called(db)
    assert "domain" in proxy.wait_for(event)["reason"]
