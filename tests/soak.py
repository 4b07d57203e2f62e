"""Rebuilds and vacuums tables through two replicas while clients and backends are killed.

Two jobs build each model at once, while readers loop over views on the models. It stops by itself,
and fails if a build or a reader failed, VACUUMs overlapped, an index was lost, a row was doubled, a
relation or a lock was left over, or a replica kept more memory or descriptors than it began with.
"""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from support import ROOT, messages
from support.endpoint import OWNER, forget_client_settings
from support.jobs import leftovers
from support.postgres import Cluster
from support.proxy import Proxy
from support.vacuum_setup import (
    WITH_STATUS,
    advisory_locks,
    create_tables,
    idle_descriptor_count,
    wait_until_free,
)
from support.vacuums import most_at_once
from support.wait import wait_until
from support.wire import LoginError, Wire

MODELS = [f"model_{number}" for number in range(4)]
VIEWS = {
    "everything": " union all ".join(f"table shop.{model}" for model in MODELS),
    "summary": "select count(*) from shop.everything",
    "pair": f"select id from shop.{MODELS[-1]} join shop.{MODELS[0]} using (id)",
}
JOBS = 2
READERS = 2
PLAIN_CLIENTS = 2
CLIENT_DEATHS_PER_STATEMENT = 0.03
SECONDS_BETWEEN_BACKEND_DEATHS = 0.3

# Allocators and caches fill at first, so growth counts from this part of the way through.
WARM_UP = 0.3
MEMORY_SLACK = 512 << 10


def rebuild(model):
    """What dbt sends for a table with two post-hooks."""
    return [
        f'drop table if exists shop."{model}__dbt_backup" cascade',
        "begin",
        f'create table shop."{model}__dbt_tmp" as select generate_series(1, 500) as id',
        f'alter table shop."{model}" rename to "{model}__dbt_backup"',
        f'alter table shop."{model}__dbt_tmp" rename to "{model}"',
        f"create index if not exists {model}_id on shop.{model} (id)",
        f"vacuum shop.{model}",
        "commit",
        f'drop table if exists shop."{model}__dbt_backup" cascade',
    ]


def increment(database, autocommit):
    """What dbt sends for an incremental model that appends the ids after its highest."""
    this = f'"{database}"."shop"."ledger"'
    statements = [
        'create temporary table "ledger__dbt_tmp120000123456" as'
        f" select (select max(id) from {this}) + generate_series(1, 3) as id",
        f'insert into {this} (select id from "ledger__dbt_tmp120000123456")',
    ]
    return statements if autocommit else ["begin", *statements, "commit"]


class Soak:
    def __init__(self, db, replicas):
        self.db, self.replicas = db, replicas
        self.over = threading.Event()
        self._counts = Counter()
        self._lock = threading.Lock()

    def count(self, what):
        with self._lock:
            self._counts[what] += 1

    def build(self, rng, model):
        with self.db.connect(user="postgres") as auditor:
            while not self.over.wait(rng.uniform(0, 0.1)):
                self.count(f"builds {self.converse(rng, 'dbt', rebuild(model))}")
                sql = "select 1 from pg_index join pg_class on oid = indrelid where relname = %s"
                assert auditor.execute(sql, [model]).fetchall(), f"{model} has lost its index"

    def append(self, rng):
        while not self.over.wait(rng.uniform(0, 0.02)):
            statements = increment(self.db.dbname, autocommit=rng.random() < 0.5)
            self.count(f"increments {self.converse(rng, 'dbt', statements)}")

    def read_views(self, rng):
        """As another role, which is spared by kill_backends, and not through a replica."""
        with self.db.connect(user="postgres") as reader:
            while not self.over.wait(rng.uniform(0, 0.02)):
                relation = rng.choice([*VIEWS, *MODELS])
                assert reader.execute(f"table shop.{relation}").fetchall(), f"{relation} is empty"
                self.count("reads")

    def vacuum_and_read(self, rng):
        while not self.over.wait(rng.uniform(0, 0.1)):
            statements = ["vacuum shop.steady", "select generate_series(1, 1000)"]
            self.count(f"plain sessions {self.converse(rng, 'psql', statements)}")

    def kill_backends(self, rng):
        sql = (
            "select pg_terminate_backend(pid) from (select pid from pg_stat_activity"
            f" where usename = '{OWNER}' order by random() limit 1) as victim"
        )
        with self.db.connect(user="postgres") as killer:
            while not self.over.wait(rng.uniform(0, 2 * SECONDS_BETWEEN_BACKEND_DEATHS)):
                killer.execute(sql)

    def converse(self, rng, client, statements):
        """Returns how the session ended."""
        replica = rng.choice(self.replicas)
        extended = rng.random() < 0.5
        with Wire(replica.host, replica.port) as wire:
            try:
                wire.login({"user": OWNER, "database": self.db.dbname, "application_name": client})
                for sql in statements:
                    wire.send(
                        messages.extended(sql) + messages.SYNC if extended else messages.query(sql)
                    )
                    if rng.random() < CLIENT_DEATHS_PER_STATEMENT:
                        wire.has_input(timeout=rng.uniform(0, 0.02))
                        rng.choice([wire.close, wire.reset])()
                        return "whose client was killed"
                    if errors := wire.read_until("ZE").errors:
                        return _ending(errors[0])
            except LoginError as refusal:
                return _ending(refusal.fields)
            except EOFError, ConnectionError:
                return "whose backend was killed"
        return "completed"

    def report(self):
        for what, count in sorted(self._counts.items()):
            print(f"{what}: {count}")
        assert self._counts["builds completed"], "nothing was built"
        assert self._counts["increments completed"], "nothing was appended"


def _ending(error):
    assert error["S"] == "FATAL", error
    assert error["C"] in ("57P01", "08006"), error
    return "whose backend was killed"


def prepare(db):
    create_tables(db, "shop.steady", "shop.ledger", *(f"shop.{model}" for model in MODELS))
    for model in MODELS:
        db.sql(f"create index {model}_id on shop.{model} (id)")
    for name, query in VIEWS.items():
        db.sql(f"create view shop.{name} as {query}")
    # So that each VACUUM lasts long enough for an overlap to show.
    db.admin(f"alter role {OWNER} set vacuum_cost_delay = 1")
    db.admin(f"alter role {OWNER} set vacuum_cost_limit = 1")


def run(soak, seconds, seed):
    """Returns each replica's memory after the warm-up."""
    jobs = [*((soak.build, model) for model in MODELS), (soak.append,)] * JOBS
    jobs += [(soak.read_views,)] * READERS
    jobs += [(soak.vacuum_and_read,)] * PLAIN_CLIENTS + [(soak.kill_backends,)]
    with ThreadPoolExecutor(len(jobs)) as threads:
        futures = [
            threads.submit(function, random.Random(f"{seed} {number}"), *arguments)
            for number, (function, *arguments) in enumerate(jobs)
        ]
        try:
            for future in futures:
                future.add_done_callback(lambda _: soak.over.set())
            soak.over.wait(seconds * WARM_UP)
            warm = [replica.rss() for replica in soak.replicas]
            soak.over.wait(seconds * (1 - WARM_UP))
        finally:
            soak.over.set()
    for future in futures:
        future.result()
    return warm


def check_jobs(db, replicas):
    """A killed job may leave its backup, which the model's next build drops."""
    with replicas[0].connect(application_name="dbt") as connection:
        for model in MODELS:
            for sql in rebuild(model):
                connection.execute(sql)
    assert leftovers(db) == []
    assert db.sql("table shop.summary") == [(500 * len(MODELS),)]
    [(rows, ids)] = db.sql("select count(*), count(distinct id) from shop.ledger")
    waits = sum(len(replica.events("model_waited")) for replica in replicas)
    print(f"builds that waited their turn: {waits}; rows appended: {rows}, {rows - ids} doubled")
    assert waits
    assert rows == ids


def check_replica(replica, descriptors, warm):
    wait_until_free(replica)
    wait_until(lambda: replica.status()["connections"] == 0, "all connections to end")
    wait_until(lambda: replica.descriptor_count() <= descriptors, "descriptors to be closed")
    print(
        f"replica: {descriptors} descriptors before and {replica.descriptor_count()} after;"
        f" {warm >> 10} KiB when warm and {replica.rss() >> 10} KiB at the end"
    )
    if b"__asan_init" in Path(f"/proc/{replica.pid}/exe").read_bytes():
        print("  that is mostly AddressSanitizer's own memory, so only its leak check counts")
    else:
        assert replica.rss() <= warm + MEMORY_SLACK, "memory has grown"
    assert replica.metrics()["ddlgate_inspection_bytes"] == 0


def check_server(db):
    vacuums = db.vacuums()
    overlaps = [pair for pair in pairwise(vacuums) if most_at_once(pair) > 1]
    print(f"VACUUMs in the server's log: {len(vacuums)}, with {len(overlaps)} overlaps")
    assert vacuums
    assert not overlaps, overlaps[:5]
    for model in MODELS:
        assert db.indexes(f"shop.{model}") == [f"{model}_id"]
    wait_until(lambda: not advisory_locks(db), "the shared locks to be released")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=600, help="default 600")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="of clients' choices")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/ddlgate")
    arguments = parser.parse_args()
    binary = arguments.binary.absolute()
    print(f"soaking for {arguments.seconds:g} s with seed {arguments.seed}", flush=True)
    forget_client_settings()

    with ExitStack() as stack:
        db = stack.enter_context(Cluster()).create_database()
        prepare(db)
        options = ("--lock-url", db.conninfo(user="trust_user"), *WITH_STATUS)
        replicas = [
            stack.enter_context(Proxy(db, *options, "--vacuum-mode", mode, binary=binary))
            for mode in ("wait", "background")
        ]
        descriptors = [idle_descriptor_count(replica) for replica in replicas]
        soak = Soak(db, replicas)
        warm = run(soak, arguments.seconds, arguments.seed)
        soak.report()
        check_jobs(db, replicas)
        for facts in zip(replicas, descriptors, warm, strict=True):
            check_replica(*facts)
        check_server(db)
    print("passed")


if __name__ == "__main__":
    sys.exit(main())
