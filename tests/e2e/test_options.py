"""Flags and variables. Whatever names another host runs on an netns, with no way out."""

import re
import subprocess

import pytest

from support import ROOT
from support.endpoint import Endpoint
from support.netns import NetworkNamespace
from support.proxy import BINARY, Proxy, assert_no_sanitizer_report, environment, run_ddlgate
from support.wait import TIMEOUT

SOMEWHERE = Endpoint("warehouse.test", 5432)
BAD_VALUES = [
    ("upstream", "warehouse.test:port"),
    ("upstream", "warehouse.test:65536"),
    ("upstream", "warehouse.test:0"),
    ("upstream", "[::1"),
    ("upstream", "one.test,two.test"),
    ("upstream", "/var/run/postgresql"),
    ("listen", "6543"),
    ("log-sql", "some"),
    ("log-format", "xml"),
    ("log-level", "loud"),
    ("disable", "index,nonsense"),
    ("upstream-sslmode", "allow"),
    ("allow-plaintext", "perhaps"),
    ("vacuum-slots", "0"),
    ("vacuum-slots", "2x"),
    ("vacuum-slots", "4294967297"),
    ("vacuum-wait-limit", "soon"),
    ("vacuum-wait-limit", "-5s"),
    ("vacuum-mode", "later"),
    ("stop-timeout", "nan"),
    ("http", "localhost"),
]


@pytest.fixture(scope="module")
def netns():
    with NetworkNamespace() as shared:
        yield shared


@pytest.fixture
def complaint(netns, tmp_path):
    """Runs ddlgate, which must refuse to start, and returns its one line."""

    def run(*arguments, **env):
        result = subprocess.run(
            [*netns.wrapper, BINARY, *arguments],
            env=environment(tmp_path, {"DDLGATE_UPSTREAM": SOMEWHERE.address} | env),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert_no_sanitizer_report(result.stderr)
        assert (result.returncode, result.stdout) == (2, "")
        [line] = result.stderr.splitlines()
        return line

    return run


def variable(option):
    return "DDLGATE_" + option.upper().replace("-", "_")


def test_options_page_holds_the_help():
    page = (ROOT / "docs/options.md").read_text()
    first_block = re.search(r"^```.*?\n(.*?)^```$", page, re.M | re.S)[1]
    assert first_block == run_ddlgate("--help").stdout


def test_help_and_version_need_no_other_setting():
    for command in ([], ["exec"], ["explain"]):
        result = run_ddlgate(*command, "--help", env={"DDLGATE_VACUUM_SLOTS": "bad"})
        assert (result.returncode, result.stdout[:14]) == (0, "Usage: ddlgate")
    assert re.fullmatch(r"ddlgate \d+\.\d+\S*\n", run_ddlgate("--version").stdout)


@pytest.mark.parametrize(("option", "value"), BAD_VALUES)
def test_bad_value_is_named_with_its_source(complaint, option, value):
    assert f'--{option} "{value}": ' in complaint(f"--{option}={value}")
    assert f'{variable(option)} "{value}": ' in complaint(**{variable(option): value})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--vacum-slots 2", "--vacum-slots"),
        ("-x", "-x"),
        ("--vacuum-slots", "--vacuum-slots needs a value"),
        ("biuld", '"biuld"'),
        ("--strict", "--strict"),
        ("exec", "needs a command"),
        ("explain one.sql two.sql", '"two.sql"'),
        ("--tls-cert server.crt", "--tls-key"),
        ("--listen 198.51.100.1:6543", '--listen "198.51.100.1:6543"'),
        ("--listen nowhere.test:6543", '--listen "nowhere.test:6543"'),
        ("--http 127.0.0.1:6543", '--http "127.0.0.1:6543"'),
        ("--upstream postgresql://warehouse.test/db?port=5433", "port"),
        ("--lock-url nonsense", "--lock-url"),
        # Anyone can get a certificate from one of the system's roots, for a name of their own.
        ("--upstream-sslmode verify-ca", "--upstream-ca"),
        ("--upstream 127.0.0.1:6543", "--listen"),
        ("--upstream localhost:6543", "--listen"),
        ("--upstream 127.0.0.1:7000 --listen 0.0.0.0:7000", "--listen"),
    ],
)
def test_misuse_is_explained(complaint, arguments, words):
    assert words in complaint(*arguments.split())


@pytest.mark.parametrize("value", [None, "", " "])
def test_upstream_is_required(complaint, value):
    assert "--upstream" in complaint(DDLGATE_UPSTREAM=value)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--upstream", "postgresql://me:hunter2@warehouse.test:port/db"],
        ["--upstream", "postgresql://me:hunter2?x@warehouse.test/db"],
        ["--upstream", "jdbc:redshift://warehouse.test:port/dev?password=hunter2"],
        ["--upstream", "jdbc:redshift://warehouse.test:port/dev;UID=me;PWD=hunter2"],
        ["--upstream", "Driver={Amazon Redshift (x64)}; Server=warehouse.test; PWD=hunter2"],
        ["--upstream", "host = warehouse.test password = hunter2"],
        ["--lock-url", "postgresql://me:hunter2@[warehouse.test/db"],
        ["--password=hunter2"],
        ["postgresql://me:hunter2@warehouse.test/db"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_complaint_shows_no_password(complaint, arguments):
    assert "hunter2" not in complaint(*arguments)


@pytest.mark.parametrize(
    ("pasted", "understood"),
    [
        ("warehouse.test", "warehouse.test:5432"),
        ("warehouse.test:5439/dev", "warehouse.test:5439"),
        (" \twarehouse.test:5439\r\n", "warehouse.test:5439"),
        ("\u00a0warehouse.test:5439\u00a0", "warehouse.test:5439"),
        ("postgresql://me:hunter2@warehouse.test:6432/db?sslmode=require", "warehouse.test:6432"),
        ("postgres://me@corp:hunter2/x@warehouse.test", "warehouse.test:5432"),
        ("jdbc:postgresql://warehouse.test/db?user=me@corp", "warehouse.test:5432"),
        ("jdbc:redshift://warehouse.test/dev;PWD=hunter2", "warehouse.test:5439"),
        ("jdbc:redshift:iam://warehouse.test:5440/dev", "warehouse.test:5440"),
        ("2001:db8::1", "[2001:db8::1]:5432"),
        ("[2001:db8::1]:5439", "[2001:db8::1]:5439"),
        ("postgresql://[::1]/db", "[::1]:5432"),
    ],
)
def test_pasted_endpoint_is_understood(netns, pasted, understood):
    with Proxy(SOMEWHERE, "--upstream", pasted, wrapper=netns.wrapper) as proxy:
        assert proxy.wait_for("listening")["upstream"] == understood
        assert "hunter2" not in proxy.log()


def test_listens_on_loopback_by_default(netns):
    with Proxy(SOMEWHERE, env={"DDLGATE_LISTEN": ""}, wrapper=netns.wrapper) as proxy:
        assert proxy.wait_for("listening")["address"] == "127.0.0.1:6543"


def test_variables_alone_are_enough(start_proxy, db):
    env = {
        "DDLGATE_UPSTREAM": db.address,
        "DDLGATE_LISTEN": "127.0.0.1:0",
        "DDLGATE_HTTP": "127.0.0.1:0",
        "DDLGATE_LOG_FORMAT": "JSON",
        "DDLGATE_LOG_SQL": "all\n",
        "DDLGATE_VACUUM_SLOTS": "3",
    }
    proxy = start_proxy(db, env=env)
    assert proxy.value("select current_database()") == db.dbname
    proxy.wait_for("statement")
    assert proxy.status()["slots"] == 3


@pytest.mark.parametrize("overridden", ["3", "bad"])
def test_flag_wins(start_proxy, db, overridden):
    env = {"DDLGATE_VACUUM_SLOTS": overridden}
    proxy = start_proxy(db, "--http", "127.0.0.1:0", "--vacuum-slots", "2", env=env)
    assert proxy.status()["slots"] == 2


@pytest.mark.parametrize(
    ("value", "flags", "is_on"),
    [
        ("true", [], True),
        ("1", [], True),
        ("false", [], False),
        ("0", [], False),
        ("", [], False),
        ("false", ["--redshift"], True),
        ("true", ["--redshift=false"], False),
    ],
)
def test_switch_as_a_variable(value, flags, is_on):
    sql = "alter table s.x rename to x__dbt_backup"
    result = run_ddlgate("explain", *flags, input=sql, env={"DDLGATE_REDSHIFT": value})
    assert ("no rule" in result.stdout) == is_on


def test_flag_replaces_the_variables_list_of_rules():
    env = {"DDLGATE_DISABLE": "vacuum"}
    assert "no rule" in run_ddlgate("explain", input="vacuum", env=env).stdout
    assert "mutex" in run_ddlgate("explain", "--disable=index", input="vacuum", env=env).stdout
