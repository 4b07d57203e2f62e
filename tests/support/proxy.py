"""Runs the binary under test, $DDLGATE_TEST_BINARY, and reads its log."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from . import ROOT, procfs
from .endpoint import LOOPBACK, Server
from .wait import TIMEOUT, wait_until

BINARY = Path(os.environ.get("DDLGATE_TEST_BINARY", ROOT / "build/test/ddlgate")).absolute()

SANITIZER_ENV = {
    "ASAN_OPTIONS": "detect_leaks=1:detect_stack_use_after_return=1",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}

_SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")
_STATUS_LINE = re.compile(
    r'^(?:\S+ info  status |\{"time":"[^"]*","level":"info","event":"status").*\n', re.M
)
_WILDCARDS = {"0.0.0.0": LOOPBACK, "::": "::1"}

# How long open connections get to close by themselves before the second SIGTERM.
_GRACE = 0.2


def environment(state_home, overrides=None):
    """The caller's environment without its ddlgate settings. An override of None unsets."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("DDLGATE_")}
    env |= SANITIZER_ENV | {"XDG_STATE_HOME": state_home}
    env |= overrides or {}
    return {name: str(value) for name, value in env.items() if value is not None}


def assert_no_sanitizer_report(stderr):
    assert not _SANITIZER_REPORT.search(stderr), f"a sanitizer reported:\n{stderr[-8000:]}"


def run_ddlgate(*arguments, env=None, timeout=TIMEOUT, **options):
    """Runs ddlgate to its end with just these arguments. `options` are subprocess.run's."""
    with tempfile.TemporaryDirectory(prefix="ddlgate-") as state_home:
        result = subprocess.run(
            [BINARY, *map(str, arguments)],
            env=environment(state_home, env),
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
    assert_no_sanitizer_report(result.stderr)
    return result


class Proxy(Server):
    """A listening ddlgate. As an endpoint, it leads to its upstream's database.

    `upstream` is an Endpoint. --upstream, --listen and --log-format have defaults, which `options`
    or `env` replace. `wrapper` is a command that execs ddlgate, such as prlimit.
    """

    def __init__(self, upstream, *options, env=None, wrapper=(), binary=BINARY):
        super().__init__(None, None, upstream.dbname, upstream.user, upstream.password)
        self._directory = Path(tempfile.mkdtemp(prefix="ddlgate-"))
        self._log_path = self._directory / "log"
        self._killed = False
        self._flushing = threading.Lock()
        self.state_home = self._directory / "state"
        env = environment(self.state_home, env)
        options = _with_defaults(list(map(str, options)), env, upstream)
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, binary, *options], env=env, stdin=subprocess.DEVNULL, stderr=log
            )
        self.pid = self.process.pid
        try:
            self.host, self.port = self._wait(lambda: self._address("listening"), "it to listen")
        except BaseException:
            self.kill()
            self.close()
            raise

    def log(self):
        """Everything that was logged before this call.

        A thread writes the log, in order. SIGUSR1 adds a status line, so once that line is in the
        file, all earlier ones are. Those status lines are left out of the result.
        """
        with self._flushing:
            seen = self._log_path.stat().st_size
            self.process.send_signal(signal.SIGUSR1)
            self._wait(
                lambda: self.process.poll() is not None or _STATUS_LINE.search(self._read(seen)),
                "the status line",
            )
        return self._written()

    def events(self, name=None, **fields):
        """The JSON log's events that have this name and these values."""
        return _matching(self.log(), name, fields)

    def wait_for(self, name, count=1, timeout=TIMEOUT, **fields):
        """Waits until `count` such events have been logged, and returns the count-th."""
        what = f"{count} {name} event(s) with {fields}"
        return self._wait(
            lambda: _matching(self._written(), name, fields)[count - 1 :], what, timeout
        )[0]

    def get(self, path, method="GET"):
        """Asks the --http server. Returns the response, with its body as `text`."""
        connection = HTTPConnection(*self._address("http_listening"), timeout=TIMEOUT)
        with closing(connection):
            connection.request(method, path)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def status(self):
        return json.loads(self.get("/status").text)

    def metrics(self):
        """Each sample's value by its name, with the labels as they are written."""
        lines = self.get("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def rss(self):
        return procfs.memory(self.pid, "VmRSS")

    def peak_rss(self):
        return procfs.memory(self.pid, "VmHWM")

    def descriptor_count(self):
        return procfs.descriptor_count(self.pid)

    def signal(self, signum):
        """Returns once the signal is delivered, so that a second one cannot merge with it."""
        self.process.send_signal(signum)
        wait_until(
            lambda: procfs.is_dead(self.pid) or not self._in_signal_set("ShdPnd", signum),
            "the signal to be delivered",
        )

    def wait(self, timeout=TIMEOUT):
        """Waits for the exit, and returns its status."""
        return self.process.wait(timeout)

    def kill(self):
        self._killed = True
        self.process.kill()
        self.wait()

    def stop(self):
        """Stops it, and fails unless it ends cleanly. The log can still be read."""
        try:
            self._terminate()
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"ddlgate did not stop:\n{self._log_tail()}") from None
        assert_no_sanitizer_report(self.log())
        status = self.process.returncode
        assert self._killed or status == 0, f"ddlgate exited with {status}:\n{self._log_tail()}"

    def close(self):
        self.close_clients()
        try:
            self.stop()
        finally:
            shutil.rmtree(self._directory)

    def _terminate(self):
        if self.process.poll() is not None:
            return
        self.signal(signal.SIGTERM)
        try:
            self.wait(_GRACE)
        except subprocess.TimeoutExpired:
            # It keeps the signal blocked to the end, so this cannot cut the leak check short.
            self.process.send_signal(signal.SIGTERM)
            self.wait()

    def _in_signal_set(self, name, signum):
        return procfs.in_signal_set(self.pid, name, signum)

    def _address(self, event):
        """The host and port that an event announced, in either format of the log."""
        pattern = rf'\b{event}\b.*?\baddress(?:=|": ?)"?\[?([^\s"\]]+)\]?:(\d+)\D'
        match = re.search(pattern, self._written())
        return match and (_WILDCARDS.get(match[1], match[1]), int(match[2]))

    def _wait(self, condition, what, timeout=TIMEOUT):
        with suppress(TimeoutError):
            wait_until(lambda: condition() or self.process.poll() is not None, what, timeout)
        value = condition()
        assert value, f"waited in vain for {what}; ddlgate's log:\n{self._log_tail()}"
        return value

    def _log_tail(self):
        return self._written()[-8000:]

    def _read(self, offset):
        with self._log_path.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def _written(self):
        """What has reached the file, which may trail what was logged."""
        return _STATUS_LINE.sub("", self._read(0))


def _matching(log, name, fields):
    wanted = fields | ({"event": name} if name else {})
    events = (json.loads(line) for line in log.split("\n")[:-1] if line.startswith("{"))
    return [e for e in events if all(e.get(key) == value for key, value in wanted.items())]


def _with_defaults(options, env, upstream):
    defaults = {"upstream": upstream.address, "listen": f"{LOOPBACK}:0", "log-format": "json"}
    given = {option.split("=")[0] for option in options}
    for name, value in defaults.items():
        if f"--{name}" not in given and f"DDLGATE_{name.upper().replace('-', '_')}" not in env:
            options = [f"--{name}", value, *options]
    return options
