"""exec's summary, --report and --log-level. tests/unit/test_report.c has the timeline's details."""

import json
import os
import re
import signal
from html.parser import HTMLParser

import pytest

from support import ROOT, dbt
from support.launch import as_dbt
from support.vacuum_setup import obstruct

REBUILD = [
    "begin",
    "create table public.m__dbt_tmp (tier text)",
    "alter table public.m rename to m__dbt_backup",
    "alter table public.m__dbt_tmp rename to m",
    "commit",
    "drop table if exists public.m__dbt_backup cascade",
]


class Page(HTMLParser):
    """What a browser would find in the text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links |= {value for name, value in attrs if name in ("href", "src")}

    def handle_data(self, data):
        self.text += data


class Reports:
    def __init__(self, directory):
        self.json_path, self.html_path = directory / "run.json", directory / "run.HTML"
        self.options = ["--report", self.json_path, f"--report={self.html_path}"]

    def json(self):
        return json.loads(self.json_path.read_text())

    def page(self):
        return Page(self.html_path.read_text())


@pytest.fixture
def reports(tmp_path):
    return Reports(tmp_path)


def test_dbt_run_is_reported_in_the_documented_format(launch, db, dbt_project, reports):
    project = dbt_project()
    project.run(db)
    command = project.command("build", "--full-refresh")
    run = launch(*reports.options, "--log-format", "json", "--", *command)
    assert run.wait(dbt.TIMEOUT) == 0

    report = reports.json()
    assert (report["version"], report["result"], report["upstream"]) == (1, "ok", db.address)
    assert (report["totals"]["vacuums"], report["totals"]["indexes_freed"]) == (4, 5)
    [orders] = [model for model in report["models"] if model["node"] == "model.shop.orders"]
    assert (orders["vacuums"], orders["indexes_freed"]) == (1, 2)
    [build] = [b for b in orders["builds"] if "vacuum" in [p["kind"] for p in b["periods"]]]
    assert report["totals"]["models"] == 8
    assert report["threads"] in range(2, 5)
    assert report["background_lanes"] == report["totals"]["failed"] == 0
    assert build["periods"][0]["kind"] == "build"
    assert orders["periods_ms"]["hooks"] > 0
    assert build["start_ms"] < build["committed_ms"]
    assert build["start_ms"] + build["duration_ms"] <= report["duration_ms"]

    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text()))
    parts = [report, report["totals"], orders, orders["periods_ms"], build, *build["periods"]]
    assert {key for part in parts for key in part} <= documented

    page = reports.page()
    assert "model.shop.orders: VACUUM" in page.text
    assert "script" not in page.tags
    assert {link[0] for link in page.links} == {"#"}

    summary = json.loads(run.output().splitlines()[-1])
    assert (summary["event"], summary["totals"]) == ("summary", report["totals"])


@pytest.mark.parametrize("log_sql", ["rules", "none"])
def test_loss_is_reported_as_text_and_without_literals(launch, db, reports, log_sql):
    name = "</td><script>alert(1)</script>"
    db.sql(f"""create table m (tier text); create index "{name}" on m (tier) where tier = 'gold'""")
    run = launch(*reports.options, "--strict", "--log-sql", log_sql, *as_dbt(*REBUILD))
    assert run.wait() == 1

    report, page = reports.json(), reports.page()
    assert (report["command_status"], report["exit_status"]) == (0, 1)
    assert report["failed_by"] == "index_missing"
    [loss] = report["losses"]
    assert (loss["node"], loss["kind"], loss["table"]) == ("model.shop.m", "index", "public.m")
    assert "index on public.m" in page.text
    assert (name in page.text) == ("sql" in loss) == (log_sql == "rules")
    assert "script" not in page.tags
    assert "gold" not in json.dumps(report) + page.text + run.output()


def test_work_that_was_rolled_back_is_not_counted(launch, db, reports):
    db.sql("create table m (tier text); create index by_hand on m (tier)")
    run = launch(*reports.options, *as_dbt(*REBUILD[:4], "select 1 / 0"))
    assert run.wait() == 1
    [model] = reports.json()["models"]
    assert (model["result"], model["indexes_freed"], model["swaps"]) == ("failed", 0, 0)
    assert "model.shop.m did not succeed.\nddlgate changed nothing." in run.output()


def test_do_block_that_forced_a_swap_is_named_in_words(launch, db):
    db.sql("create table m (tier text)")
    hook = "DO $$ begin perform pg_sleep(0.01); end $$"
    run = launch(*as_dbt(*REBUILD[:4], hook, *REBUILD[4:]))
    assert run.wait() == 0
    assert "because a DO block forced it early." in run.output()


def test_wait_for_the_mutex_names_its_holder(launch, db, reports):
    db.sql("create table m as select 1 as n")
    *psql, vacuum = as_dbt("vacuum public.m")[1:]
    twice = ["sh", "-c", '"$@" & "$@"; wait', "-", *psql, vacuum]
    with obstruct(db, "m"):
        run = launch(*reports.options, "--vacuum-wait-limit", "1s", "--", *twice)
        run.wait_for("vacuum_cancelled")
        [holder] = db.blocked()
    assert run.wait() == 0

    wait = reports.json()["waits"][0]
    assert (wait["kind"], wait["blockers"][0]["pid"]) == ("mutex", holder)
    assert wait["duration_ms"] >= 1000
    assert f"for its turn to vacuum public.m, behind pid {holder} (" in run.output()
    assert reports.json()["totals"]["vacuums"] == 1


def test_interrupted_run_is_reported(launch, db, reports):
    db.sql("create table m (n int)")
    with db.locked("m"):
        run = launch(*reports.options, *as_dbt("vacuum public.m"))
        db.wait_until_blocked()
        os.kill(run.pid, signal.SIGINT)
        assert run.wait() == 1
    report = reports.json()
    assert (report["result"], report["totals"]["vacuums"]) == ("failed", 0)
    assert "the VACUUM of public.m ended before it started, with 57014" in reports.page().text


def test_run_without_a_connection_says_so_first(launch, reports):
    run = launch(*reports.options, "true")
    assert run.wait() == 0
    assert "\nddlgate: Nothing connected to the proxy in " in run.output()
    assert "Nothing connected to the proxy in " in reports.page().text


def test_repeated_warning_is_summarized_once_and_in_words(launch, reports):
    psql = as_dbt("select 1")[1:]
    twice = ["sh", "-c", '"$@"; "$@"', "-", *psql, "--username=ada", "--dbname=shop"]
    run = launch(*reports.options, "--", *twice)
    assert run.wait() == 2
    warnings = run.output().partition("Warnings:")[2].strip()
    assert warnings == "the warehouse refused the login of ada to shop, with 28000 (2 times)"
    assert len(reports.json()["warnings"]) == 2


def test_killed_run_leaves_no_earlier_report(launch, reports):
    assert launch(*reports.options, *as_dbt("select 1")).wait() == 0
    assert reports.json()["result"] == "ok"
    run = launch(*reports.options, "sh", "-c", "kill -KILL $PPID")
    assert run.wait() == -signal.SIGKILL
    assert reports.json()["result"] == "unfinished"
    assert "The run has not ended" in reports.page().text


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("run.txt", "ends in .json or .html"),
        ("missing/run.json", "No such file or directory"),
        ("directory.html", "Is a directory"),
        ("full.json", "No space left on device"),
    ],
)
def test_bad_path_is_refused_before_the_command_starts(launch, tmp_path, name, reason):
    (tmp_path / "directory.html").mkdir()
    (tmp_path / "full.json").symlink_to("/dev/full")
    run = launch("--report", tmp_path / name, "touch", tmp_path / "started")
    assert run.wait() == 2
    [line] = run.output().splitlines()
    assert name in line
    assert reason in line
    assert not (tmp_path / "started").exists()


def test_report_that_can_no_longer_be_written_fails_the_run(launch, tmp_path):
    (target := tmp_path / "target").mkdir()
    run = launch("--report", target / "run.json", "rm", "-r", target)
    assert run.wait() == 1
    assert f"report_failed path={target}/run.json reason='No such file" in run.output()


@pytest.mark.parametrize(
    ("terminal", "options", "routine"),
    [
        (False, [], True),
        (False, ["--log-level", "WARN"], False),
        (True, [], False),
        (True, ["--log-level", "info"], True),
        (True, ["--log-sql", "all"], True),
    ],
)
def test_routine_lines_are_left_out_on_a_terminal(launch, db, terminal, options, routine):
    db.sql("create table m (tier text); create index by_hand on m (tier)")
    run = launch(*options, *as_dbt(*REBUILD), terminal=terminal)
    assert run.wait() == 0
    assert ("DROP INDEX" in run.output()) == routine
    assert "index_missing" in run.output()
    assert "freed 1 index name" in run.output()


def test_model_whose_client_is_killed_has_failed(launch, reports):
    run = launch(*reports.options, *as_dbt("begin", "select 1"), "--command=\\! kill -KILL $PPID")
    assert run.wait() != 0
    assert [model["result"] for model in reports.json()["models"]] == ["failed"]
