"""Random conversations get the same replies through the proxy as they do directly.

DDLGATE_TEST_SEEDS=FIRST-LAST runs other seeds. A failure is cut down to the steps that cause it.
"""

import os
import random
from contextlib import suppress
from itertools import zip_longest

import pytest

from support import messages, sequences
from support.seeds import batches
from support.wait import wait_until
from support.wire import Replies

SEEDS_PER_TEST = 50

# Whatever state the server is in, it answers these, and the parameter's type marks the answer.
MARK_TYPE = 600
BARRIER = b"".join(
    [
        messages.SYNC,
        messages.parse("", "barrier", [MARK_TYPE]),
        messages.describe_statement("barrier"),
        messages.close_statement("barrier"),
        messages.SYNC,
    ]
)
BARRIER_REPLIES = "Z1tn3Z"
MARK = messages.Message("t", messages.counted(messages.int32, [MARK_TYPE]))


def rounds(steps):
    """What the client sends between one wait and the next."""
    data = b""
    for step in [*steps, sequences.Step()]:
        data += b"".join(step.messages)
        if not step.messages:
            yield data + messages.FLUSH
            data = b""


def read_flushed(wire, wanted):
    """Reads the replies that need no Sync to bring them, for as long as they are as wanted."""
    replies = Replies()
    for kind in wanted.kinds.removesuffix(BARRIER_REPLIES).rstrip("SAN"):
        replies.append(wire.read())
        if replies[-1].kind != kind:
            break
    return replies


class Comparison:
    def __init__(self, db, proxy):
        self.db, self.proxy = db, proxy
        self.observer = db.connect()

    def difference(self, sequence):
        """In words, or None."""
        if self.db.cluster.version >= 18:
            sequence = sequences.with_batches_closed(sequence)
        direct, kept = self._converse(self.db, sequence)
        try:
            proxied, also_kept = self._converse(self.proxy, sequence, direct)
        except (EOFError, OSError) as error:
            return f"through the proxy: {error!r}"
        for wanted, got in zip(direct, proxied, strict=True):
            for a, b in zip_longest(wanted.comparable(), got.comparable()):
                if a != b:
                    return f"directly {wanted.kinds}: {a}\nproxied  {got.kinds}: {b}"
        if kept != also_kept:
            return f"directly the database kept {kept}, but through the proxy {also_kept}"
        status = self.proxy.status()
        return f"the mutex is not free: {status}" if status["holders"] + status["waiters"] else None

    def explain(self, sequence):
        for index in reversed(range(len(sequence.steps))):
            shorter = sequence._replace(steps=sequence.steps[:index] + sequence.steps[index + 1 :])
            if self.difference(shorter):
                sequence = shorter
        heading = f"seed {sequence.seed}, as {sequence.application_name}:"
        return "\n".join([heading, *map(repr, sequence.steps), str(self.difference(sequence))])

    def _converse(self, endpoint, sequence, expected=()):
        """Returns each round's replies, and what was committed."""
        self.observer.execute(sequences.SCHEMA)
        dice = random.Random(sequence.seed)
        answers = []
        with endpoint.wire(application_name=sequence.application_name, search_path="s") as wire:
            for data, wanted in zip_longest(
                rounds(sequence.steps), expected[:-1], fillvalue=Replies()
            ):
                for piece in sequences.cut(data, dice):
                    wire.send(piece)
                    os.sched_yield()
                replies = read_flushed(wire, wanted)
                wire.send(BARRIER)
                while MARK not in replies:
                    replies += wire.read_until()
                answers.append(replies)
            wire.send(messages.TERMINATE)
            answers.append(wire.read_until_closed())
        alive = "select from pg_stat_activity where pid = %s"
        wait_until(lambda: not self.observer.execute(alive, [wire.pid]).rowcount, "the backend")
        return answers, self._committed()

    def _committed(self):
        return self.observer.execute(
            "select array_agg(tablename order by tablename), (select count(*) from s.sink)"
            " from pg_tables where schemaname = 's'"
        ).fetchone()


@pytest.fixture
def compare(db, start_proxy):
    return lambda *options: Comparison(db, start_proxy(db, "--http", "127.0.0.1:0", *options))


@pytest.mark.parametrize("seeds", batches("0-199", SEEDS_PER_TEST), ids=lambda seeds: seeds[0])
def test_random_conversations_get_the_same_replies_as_directly(compare, seeds):
    # Logging all SQL makes the proxy remember every prepared statement.
    comparison = compare("--log-sql", "all" if seeds[0] // SEEDS_PER_TEST % 2 else "rules")
    conversations = map(sequences.generate, seeds)
    failures = [comparison.explain(each) for each in conversations if comparison.difference(each)]
    assert not failures, "\n\n".join(failures)
    held = "ddlgate_inspection_bytes"
    wait_until(lambda: comparison.proxy.metrics()[held] == 0, "the memory to be given back")


RENAME = messages.query("alter table s.t rename to t__dbt_backup")
AWKWARD = {
    "sync behind the row that fails a copy": [
        messages.extended("copy sink from stdin"),
        messages.copy_data("bad\n"),
        messages.SYNC,
        messages.COPY_DONE,
        messages.SYNC,
        messages.extended("select 1"),
        messages.SYNC,
        RENAME,
    ],
    "rename by query in an open batch": [
        messages.parse("set timezone = 'Asia/Tokyo'"),
        messages.bind(),
        messages.execute(),
        RENAME,
    ],
    "rename executed in a failed transaction": [
        messages.query("begin"),
        messages.parse("alter table s.t rename to t__dbt_backup"),
        messages.bind(portal="p"),
        messages.SYNC,
        messages.query("select 1 / 0"),
        messages.execute("p"),
    ],
    "rename behind the end of a failed transaction, in an open batch": [
        messages.query("begin; select 1 / 0"),
        messages.close_statement(),
        messages.query("commit; alter table s.t rename to t__dbt_backup"),
    ],
    "vacuum between two renames under autocommit": [
        messages.extended(sql) + messages.SYNC
        for sql in (
            "create table s.t__dbt_tmp (id int)",
            "alter table s.t rename to t__dbt_backup",
            "vacuum t__dbt_backup",
            "alter table s.t__dbt_tmp rename to t",
        )
    ],
    "two vacuums in one batch": [messages.extended("vacuum sink")] * 2,
    "rename in a read-only transaction": [messages.query("begin read only"), RENAME],
    "rename beside a suspended portal on the table": [
        messages.query("begin; set local enable_seqscan = off"),
        messages.parse("select id from t order by id"),
        messages.bind(portal="p"),
        messages.execute("p", max_rows=1),
        messages.SYNC,
        RENAME,
        messages.execute("p"),
    ],
    "long statements back to back": [
        messages.query(f"vacuum sink /* {'x' * size} */" if size % 2 else f"/* {'x' * size} */")
        for size in (130_000, 70_001) * 4
    ],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_conversation_gets_the_same_replies_as_directly(compare, name):
    sequence = sequences.Sequence(1, "dbt", [sequences.Step(tuple(AWKWARD[name]))])
    assert compare().difference(sequence) is None


def test_a_long_query_that_breaks_into_a_copy_gets_the_servers_error(db, proxy):
    def first_error(endpoint):
        wire = endpoint.wire()
        intruder = messages.query(f"vacuum sink /* {'x' * 200_000} */")
        with suppress(ConnectionError):
            wire.send(messages.query("copy s.sink from stdin"), intruder)
        return wire.read_until("E").sqlstates

    db.sql(sequences.SCHEMA)
    assert first_error(db) == ["08P01"]
    # The server hangs up with input unread, and that reset may overtake its error.
    assert first_error(proxy) in (["08P01"], ["08006"])


@pytest.mark.parametrize(
    ("earlier", "ending"),
    [("", "discard all"), ("begin", "commit"), ("begin", "abort")],
)
def test_a_vacuum_takes_the_mutex_once_its_batch_has_ended_the_work(db, proxy, earlier, ending):
    db.sql(sequences.SCHEMA)
    wire = proxy.wire()
    wire.query(earlier)
    batch = messages.extended(ending), messages.extended("vacuum s.sink"), messages.SYNC
    assert wire.exchange(*batch).tags[-1] == "VACUUM"
    proxy.stop()
    assert proxy.events("vacuum_started", table="s.sink")
