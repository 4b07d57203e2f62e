"""The pieces of dbt's table swap, for tests that send them without dbt."""

from contextlib import contextmanager

from .wait import TIMEOUT, wait_until

TABLE = "create table t (a int, b text); create index t_a on t (a)"
RENAME = "alter table t rename to t__dbt_backup"
DROP_BACKUP = "drop table if exists t__dbt_backup cascade"
NODE = "model.shop.t"
AS_DBT = {"application_name": "dbt"}


def commented(sql, node=NODE):
    """`sql` behind dbt's query comment."""
    return f'/* {{"app": "dbt", "dbt_version": "1.11.7", "node_id": "{node}"}} */\n{sql}'


def swap(*hooks):
    """The statements that replace t with a new table and run `hooks`, with no BEGIN or COMMIT."""
    build = "create table t__dbt_tmp (a int, b text)"
    return [commented(sql) for sql in (build, RENAME, "alter table t__dbt_tmp rename to t", *hooks)]


def is_moved_aside(name):
    return name.startswith("ddlgate_")


@contextmanager
def deadlocking_drops(db, *tables, timeout=TIMEOUT):
    """The block starts a cascading drop of each table. When it ends, each two of them deadlock.

    A drop locks views newest first, depth first. So each takes one shared view by way of its
    `near`, waits at its `gate`, and then wants the other shared view by way of its `far`.
    """
    numbers = range(len(tables))
    kinds = ("far", "gate", "near")
    views = [f"{kind}{n} as select from {tables[n]}" for n in numbers for kind in kinds]
    views += [f"shared{n} as select from near{n}, far{n ^ 1}" for n in numbers]
    db.sql(";".join(f"create view {view}" for view in views))

    with db.connect(autocommit=False) as gates:
        gates.execute(";".join(f"comment on view gate{n} is 'held'" for n in numbers))
        yield
        waiting = """select count(*) from pg_locks join pg_class on oid = relation
            where not granted and mode = 'AccessExclusiveLock' and relname ~ '^gate'"""
        wait_until(
            lambda: db.value(waiting) == len(tables), "the drops to reach the gates", timeout
        )
