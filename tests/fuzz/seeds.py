"""Writes a fuzz target's first inputs, made from what the tests send: seeds.py TARGET FOLDER"""

import random
import re
import sys
from enum import IntEnum
from pathlib import Path

from support import ROOT, messages, sequences

# As in play.c.
MOVES = "BYTES MESSAGE LONG ANSWER REFUSE DIAL END CONGESTION TIME WORK CONVERSE"
Event = IntEnum("Event", MOVES, start=0)
SECOND, SERVER = 1, 2

CHALLENGE = "r=bm5ubm5ubm5ubm5ubm5ubm5userver,s=c2FsdA==,i=2"
DEFERRED = ["vacuum s.t", "commit; vacuum s.t", "insert into s.t select * from t__dbt_tmp1"]
AS_DBT = 2
SWAP = [
    "create table s.t__dbt_tmp as select 1",
    "alter table s.t rename to t__dbt_backup",
    "alter table s.t__dbt_tmp rename to t",
]
HOOKS = [
    *DEFERRED,
    "create index if not exists i on s.t (a)",
    "vacuum (analyze) s.t (a)",
    "savepoint a",
    "rollback to a",
    "rollback; begin",
    "set role r",
]
TAGS = ["SELECT 1", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "VACUUM"]
ERRORS = [("0A000", "VACUUM is running"), ("40P01", "deadlock"), ("42601", "syntax\0P9")]
REPORT = b'{"event": "ran", "sql": "drop index i"}'.hex()
UNASKED = [
    messages.message("N", f"SINFO\0CDG001\0M{REPORT}\0\0".encode()),
    messages.message("N", b"SWARNING\0C01000\0Mskipping\0\0"),
    messages.message("G", b"\0\0\0"),
    messages.message("K", b"pid.key."),
    messages.parameter_status("server_version", "8.0.2"),
    messages.parameter_status("client_encoding", "SJIS"),
    messages.error("57P01", "terminating", "FATAL"),
]


def event(kind, whose=0, argument=0, text=b""):
    return bytes([kind, whose, argument, len(text[:255])]) + text[:255]


def framed(whose, message):
    return event(Event.MESSAGE, whose, message[0], message[5:])


def mishap(dice, who):
    error = messages.error(*dice.choice(ERRORS))
    return dice.choice(
        [
            event(Event.REFUSE, who, ord("I"), error[5:]),
            framed(who | SERVER, dice.choice(UNASKED)),
            framed(who, messages.query(dice.choice(DEFERRED))),
            event(Event.LONG, who, dice.randrange(100), b"vacuum t"),
            event(dice.choice([Event.END, Event.CONGESTION]), dice.randrange(4)),
            event(Event.TIME, argument=dice.randrange(256)),
            event(Event.WORK),
        ]
    )


def conversations():
    """Models as dbt builds them, with hooks, and now and then a failure."""
    for seed in range(200):
        dice = random.Random(seed)
        hooks = dice.sample(HOOKS, dice.randrange(4))
        events = [bytes([dice.randrange(64)])]
        for sql in ("begin", *SWAP, *hooks, "commit", "drop table s.t__dbt_backup cascade"):
            bits = dice.randrange(64) if dice.randrange(5) == 0 else seed & 1
            events.append(event(Event.CONVERSE, 0, bits | AS_DBT, sql.encode()))
            if dice.randrange(10) == 0:
                events.append(mishap(dice, 0))
        yield b"".join(events)


def relay():
    yield from conversations()
    for seed in range(200):
        dice, sequence = random.Random(seed), sequences.generate(seed)
        name = messages.parameter_status("application_name", sequence.application_name)
        events = [bytes([dice.randrange(64)]), framed(SERVER, name)]
        for step in sequence.steps:
            who = dice.choice([0, 0, SECOND])
            events += [framed(who, message) for message in step.messages]
            if dice.random() < 0.4:
                events.append(mishap(dice, who))
            tag = messages.cstring(dice.choice(TAGS))
            events += [event(Event.ANSWER, who, dice.choice(b"IITE"), tag)] * dice.randrange(3)
        yield b"".join(events)


def startup():
    def request(*arguments):
        return framed(SERVER, messages.authentication(*arguments))

    hello = messages.startup({"user": "u", "application_name": "dbt", "_pq_.compression": "on"})
    password = framed(0, messages.password("pass"))
    logins = [
        b"",
        request(messages.AUTH_MD5, b"salt") + password,
        request(messages.AUTH_SASL, b"SCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0")
        + password
        + request(11, CHALLENGE.encode())
        + event(Event.WORK)
        + request(12, b"v=wrong"),
        framed(SERVER, messages.error("28000", "no", "FATAL")) + event(Event.DIAL, argument=1),
    ]
    welcome = request(messages.AUTH_OK) + framed(SERVER, messages.ready())
    for opening in (b"", messages.SSL_REQUEST, messages.GSSENC_REQUEST, b"\x16\3\1"):
        for packet in (hello, messages.cancel_request(1, b"key.")):
            start = b"\0" + event(Event.BYTES, text=opening) + event(Event.BYTES, text=packet)
            for login in logins:
                yield start + event(Event.DIAL, argument=3) + login + welcome


def scram():
    for password in ("IX", "I\u00adX", "\u2168\u0627"):
        yield f"{password}\0{CHALLENGE}\0v={'A' * 43}=".encode()


def sql():
    texts = sequences.ORDINARY + sequences.CONTROL + sequences.MATCHED + DEFERRED
    for path in sorted((ROOT / "tests/unit").glob("test_*.c")):
        literals = re.findall(r'"((?:[^"\\\n]|\\.)+)"', path.read_text())
        texts += [re.sub(r'\\(["\\])', r"\1", literal) for literal in literals]
    for number, text in enumerate(texts):
        yield bytes([number % 16]) + text.encode()


if __name__ == "__main__":
    target, folder = sys.argv[1:]
    seeds = {"relay": relay, "scram": scram, "sql": sql, "startup": startup}[target]()
    for number, seed in enumerate(seeds):
        Path(folder, f"seed-{number}").write_bytes(seed)
