"""dbt reads .env from 1.12 on. exec must not serve another warehouse than dbt would choose."""

import pytest
from dotenv import dotenv_values

from support.proxy import BINARY
from support.workspace import logged, profiles, target_for

FIELDS = {"type": "postgres", "user": "u", "dbname": "d", "schema": "s", "port": 5432}
HOST = "{{ env_var('HOST') }}"
HOST_OR_DEFAULT = "{{ env_var('HOST', '127.0.0.9') }}"


def write(workspace, dotenv, host=HOST, name=".env"):
    content = profiles(dev=FIELDS | {"host": host}, prod=FIELDS | {"host": "127.0.0.8"})
    return workspace.write({"profiles.yml": content, name: dotenv})


def upstream(workspace, **options):
    return logged(workspace.given("build", **options)[1], "listening")["upstream"]


def test_dbt_builds_with_a_target_that_only_the_file_describes(workspace, db):
    direct = target_for(db, user="scram_user")
    names = ("host", "port", "password")
    target = direct | {name: f"{{{{ env_var('DB_{name}') | as_native }}}}" for name in names}
    workspace.write(
        {
            ".env": "".join(f"DB_{name}={direct[name]}\n" for name in names),
            "profiles.yml": profiles(dev=target),
            "models/m.sql": "select 1 as n",
        }
    )
    result = workspace.exec("--strict", "--", "dbt", "build")
    assert result.returncode == 0, result.stdout + result.stderr
    assert db.value("select n from shop.m", user="scram_user") == 1


@pytest.mark.parametrize(
    "text",
    [
        "HOST=127.0.0.2",
        "\ufeffHOST=127.0.0.2\r\nPORT=1\r\n",
        "# HOST=a\n\n  export\tHOST = 127.0.0.2  # prod\n",
        "HOST=a\nHOST='127.0.0.2' # the last one counts",
        "'HOST'=\"127.0.0.2\"",
        'HOST=127.0.0.2\nKEY="one \\" line\nHOST=a\n"\n',
        "HOST=127.0.0.2\nHOST='a' b\nHOST=\"never closed\nhost=a",
        "not an assignment\n=\nEMPTY=\nPASSWORD=a\\b${C}#d\nHOST=127.0.0.2\nexport",
    ],
)
def test_the_file_is_read_as_dbt_reads_it(workspace, text):
    path = write(workspace, text)
    assert upstream(workspace) == f"{dotenv_values(path)['HOST']}:5432" == "127.0.0.2:5432"


def test_the_nearest_file_counts_and_a_directory_of_that_name_does_not(workspace):
    write(workspace, "HOST=127.0.0.2", name="../.env")
    workspace.write({".env/pyvenv.cfg": ""})
    assert upstream(workspace) == "127.0.0.2:5432"


def test_the_environment_wins(workspace):
    write(workspace, "HOST=127.0.0.2", HOST_OR_DEFAULT)
    assert upstream(workspace, env={"HOST": "127.0.0.3"}) == "127.0.0.3:5432"


def test_a_value_that_is_the_default_anyway_stops_nothing(workspace):
    write(workspace, "HOST=127.0.0.9\nPGPASSWORD=p\nPGHOST=a\nDBT_TARGET=", HOST_OR_DEFAULT)
    assert upstream(workspace) == "127.0.0.9:5432"


def test_a_secret_host_stays_out_of_the_log(workspace):
    write(workspace, "DBT_ENV_SECRET_H=127.0.0.2", "{{ env_var('DBT_ENV_SECRET_H') }}")
    assert upstream(workspace) == "*****"


@pytest.mark.parametrize(
    "line",
    [
        "HOST=127.0.0.2",
        "DBT_TARGET=prod",
        "DBT_ENGINE_PROFILES_DIR=elsewhere",
        "PGSSLMODE=verify-full",
        "PGHOSTADDR=127.0.0.2",
        "PGSERVICE=prod",
    ],
)
def test_a_value_on_which_versions_of_dbt_disagree_stops_the_start(workspace, line):
    path = write(workspace, line, HOST_OR_DEFAULT)
    name, value = line.split("=")
    refusal = workspace.refusal("build")
    assert f"{path} sets {name}," in refusal
    assert value not in refusal
    assert upstream(workspace, env={"PYTHON_DOTENV_DISABLED": "1"}) == "127.0.0.9:5432"


@pytest.mark.parametrize("value", ["${OTHER}", '"a\\tb"'])
def test_a_value_that_needs_expanding_stops_the_start(workspace, value):
    write(workspace, f"HOST={value}")
    assert "gives HOST a value with" in workspace.refusal("build")


def test_the_command_that_the_refusal_advises_works(workspace):
    write(workspace, "DBT_TARGET=prod")
    advised = ("dotenv", "run", "--no-override", "--", BINARY)
    result = workspace.direct(*advised, "exec", "--", workspace.show, "build")
    assert logged(result.stderr, "listening")["upstream"] == "127.0.0.8:5432"


def test_the_file_cannot_lead_dbt_back_to_the_original_profiles(workspace):
    write(workspace, "HOST=127.0.0.2\nDBT_ENGINE_PROFILES_DIR=.")
    workspace.given("build", env={"DBT_ENGINE_PROFILES_DIR": "."})
    given = workspace.given_environment()
    assert given["DBT_ENGINE_PROFILES_DIR"] == given["DBT_PROFILES_DIR"]
