"""The statements of dbt's builds as it spells them, and gates at which jobs are lined up."""

from .swap import AS_DBT, commented
from .wait import wait_until

GATES = """
create table gate (); create table start_gate (); create table drop_gate ();
create function pause() returns trigger language plpgsql
    as 'begin perform from public.gate; return null; end';
"""


def closed(db, gate="gate"):
    """Whoever reads the gate waits until the block ends."""
    return db.locked(gate, "access exclusive")


def wait_until_blocked(db, count):
    wait_until(lambda: len(db.blocked()) >= count, f"{count} backends to wait for a lock")


def wait_until_unlocked(db):
    locks = (
        "select objid from pg_locks where locktype = 'advisory'"
        " and database = (select oid from pg_database where datname = current_database())"
    )
    wait_until(lambda: not db.admin(locks), "every advisory lock to be released")


def leftovers(db):
    return db.admin(
        "select relname from pg_class where relname ~ '__dbt_' and relpersistence <> 't'"
    )


class Build:
    """One connection of dbt's, for one model. Its methods return the SQLSTATEs of any errors."""

    def __init__(self, endpoint, name="orders", schema="shop", node=None, **parameters):
        self.wire = endpoint.wire(**AS_DBT, **parameters)
        self.name, self.node = name, f"model.shop.{node or name}"
        self.schema = f'"{endpoint.dbname}"."{schema}"'
        self.this = f'{self.schema}."{name}"'
        self.tmp = f'{self.schema}."{name[:54]}__dbt_tmp"'
        self.backup = f"{name[:51]}__dbt_backup"
        self.staging = f'"{name[:42]}__dbt_tmp120000123456"'
        self.errors = []

    def run(self, *statements):
        """Stops at the first error."""
        for sql in statements:
            bare = sql in ("BEGIN", "COMMIT", "ROLLBACK")
            self.errors = self.wire.query(sql if bare else commented(sql, self.node)).errors
            if self.errors:
                break
        return [error["C"] for error in self.errors]

    def create(self, definition="as select 1 as id"):
        return self.run("BEGIN", f"create table {self.tmp} {definition}")

    def rename(self):
        return self.run(
            f'alter table {self.this} rename to "{self.backup}"',
            f'alter table {self.tmp} rename to "{self.name}"',
        )

    def drop_backup(self):
        return self.run(f'drop table if exists {self.schema}."{self.backup}" cascade')

    def finish(self):
        return self.rename() or self.run("COMMIT") or self.drop_backup()

    def rebuild(self):
        return self.create() or self.finish()

    def stage(self, query=None):
        """By default it stages the row 1 unless the table has it."""
        query = query or f"select 1 as id except select id from {self.this}"
        return self.run(f"create temporary table {self.staging} as {query}")

    def list_columns(self):
        return self.run(
            "with bound_views as (select column_name from information_schema.columns"
            f" where table_name = '{self.name}' and table_schema = 'shop') table bound_views"
        )

    def append(self):
        return self.run(f"insert into {self.this} (select * from {self.staging})")

    def complete(self):
        """What follows the staging."""
        return self.list_columns() or self.append() or self.run("COMMIT")

    def increment(self):
        return self.run("BEGIN") or self.stage() or self.append() or self.run("COMMIT")
