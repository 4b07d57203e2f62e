"""`ddlgate exec -- dbt build` with real dbt and nothing edited, and what a run leaves behind."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support import dbt, procfs
from support.certs import Authority
from support.endpoint import PASSWORD
from support.launch import Launch
from support.wait import wait_until
from support.workspace import logged, profiles, target_for

INDEXED = """
{{ config(materialized='table', post_hook='create index if not exists by_n on {{ this }} (n)') }}
select 1 as n
"""


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_index_survives_and_the_second_run_parses_partially(workspace, tls_db, ca):
    target = target_for(tls_db, user="scram_user", sslmode="verify-full", sslrootcert=str(ca.cert))
    workspace.write({"../home/.dbt/profiles.yml": profiles(dev=target), "models/m.sql": INDEXED})
    succeeded(workspace.exec("--strict", "--", "dbt", "build"))
    second = succeeded(workspace.exec("--strict", "--", "dbt", "build", "--debug"))
    assert "Nothing changed, skipping partial parsing" in second.stdout
    assert tls_db.value("select to_regclass('shop.by_n')::text", user="scram_user") == "shop.by_n"
    assert list(workspace.tmp.iterdir()) == []


def test_example_needs_only_libpqs_variables(workspace, db, dbt_project):
    env = dbt.environment(db) | {"DDLGATE_HOST": None, "DDLGATE_PORT": None, "PGPORT": db.port}
    succeeded(workspace.exec("--strict", *dbt_project().command("seed"), env=env))
    assert db.value("select count(*) from shop.products") > 0


def test_python_script_in_another_directory_calls_dbt(workspace, db):
    target = target_for(db, user="md5_user", host="localhost", password="")
    workspace.write(
        {
            "profiles.yml": profiles(dev=target),
            "models/m.sql": INDEXED,
            "../home/.pgpass": f"localhost:{db.port}:*:*:{PASSWORD}",
        }
    )
    call = "import subprocess; subprocess.run(['dbt', 'run'], cwd='models', check=True)"
    succeeded(workspace.exec("--strict", "python", "-c", call))
    assert db.value("select n from shop.m", user="md5_user") == 1


def test_retry_goes_through_to_the_target_of_the_failed_run(workspace, db):
    content = profiles(dev=target_for(db, port=1), prod=target_for(db))
    workspace.write({"conf/profiles.yml": content, "models/m.sql": "select * from public.late"})
    assert workspace.exec("dbt", "run", "-t", "prod", "--profiles-dir", "conf").returncode == 1
    db.sql("create table late as select 7 as n")
    succeeded(workspace.exec("--strict", "dbt", "retry", "--profiles-dir", "conf"))
    assert db.value("select n from shop.m") == 7


def test_project_that_reads_target_host_sees_the_warehouses(workspace, db):
    target = target_for(db, user="md5_user", host="localhost", password="")
    workspace.write(
        {
            "profiles.yml": profiles(dev=target),
            "models/m.sql": "select '{{ target.host }}'::text as host",
            "../home/.pgpass": f"localhost:{db.port}:*:*:{PASSWORD}",
        }
    )
    assert "m.sql:1 reads target.host" in workspace.refusal("-c", "dbt run", command="sh")
    succeeded(workspace.exec("--strict", "dbt", "run"))
    assert db.value("select host from shop.m", user="md5_user") == "localhost"


def test_dbt_redshift_on_its_default_sslmode(workspace, start_fake_redshift, ca, tmp_path):
    """That mode checks the chain, and not the name."""
    redshift = start_fake_redshift(login="md5", tls=ca.issue("elsewhere"), require_tls=True)
    model = "{{ config(materialized='table', post_hook='vacuum {{ this }}') }} select 1 as n"
    target = target_for(redshift, type="redshift", retries=0)
    workspace.write({"profiles.yml": profiles(dev=target), "models/m.sql": model})
    succeeded(workspace.exec("--strict", "dbt", "build", env={"SSL_CERT_FILE": ca.cert}))
    assert len(redshift.vacuums()) == 1

    distrustful = workspace.exec("dbt", "build", env={"SSL_CERT_FILE": Authority(tmp_path).cert})
    assert distrustful.returncode != 0
    assert "certificate was not accepted" in distrustful.stderr


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--strict"], 1)])
@pytest.mark.parametrize("upstream", [False, True])
def test_command_that_goes_round_the_proxy_is_reported(workspace, db, options, status, upstream):
    workspace.write({"profiles.yml": profiles(dev=target_for(db))})
    options = [*options, *(["--upstream", db.address] if upstream else [])]
    result = workspace.exec(*options, "env", "DBT_PROFILES_DIR=.", workspace.connect)
    assert (result.returncode, result.stdout) == (status, "plain\n")
    [line] = [line for line in result.stderr.splitlines() if "no_client reason=" in line]
    assert ("leave out --upstream" if upstream else "another target") in line


@pytest.fixture
def start_job(cleanup, workspace, db, monkeypatch):
    """Starts a job that connects, and goes on until it is told to end."""
    workspace.write(
        {
            "profiles.yml": profiles(dev=target_for(db)),
            "../home/.pgpass": f"*:*:*:*:{PASSWORD}",
        }
    )
    monkeypatch.chdir(workspace.project)

    def start():
        script = '"$0" && echo ready && exec sleep 600'
        job = Launch("exec", "sh", "-c", script, workspace.connect, env=workspace.env)
        cleanup.enter_context(job).wait_for("ready")
        return job

    return start


def test_jobs_at_once_have_ports_of_their_own_and_the_first_is_used_again(workspace, start_job):
    first, second = start_job(), start_job()
    addresses = [logged(job.output(), "listening")["address"] for job in (first, second)]
    assert addresses[0] != addresses[1]
    assert len(list(workspace.tmp.glob("*/profiles.yml"))) == 2
    os.kill(first.pid, signal.SIGTERM)
    first.wait()
    assert logged(start_job().output(), "listening")["address"] == addresses[0]


def test_passwords_are_only_in_memory_and_for_the_user_alone(workspace, start_job):
    job = start_job()
    [directory] = workspace.tmp.iterdir()
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    holders = [p for p in directory.iterdir() if p.exists() and PASSWORD in p.read_text()]
    assert sorted(path.name for path in holders) == ["pgpass", "profiles.yml"]
    for path in holders:
        assert str(path.readlink().readlink()).startswith("/memfd:")
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    [command] = procfs.children(job.pid)
    assert PASSWORD not in Path(f"/proc/{command}/environ").read_text() + job.output()


@pytest.mark.parametrize("victim", ["ddlgate", "command"])
def test_kill_leaves_no_password_and_the_next_run_tidies_up(workspace, start_job, victim):
    job = start_job()
    [command] = wait_until(lambda: procfs.children(job.pid), "the command")
    os.kill(job.pid if victim == "ddlgate" else command, signal.SIGKILL)
    job.wait(dbt.TIMEOUT)
    try:
        left = [path for path in workspace.tmp.glob("*/*") if path.exists()]
        assert [path.name for path in left] == (["roots.pem"] if victim == "ddlgate" else [])
        succeeded(workspace.exec("true"))
        assert list(workspace.tmp.iterdir()) == []
    finally:
        if victim == "ddlgate":
            os.kill(command, signal.SIGKILL)


def test_anonymous_id_stays_beside_the_users_profile(workspace, cluster):
    workspace.write({"profiles.yml": profiles(dev=target_for(cluster))})
    succeeded(workspace.exec("sh", "-c", 'echo "id: 1" >"$DBT_PROFILES_DIR/.user.yml"'))
    assert (workspace.project / ".user.yml").read_text() == "id: 1\n"


FAR = "../a/b/c/d/other"


@pytest.mark.parametrize(
    ("named", "rival"), [(None, FAR), (".", FAR), (None, "../home/.dbt")], ids=["", "dot", "home"]
)
@pytest.mark.parametrize(
    "command", [["sh", "-c", f'cd {FAR} && "$0"'], ["env", "-C", FAR]], ids=["sh", "env"]
)
def test_script_cannot_hand_the_profile_to_another_project(workspace, db, command, named, rival):
    workspace.write({"profiles.yml": profiles(dev=target_for(db))})
    workspace.write({f"{FAR}/dbt_project.yml": {"name": "other", "profile": "shop"}})
    path = workspace.write({f"{rival}/profiles.yml": profiles(dev=target_for(db, dbname="own"))})
    direct = {"DBT_PROFILES_DIR": path.parent}
    assert '"own" does not' in workspace.direct(*command, workspace.connect, env=direct).stderr

    result = workspace.exec("--", *command, workspace.connect, env={"DBT_PROFILES_DIR": named})
    assert (result.returncode, result.stdout) == (1, "")
    assert f"where dbt would read {path}, but" in result.stderr

    fixed = {"DBT_PROFILES_DIR": workspace.project}
    succeeded(workspace.exec("--", *command, workspace.connect, env=fixed))


def test_script_that_stays_away_from_the_other_project_runs(workspace, db, cleanup):
    workspace.write({"profiles.yml": profiles(dev=target_for(db))})
    other = workspace.write({"other/profiles.yml": profiles(dev=target_for(db, dbname="own"))})
    workspace.write({"other/dbt_project.yml": {"name": "other", "profile": "shop"}})
    # Somebody else's process is there, until its input ends.
    cleanup.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=other.parent))

    assert succeeded(workspace.exec("sh", "-c", '"$0"', workspace.connect)).stdout == "plain\n"


def test_script_may_name_a_project_whose_own_profiles_dbt_would_not_read(workspace, db):
    workspace.write(
        {
            "profiles.yml": profiles(dev=target_for(db)),
            "other/profiles.yml": profiles(dev=target_for(db, dbname="own")),
            "other/dbt_project.yml": {"name": "other", "profile": "shop"},
            "other/models/m.sql": "select 1 as n",
        }
    )
    succeeded(workspace.exec("sh", "-c", "dbt run --project-dir other"))
    assert db.sql("table shop.m") == [(1,)]


def test_script_cannot_hand_the_profile_to_a_dbt_outside_any_project(workspace, db):
    workspace.write({"profiles.yml": profiles(dev=target_for(db)), "models/m.sql": "select 1 as n"})
    own = profiles(dev=target_for(db, dbname="own"))
    path = workspace.write({"../home/.dbt/profiles.yml": own})
    command = ["sh", "-c", f"cd .. && dbt run --project-dir {workspace.project}"]
    assert '"own" does not' in workspace.direct(*command).stdout

    result = workspace.exec("--", *command)

    assert f"where dbt would read {path}, but" in " ".join(result.stdout.split())
    assert db.value("select to_regclass('shop.m')") is None
