"""dbt's own adapter tests give the same results through ddlgate as directly."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import dbt.tests.adapter
import pytest

from support import ROOT
from support.dbt import OFFLINE
from support.endpoint import PASSWORD

TIMEOUT = 1800

ADAPTER_TESTS = Path(dbt.tests.adapter.__path__[0])
FOLDERS = ["basic", "incremental", "hooks", "constraints", "concurrency", "simple_snapshot"]
SUITES = [*(ADAPTER_TESTS / name for name in FOLDERS), ROOT / "tests/compat/adapter_extras.py"]


@pytest.fixture(scope="module")
def warehouse(cluster):
    """The suites insist on this role's name and this database's."""
    cluster.sql(f"create role root login password '{PASSWORD}'")
    cluster.sql("create database dbt owner root")
    return cluster


def run_suite(suite, endpoint, directory):
    """Returns each test's class, name and outcome, and pytest's output."""
    directory.mkdir()
    (directory / "pytest.ini").touch()
    env = os.environ | OFFLINE
    env |= {
        "POSTGRES_TEST_PORT": str(endpoint.port),
        "POSTGRES_TEST_PASS": PASSWORD,
        "PGGSSENCMODE": "disable",
    }
    command = [sys.executable, "-m", "pytest", "-p", "dbt.tests.fixtures.project", "-c"]
    command += ["pytest.ini", "--basetemp=tmp", "--junit-xml=report.xml", "--tb=short"]
    command += ["--show-capture=no", "--disable-warnings", "--noconftest", suite]
    result = subprocess.run(
        command, cwd=directory, env=env, capture_output=True, text=True, timeout=TIMEOUT
    )
    cases = ElementTree.parse(directory / "report.xml").iter("testcase")
    outcomes = [(case.get("classname"), case.get("name"), outcome_of(case)) for case in cases]
    return outcomes, result.stdout


def outcome_of(case):
    endings = (tag for tag in ("failure", "error", "skipped") if case.find(tag) is not None)
    return next(endings, "passed")


@pytest.mark.timeout(TIMEOUT)
@pytest.mark.parametrize("suite", SUITES, ids=lambda path: path.stem)
def test_same_results_as_directly(suite, warehouse, start_proxy, background, tmp_path):
    proxy = start_proxy(warehouse, "--http", "127.0.0.1:0")
    direct_run = background(run_suite, suite, warehouse, tmp_path / "direct")
    proxied, proxied_output = run_suite(suite, proxy, tmp_path / "proxied")
    direct, direct_output = direct_run.result()
    print(f"Directly:\n{direct_output}\nThrough ddlgate:\n{proxied_output}")

    assert proxied == direct
    assert {outcome for *_, outcome in direct} == {"passed"}, (
        "two runs that fail alike prove nothing"
    )
    assert proxy.metrics()["ddlgate_connections_accepted_total"] >= len(proxied)
