"""dbt's statements for a rebuild, as it sends them, for tests that line things up without dbt."""

from . import messages
from .comparison import succeed
from .swap import commented
from .wire import Wire

ROWS = "select 2 as a, 'new'::text as b"
OLD = "create schema s; create table s.x as select 1 as a, 'old'::text as b"


def build(name="x", query=ROWS, kind="table"):
    """Up to and including the second rename, with no BEGIN."""
    return [
        commented(sql, f"model.shop.{name}")
        for sql in (
            f'create {kind} "s"."{name[:54]}__dbt_tmp" as ({query})',
            f'alter table "s"."{name}" rename to "{name[:51]}__dbt_backup"',
            f'alter table "s"."{name[:54]}__dbt_tmp" rename to "{name}"',
        )
    ]


def drop_backup(name="x", kind="table"):
    return f'drop {kind} if exists "s"."{name[:51]}__dbt_backup" cascade'


def statements(*hooks, name="x", query=ROWS, kind="table", autocommit=False):
    body = [*build(name, query, kind), *hooks]
    return [*(body if autocommit else ["begin", *body, "commit"]), drop_backup(name, kind)]


def rebuild(endpoint, *hooks, send=Wire.query, parameters=None, **options):
    """Rebuilds s.x, or another relation, on a connection of its own."""
    with endpoint.wire(application_name="dbt", **parameters or {}) as wire:
        return succeed(wire, *statements(*hooks, **options), send=send)


def up_to_commit(endpoint, *hooks, send=Wire.query, parameters=None, **options):
    """Returns the connection, with all but the COMMIT done."""
    wire = endpoint.wire(application_name="dbt", **parameters or {})
    succeed(wire, "begin", *build(**options), *hooks, send=send)
    return wire


def start_commit(endpoint, *hooks, **options):
    wire = up_to_commit(endpoint, *hooks, **options)
    wire.send(messages.query("commit"))
    return wire


def reading(db, relation="s.x", **parameters):
    """A report that has read the relation, and keeps its lock until the result is closed."""
    wire = db.wire(**parameters)
    succeed(wire, "begin", f"table {relation}")
    return wire


def try_to_read(db, relation="s.x", patience="2s"):
    """The replies of a reader that gives up on a lock."""
    with db.wire(lock_timeout=patience) as wire:
        return wire.query(f"table {relation}")
