"""Random conversations in the protocol, which need not make sense, each made from a seed."""

import random
from typing import NamedTuple

from . import messages

SCHEMA = """
    drop schema if exists s cascade;
    create schema s;
    create table s.t (id int);
    create index t_id on s.t (id);
    insert into s.t select generate_series(1, 5);
    create table s.sink (n int)
"""

ORDINARY = [
    "",
    "select 1",
    "select generate_series(1, 5)",
    "select 1 / (3 - n) from generate_series(1, 5) n",
    "select 'é', missing",
    "select 'vacuum; \\'",
    "select id from t",
    "selec",
    "insert into sink values (1)",
    "copy (select generate_series(1, 3)) to stdout",
    "do $$ begin raise notice 'hello'; end $$",
    "listen news",
    "notify news",
    "set timezone = 'Asia/Tokyo'",
    "set standard_conforming_strings = off",
    "set client_encoding = latin1",
    "set client_min_messages = warning",
    "declare q cursor for select id from t",
    "close all",
    "(values (1))",
    "alter table t__dbt_backup rename to t",
]
CONTROL = [
    *["begin", "commit", "rollback"] * 3,
    "begin read only",
    "set transaction isolation level repeatable read",
    "commit and chain",
    "savepoint p",
    "rollback to p",
]
# Each VACUUM is unqualified, since dbt's others may be postponed, which is meant to show.
MATCHED = [
    *["vacuum sink", "alter table s.t rename to t__dbt_backup"] * 3,
    "/* é */ vacuum (analyze) t",
    "vacuum missing",
    "vacuum (nonsense) sink",
    "vacuum sink sink",
    "alter table if exists missing rename to missing__dbt_backup",
    'ALTER TABLE "t" RENAME TO "t__dbt_backup" -- é\n',
    "drop table if exists s.t__dbt_backup cascade",
    "create table s.u__dbt_tmp (id int constraint u_key primary key)",
    "deallocate a",
    "deallocate all",
    "discard all",
]
COPIES = ["copy sink from stdin"] * 4 + ["copy missing from stdin"]
STATEMENT_NAMES = ["", "", "a", "b"]
PORTAL_NAMES = ["", "", "p", "q"]
PI_OID = 1610
# Enough for a text to be scanned on another thread, and not parsed.
LONG_BLANK = " " * 70_000


class Step(NamedTuple):
    """Messages that belong together. With none, the client waits for its replies."""

    messages: tuple[bytes, ...] = ()

    def __repr__(self):
        shown = (f"{chr(each[0])}({each[5:].decode()})" for each in self.messages)
        text = " ".join(shown).replace(LONG_BLANK, "<long>")
        return text.replace("\0", "|").replace("\n", "\\n") or "(wait)"


class Sequence(NamedTuple):
    seed: int
    application_name: str
    steps: list[Step]


def generate(seed):
    dice = _Dice(seed)
    steps = [Step(tuple(dice.step())) for _ in range(dice.randint(3, 20))]
    return Sequence(seed, dice.choice(["dbt", "other"]), steps)


def with_batches_closed(sequence):
    """With a Sync ahead of each Query or FunctionCall that would fall inside an executed batch.

    PostgreSQL 18 loses track of its own transaction there ("unexpected state STARTED").
    """
    executed = False
    steps = []
    for step in sequence.steps:
        sent = []
        for message in step.messages:
            if executed and message[:1] in b"QF":
                sent.append(messages.SYNC)
            # A Sync among COPY data closes nothing, but then another follows it.
            executed = message[:1] == b"E" or (executed and message[:1] not in b"QFS")
            sent.append(message)
        steps.append(Step(tuple(sent)))
    return sequence._replace(steps=steps)


def cut(data, dice):
    """Pieces that add up to `data`."""
    edges = sorted(dice.sample(range(len(data)), min(len(data), dice.choice([0, 2, 20]))))
    return [data[start:end] for start, end in zip([0, *edges], [*edges, len(data)], strict=True)]


class _Dice(random.Random):
    def step(self):
        statement, portal = self.choice(STATEMENT_NAMES), self.choice(PORTAL_NAMES)
        parse = messages.parse(self.sql(), statement)
        bind = messages.bind(statement, portal)
        execute = messages.execute(portal, self.choice([0, 0, 2]))
        whole = [messages.close_statement(statement)] * self.randint(0, 1) + [parse, bind, execute]
        # PostgreSQL 15 may crash on the unnamed portal that a failed Query leaves behind.
        older_portal = portal or "p"
        describe = [messages.describe_statement(statement), messages.describe_portal(older_portal)]
        close = [messages.close_statement(statement), messages.close_portal(portal)]
        weighted = [
            (5, [messages.query(self.sql())]),
            (3, [messages.query(self.script())]),
            (5, whole),
            (4, [*whole, messages.SYNC]),
            (2, [parse, bind]),
            (1, [parse, messages.SYNC]),
            (1, [messages.parse(self.script(), statement)]),
            (2, [bind, execute]),
            (1, [bind]),
            (1, [*whole, execute]),
            (1, [parse, bind, messages.describe_portal(portal), messages.FLUSH, execute]),
            (2, [messages.execute(older_portal, 2)]),
            (1, [self.choice(describe)]),
            (1, [self.choice(close)]),
            (1, [messages.FLUSH]),
            (4, [messages.SYNC]),
            (2, self.copy()),
            (0.5, [messages.function_call(PI_OID)]),
            (2, []),
        ]
        weights, steps = zip(*weighted, strict=True)
        return self.choices(steps, weights)[0]

    def sql(self):
        sql = self.choice(self.choice([ORDINARY, CONTROL, MATCHED]))
        return LONG_BLANK + sql if self.random() < 0.02 else sql

    def script(self):
        return "; ".join(self.sql() for _ in range(self.randint(2, 4)))

    def copy(self):
        """Always ended, since the server hangs up on any other request in the midst of one."""
        sql = self.choice(COPIES)
        start = self.choice(
            [
                [messages.query(sql)],
                [messages.query(f"{self.sql()}; {sql}; {self.sql()}")],
                [messages.parse(sql, "copy"), messages.bind("copy"), messages.execute()],
            ]
        )
        rows = [messages.copy_data(row) for row in ("1\n", "2\n", "bad\n")]
        middle = self.choices([*rows, messages.SYNC, messages.FLUSH], k=self.randint(0, 4))
        end = self.choice([messages.COPY_DONE, messages.COPY_DONE, messages.copy_fail("no")])
        # The proxy's one demand: a client that sends Sync among the data also does so after it.
        sync = [messages.SYNC] * (messages.SYNC in middle)
        return [*start, *middle, end, *sync, messages.close_statement("copy")]
