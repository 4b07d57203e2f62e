"""ddlgate exec: what the command is given, what it keeps, and how the run ends."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support import dbt, procfs
from support.launch import CTRL_C, as_dbt
from support.proxy import run_ddlgate
from support.wait import wait_until

# Names each signal that it gets, and leaves on SIGUSR2.
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, wanted := signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
    print("got", number.name, flush=True)
"""


@pytest.fixture
def run_exec(cluster):
    return lambda *arguments, **options: run_ddlgate(
        "exec", "--upstream", cluster.address, *arguments, **options
    )


def test_stdin_and_stdout_are_the_commands(run_exec):
    result = run_exec("--", "cat", input="no newline")
    assert (result.returncode, result.stdout) == (0, "no newline")


def test_commands_own_options_are_left_alone(run_exec):
    arguments = ["--help", "--upstream", "--", "two words", ""]
    assert run_exec("printf", "%s\\n", *arguments).stdout.splitlines() == arguments


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["no-such-command"], 127),
        (["/dev/null"], 126),
    ],
)
def test_exit_status_is_as_a_shell_would_give_it(run_exec, command, status):
    assert run_exec("--", *command).returncode == status


def test_command_gets_a_free_loopback_port(run_exec):
    result = run_exec("--", "sh", "-c", "echo $DDLGATE_HOST:$DDLGATE_PORT")
    assert result.stdout.startswith("127.0.0.1:")
    assert f"listening address={result.stdout.strip()} " in result.stderr
    assert result.stdout.strip() != "127.0.0.1:6543"


@pytest.mark.parametrize("own_roots", [False, True])
def test_bundle_adds_one_certificate_to_the_roots_and_is_removed(run_exec, ca, own_roots):
    roots = ca.cert if own_roots else Path("/etc/ssl/certs/ca-certificates.crt")
    script = 'echo "$SSL_CERT_FILE"; cat "$SSL_CERT_FILE"'
    env = {"SSL_CERT_FILE": roots if own_roots else None}
    path, bundle = run_exec("--", "sh", "-c", script, env=env).stdout.split("\n", 1)
    assert bundle.startswith(roots.read_text())
    assert bundle.removeprefix(roots.read_text()).count("BEGIN") == 1
    assert not Path(path).exists()


def test_unreadable_roots_stop_start_up_and_leave_no_bundle(run_exec, tmp_path):
    result = run_exec("true", env={"SSL_CERT_FILE": tmp_path, "TMPDIR": tmp_path})
    assert result.returncode == 2
    assert "SSL_CERT_FILE" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_command_inherits_nothing_of_the_proxys(launch):
    script = "ulimit -Sn; ls /proc/$$/fd; grep -h -E 'Sig(Blk|Ign)' /proc/self/status"
    run = launch("--http", "127.0.0.1:0", "sh", "-c", script, wrapper=["prlimit", "--nofile=500:"])
    assert run.wait() == 0
    lines = [line for line in run.output().splitlines() if line[:1].isdigit() and ":" not in line]
    assert lines == ["500", "0", "1", "2"]
    assert run.output().count("\t" + "0" * 16) == 2


def test_stdin_may_be_closed(launch):
    assert launch("true", wrapper=["sh", "-c", 'exec "$@" <&-', "-"]).wait() == 0


@pytest.mark.parametrize("terminal", [False, True], ids=["pipe", "terminal"])
def test_signals_are_passed_on(launch, terminal):
    run = launch(sys.executable, "-c", LISTENER, terminal=terminal)
    run.wait_for("ready")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1):
        os.kill(run.pid, number)
        run.wait_for(f"got {number.name}")
    os.kill(run.pid, signal.SIGUSR2)
    assert run.wait() == 0


def interrupt(run, terminal):
    """As a person does, or else as a runner does."""
    if terminal:
        run.type(CTRL_C)
    else:
        os.killpg(run.pid, signal.SIGINT)


@pytest.mark.parametrize("terminal", [False, True], ids=["pipe", "terminal"])
def test_ctrl_c_arrives_once(launch, terminal):
    """A second one would stop dbt from cancelling its queries."""
    run = launch(sys.executable, "-c", LISTENER, terminal=terminal)
    run.wait_for("ready")
    # With the proxy held, a copy from it could not merge with the original.
    os.kill(run.pid, signal.SIGSTOP)
    interrupt(run, terminal)
    if terminal:
        run.wait_for("got SIGINT")
    os.kill(run.pid, signal.SIGCONT)
    os.kill(run.pid, signal.SIGUSR2)
    assert run.wait() == 0
    assert run.output().count("got SIGINT") == 1


def test_command_can_read_the_terminal(launch):
    run = launch("sh", "-c", 'read word </dev/tty; echo "read $word"', terminal=True)
    run.type(b"this\n")
    assert run.wait() == 0
    assert "read this" in run.output()


def test_hang_up_of_the_terminal_reaches_the_command(launch):
    run = launch("sh", "-c", "echo ready; exec sleep 600", terminal=True)
    run.wait_for("ready")
    run.stop_reading()
    assert run.wait() == 128 + signal.SIGHUP


def test_nohup_still_shields_the_command(launch):
    run = launch(sys.executable, "-c", LISTENER, wrapper=["nohup"])
    run.wait_for("ready")
    os.killpg(run.pid, signal.SIGHUP)
    os.kill(run.pid, signal.SIGUSR2)
    assert run.wait() == 0
    assert "got SIGHUP" not in run.output()


@pytest.fixture
def deferring(launch, db):
    """A run whose command has ended, while its deferred VACUUM waits for a lock."""
    db.sql("create table m (n int)")
    with db.locked("m") as lock:
        run = launch("--vacuum-mode", "background", *as_dbt("vacuum public.m"))
        db.wait_until_blocked()
        run.wait_for("vacuums_owed=1")
        assert procfs.children(run.pid) == []
        yield run, lock


def test_deferred_vacuum_is_waited_for(deferring, db):
    run, lock = deferring
    run.wait_for("vacuums_owed=1", count=2)
    lock.commit()
    assert run.wait() == 0
    assert db.vacuum_count("m") == 1
    assert "ddlgate ran 1 VACUUM." in run.output()
    assert "for its turn to vacuum public.m" in run.output()


def test_deferred_vacuum_that_fails_fails_the_run(deferring, db):
    run, _ = deferring
    db.admin("select pg_cancel_backend(%s)", db.blocked())
    assert run.wait() == 1
    assert "model.shop.m: a deferred VACUUM failed with 57014" in run.output()
    assert "ddlgate changed nothing." in run.output()


def test_signal_abandons_what_is_deferred_and_fails_the_run(deferring):
    run, _ = deferring
    os.kill(run.pid, signal.SIGINT)
    assert run.wait() != 0
    assert "abandoned" in run.output()


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--strict"], 1)])
def test_missing_index_fails_only_a_strict_run(launch, db, options, status):
    db.sql("create table m (n int); create index by_hand on m (n)")
    rebuild = as_dbt(
        "begin",
        "create table public.m__dbt_tmp (n int)",
        "alter table public.m rename to m__dbt_backup",
        "alter table public.m__dbt_tmp rename to m",
        "commit",
        "drop table if exists public.m__dbt_backup cascade",
    )
    run = launch(*options, *rebuild)
    assert run.wait() == status
    assert "1 object was lost (1 index):\n  model.shop.m: index on public.m: CREATE" in run.output()
    assert ("index_missing fails the run" in run.output()) == bool(status)


def test_dbt_postgres_rebuilds_the_example(launch, db, dbt_project):
    project = dbt_project()
    project.run(db)
    indexes = db.indexes()
    run = launch("--strict", "--", *project.command("build", "--full-refresh"))
    assert run.wait(dbt.TIMEOUT) == 0
    assert db.indexes() == indexes
    assert "freed 5 index names" in run.output()
    assert "ran 4 VACUUMs." in run.output()


def test_dbt_redshift_builds_the_example_on_its_default_sslmode(
    launch, start_fake_redshift, dbt_project, ca
):
    fake_redshift = start_fake_redshift(
        login="md5", tls=ca.issue(), require_tls=True, vacuum_seconds=0.2
    )
    command = dbt_project().command("build", adapter="redshift")
    run = launch("--upstream-ca", ca.cert, "--", *command, upstream=fake_redshift)
    assert run.wait(dbt.TIMEOUT) == 0
    assert fake_redshift.refusals() == []
    assert len(fake_redshift.vacuums()) == 4
    assert "ran 4 VACUUMs." in run.output()


@pytest.mark.parametrize(("adapter", "terminal"), [("postgres", True), ("redshift", False)])
def test_ctrl_c_lets_dbt_cancel_through_the_proxy(
    launch, db, start_fake_redshift, dbt_project, adapter, terminal
):
    db.sql("create table source (n int)")
    model = "{{ config(materialized='table') }} select * from public.source"
    command = dbt_project({"models/stuck.sql": model}).command("run", adapter=adapter)
    upstream = start_fake_redshift() if adapter == "redshift" else db
    with db.locked("source", "access exclusive"):
        run = launch("--", *command, upstream=upstream, terminal=terminal)
        [pid] = wait_until(db.blocked, "the model to wait for a lock", dbt.TIMEOUT)
        interrupt(run, terminal)
        assert run.wait() != 0
        assert any(f"pg_terminate_backend({pid})" in sql for sql in db.statements())
        wait_until(lambda: not db.blocked(), "the model's query to end")
