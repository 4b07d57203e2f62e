"""Where the log goes: a terminal, a pipe, or a reader that has stalled or left."""

import re

import pytest

from support.endpoint import LOOPBACK, Endpoint
from support.launch import Launch
from support.wait import TIMEOUT, wait_until

COLOUR = re.compile(r"\x1b\[\d+m")


@pytest.fixture
def serve(cleanup, db):
    """Returns the Launch, and its endpoint."""

    def start(*options, **keywords):
        options = ["--upstream", db.address, "--listen", f"{LOOPBACK}:0", *options]
        run = cleanup.enter_context(Launch(*options, **keywords))
        address = re.compile(r"\blistening.*?127\.0\.0\.1:(\d+)\D")
        port = wait_until(lambda: address.search(COLOUR.sub("", run.output())), "it to listen")[1]
        endpoint = Endpoint(LOOPBACK, int(port), db.dbname)
        cleanup.callback(endpoint.close_clients)
        return run, endpoint

    return start


@pytest.mark.parametrize(
    ("terminal", "log_format", "no_color", "coloured"),
    [
        (True, "text", None, True),
        (True, "text", "", True),
        (True, "text", "1", False),
        (True, "json", None, False),
        (False, "text", None, False),
    ],
)
def test_colour_is_for_text_on_a_terminal(serve, terminal, log_format, no_color, coloured):
    env = {"NO_COLOR": no_color, "TERM": "xterm"}
    run, _ = serve("--log-format", log_format, terminal=terminal, env=env)
    assert ("\x1b" in run.output()) == coloured
    for line in COLOUR.sub("", run.output()).splitlines():
        assert log_format == "json" or re.match(r"\d{4}-\S+Z info  [a-z_]+ \w+=", line)


def log_more_than_is_kept(endpoint):
    wire = endpoint.wire()
    columns = ", ".join(f"{number} as column_{number:050}" for number in range(100))
    for _ in range(3000):
        assert wire.query(f"select {columns}").tags == ["SELECT 1"]
    return wire


def test_stalled_reader_stalls_no_traffic_and_is_told_what_it_missed(serve):
    run, endpoint = serve("--log-sql", "all")
    wire = log_more_than_is_kept(endpoint)
    wait_until(lambda: wire.query("select 1") and "log_dropped" in run.output(), "log_dropped")
    run.wait_for("log_dropped lines=")


def test_stalled_reader_does_not_prevent_stopping(serve):
    run, endpoint = serve("--log-sql", "all")
    with endpoint.wire() as wire:
        for _ in range(2000):
            wire.query("select 1")
    run.process.terminate()
    assert run.process.wait(TIMEOUT) == 0


def test_reader_may_leave(serve):
    run, endpoint = serve("--log-sql", "all")
    run.stop_reading()
    assert [endpoint.value("select 1") for _ in range(3)] == [1] * 3
    run.process.terminate()
    assert run.wait() == 0
