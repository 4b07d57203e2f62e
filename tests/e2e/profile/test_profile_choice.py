"""exec chooses the target that dbt chooses, and reads it as dbt does. Nothing here connects."""

import shlex

import pytest
import yaml
from dbt.cli.flags import Flags, args_to_context
from dbt.config.runtime import load_profile
from dbt.flags import set_flags
from dbt_common.context import set_invocation_context

from support.workspace import logged, profiles

FIELDS = {"type": "postgres", "user": "u", "password": "p", "dbname": "d", "schema": "s"}
FLOW = "type: postgres, user: u, password: p, dbname: d, schema: s"


def at(host="127.0.0.2", port=5432, **fields):
    return FIELDS | {"host": host, "port": port} | fields


@pytest.fixture
def agree(workspace, monkeypatch):
    """Checks that ddlgate's upstream is the address that dbt's own code arrives at."""

    def check(arguments="build", env=None, cwd="."):
        _, log = workspace.given(*shlex.split(arguments), env=env, cwd=cwd)
        monkeypatch.chdir(workspace.project / cwd)
        for name, value in (workspace.env | (env or {})).items():
            monkeypatch.setenv(name, str(value))
        set_invocation_context({name: str(value) for name, value in (env or {}).items()})
        set_flags(flags := Flags(args_to_context(shlex.split(arguments))))
        chosen = load_profile(flags.PROJECT_DIR, flags.VARS, flags.PROFILE, flags.TARGET)
        address = f"{chosen.credentials.host}:{chosen.credentials.port}"
        assert logged(log, "listening")["upstream"] == address
        assert logged(log, "profile")["target"] == chosen.target_name
        assert logged(log, "profile")["profile"] == chosen.profile_name

    return check


@pytest.fixture
def many_profiles(workspace):
    """Every target in every file has an address of its own."""
    ports = iter(range(1, 1000))
    for directory in (".", "../home/.dbt", "one", "two"):
        content = {
            name: {
                "target": "dev",
                "outputs": {target: at(port=next(ports)) for target in ("dev", "ci", "prod")},
            }
            for name in ("shop", "other", "third")
        }
        workspace.write({f"{directory}/profiles.yml": content})
    workspace.write({"inner/dbt_project.yml": "name: inner\nprofile: other", "models/a/.keep": ""})


@pytest.mark.usefixtures("many_profiles")
@pytest.mark.parametrize(
    ("arguments", "variables", "cwd"),
    [
        ("build", "", "."),
        ("build", "", "models/a"),
        ("build", "", "inner"),
        ("build --target prod", "", "."),
        ("build --target=prod --target-path ci", "", "."),
        ("--target prod build", "DBT_TARGET=ci", "."),
        ("build -t ci -t prod", "", "."),
        ("build -s a b -tprod", "", "."),
        ("build -xt prod", "", "."),
        ("build -stag:ci", "", "."),
        ("docs generate -t prod", "", "."),
        ("build", "DBT_TARGET=ci", "."),
        ("build", "DBT_TARGET=ci DBT_ENGINE_TARGET=prod", "."),
        ("build", "DBT_TARGET=ci DBT_ENGINE_TARGET=", "."),
        ("build --profile other", "DBT_PROFILE=third", "."),
        ("build", "DBT_PROFILE=third DBT_ENGINE_PROFILE=other", "."),
        ("build --profiles-dir one", "DBT_ENGINE_PROFILES_DIR=two", "."),
        ("build", "DBT_PROFILES_DIR=one DBT_ENGINE_PROFILES_DIR=two", "."),
        ("build --project-dir inner", "", "."),
        ("build --project-dir=..", "", "inner"),
        ("build", "DBT_PROJECT_DIR=inner", "."),
    ],
)
def test_target_is_the_one_that_dbt_chooses(agree, arguments, variables, cwd):
    agree(arguments, dict(pair.split("=") for pair in variables.split()), cwd)


@pytest.mark.usefixtures("many_profiles")
@pytest.mark.parametrize(
    ("command", "target"),
    [
        (["env", "A=-tci", "{show}", "build", "-t", "prod"], "prod"),
        (["{script}", "--target", "prod"], "prod"),
        (["{script}", "-t", "prod"], "dev"),
        (["{script}", "--target", "linux", "--profile", "aws"], "dev"),
    ],
)
def test_flags_are_read_after_dbts_name_or_as_a_script_may_pass_them(workspace, command, target):
    paths = {"show": workspace.show, "script": workspace.script("run", "#!/bin/sh\n")}
    result = workspace.exec("--", *(word.format(**paths) for word in command))
    assert logged(result.stderr, "profile")["target"] == target


@pytest.mark.usefixtures("many_profiles")
@pytest.mark.parametrize("flag", [["--profiles-dir", "one"], ["--profiles-dir=one"]])
def test_every_way_to_name_the_profiles_directory_is_redirected(workspace, flag):
    workspace.given("build", *flag, "-x", env={"DBT_ENGINE_PROFILES_DIR": "two"})
    given = workspace.given_environment()
    directory = given["DBT_PROFILES_DIR"]
    assert directory.startswith(str(workspace.tmp))
    expected = [word.replace("one", directory) for word in flag]
    assert workspace.given_arguments() == ["build", *expected, "-x"]
    assert not {"DBT_ENGINE_PROFILES_DIR", "DDLGATE_HOST", "DDLGATE_PORT"} & set(given)


@pytest.mark.parametrize(
    ("host", "port"),
    [
        ("{{ env_var('H') }}", "{{ env_var('P') | int }}"),
        ('{{env_var("H")|as_text}}', "{{ env_var('P') | as_number }}"),
        ("{{ env_var('NO', '127.0.0.3') }}", "{{ env_var('NO', 15) | int }}"),
        ("{{ env_var('NO', default=env_var('H')) }}", "{{ env_var('P') | as_native }}"),
        ("127.0.{{ env_var('P') }}.{{ var('n') }}", "{{ var('n') }}"),
        ("127.0. {{- '0.' ~ var('no', 7) | string -}}  1", "{{ ('1' ~ env_var('P')) | int() }}"),
        ("{{ env_var('DDLGATE_HOST', 'localhost') }}", "{{ env_var('DDLGATE_PORT', 5) | int }}"),
        ("{{ ' LOCALHOST ' | trim | lower }}", 1),
    ],
)
def test_jinja_is_rendered_as_by_dbt(workspace, agree, host, port):
    content = profiles(ci=at(host, port))
    content["shop"]["target"] = "{{ env_var('T', 'dev') }}"
    project = "name: shop\nprofile: \"{{ var('profile') }}\""
    workspace.write({"profiles.yml": content, "dbt_project.yml": project})
    agree("build --vars '{n: 9, profile: shop}'", {"H": "127.0.0.9", "P": 77, "T": "ci"})


MERGES = f"""
one: &one {{host: 127.0.0.3, port: 1}}
two: &two {{<<: *one, port: 2, {FLOW}}}
three: &three {{host: 127.0.0.4}}
shop:
  target: dev
  outputs:
    dev:
"""


@pytest.mark.parametrize(
    "text",
    [
        MERGES + "      <<: *two",
        MERGES + "      <<: [*three, *two]",
        MERGES + "      <<: *three\n      <<: *two",
        MERGES + "      port: 3\n      <<: *two\n      port: 4",
        "\ufeff" + MERGES.replace("\n", "\r\n") + "      <<: *two # caf\u00e9\r\n",
        f"all: &all {{default: {{host: localhost, port: 1, {FLOW}}}}}\nshop: {{outputs: *all}}",
    ],
)
def test_yaml_is_read_as_by_dbt(workspace, agree, text):
    workspace.write({"profiles.yml": text})
    agree()


SHARED = """
config: {partial_parse: no, printer_width: 0120}
shop: &shop
  target: dev
  outputs: &outputs
    dev: &dev
      type: postgres
      host: &host 127.0.0.2
      port: 5432
      user: "{{ 'a' if env_var('UNSET') else 'b' }}"
      pass: !!str 0123
      role: {empty: , quoted: '', number: "1", day: 2024-01-01, text: "\\t caf\u00e9 \U0001f600\\e"}
      search_path: >
        folded
         text
    alias: *dev
    merged: {<<: *dev, threads: 2}
    scalar: {host: *host}
same: *shop
other: {outputs: *outputs}
"""


def test_nothing_changes_but_the_chosen_target(workspace):
    path = workspace.write({"profiles.yml": SHARED})
    given, log = workspace.given("build")
    host, port = logged(log, "listening")["address"].split(":")
    expected = yaml.safe_load(SHARED)
    outputs = expected["shop"]["outputs"]
    changes = {"host": host, "port": int(port), "sslmode": "disable", "sslrootcert": ""}
    outputs = outputs | {"dev": outputs["dev"] | changes}
    assert given == expected | {"shop": {"target": "dev", "outputs": outputs}}
    assert path.read_text() == SHARED


@pytest.mark.usefixtures("many_profiles")
def test_retry_has_the_target_of_the_run_before(workspace):
    workspace.previous_run(target="prod", profile="other")
    for arguments, chosen in [("retry", "other prod"), ("build -s retry", "shop dev")]:
        fields = logged(workspace.given(*arguments.split())[1], "profile")
        assert f"{fields['profile']} {fields['target']}" == chosen


def test_host_from_a_secret_variable_stays_out_of_the_log(workspace):
    workspace.write({"profiles.yml": profiles(dev=at("{{ env_var('DBT_ENV_SECRET_H') }}"))})
    _, log = workspace.given("build", env={"DBT_ENV_SECRET_H": "127.0.0.99"})
    assert "127.0.0.99" not in log


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (profiles(dev=at("{% if x %}a{% endif %}")), '"host" has Jinja that ddlgate cannot'),
        (profiles(dev=at(port="{{ 5000 + 432 }}")), '"port" has Jinja that ddlgate cannot'),
        (profiles(dev=at("{{ " + "(" * 9999)), '"host" has Jinja that ddlgate cannot'),
        (profiles(dev=at("{{ env_var('UNSET') }}")), "needs the variable UNSET"),
        (profiles(dev=at("{{ var('v') }}")), '"v" among dbt\'s --vars'),
        (profiles(dev=at("{{ env_var('DDLGATE_HOST') }}")), "give ddlgate --upstream"),
        (profiles(dev=at(port="{{ env_var('DDLGATE_PORT', 6543) }}")), "give ddlgate --upstream"),
        (profiles(dev=at("/var/run/postgresql")), "Unix socket"),
        (profiles(dev=at("127.0.0.2,127.0.0.3")), "name one host"),
        (profiles(dev=at("postgres://u:hunter2@localhost")), "with no port or path"),
        (profiles(dev=at(port=70000)), '"port" must be a number'),
        (profiles(dev=at(port=None)), '"port" is missing'),
        (profiles(dev=at(sslmode="strong")), '"sslmode" must be'),
        (profiles(dev=at(type="snowflake")), "neither postgres nor redshift"),
        (profiles(dev="text"), '"type" is missing'),
        (profiles(ci=at(), prod=at()), 'no target "dev"; it has: ci, prod'),
        ({"shop": {"target": "{{ x }}", "outputs": {}}}, "or give dbt --target"),
        ({"shop": None}, 'has no "outputs"'),
        ({"a": 1, "b": 2}, 'no profile "shop"; it has: a, b'),
        ("", "it has: none"),
        ("shop:\n  outputs:\n    default:\n      type: {{ t }}", "Jinja needs quotes"),
        ("shop:\n  password: hunter2: x", "not valid YAML: line 2"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        (b"shop: caf\xe9 x", "not text in UTF-8"),
        ("shop: &a {<<: *a}", "merge keys in a circle"),
        ("[" * 9999, "nested more than"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_profile_that_cannot_be_used_stops_start_up(workspace, content, complaint):
    workspace.write({"profiles.yml": content})
    line = workspace.refusal("build")
    assert complaint in line
    assert "profiles.yml" in line
    assert "hunter2" not in line


def test_missing_files_are_named(workspace):
    assert f"no {workspace.home}/.dbt/profiles.yml" in workspace.refusal("build")
    assert "no dbt_project.yml" in workspace.refusal("build", cwd="../home")


@pytest.mark.parametrize(
    ("path", "text", "outcome"),
    [
        ("macros/m.sql", "\n{% if 'prod' in target.host %}", "refused"),
        ("models/m.yml", "\nx: \"{{ target['port'] }}\"", "refused"),
        ("models/m.sql", '\n{{ config(post_hook="select {{ target.host }}") }}', "refused"),
        ("macros/m.sql", "{% set t = target %}{%- set u=target -%}\n{{ u.host }}", "refused"),
        ("macros/m.sql", "{% set t = target %}{{ t.name }} {{ mart.host }} t.host", "passed"),
        ("macros/m.sql", "{{ f(1, t=target) }}{% macro f(n, t) %}\n{{ t.host }}", "refused"),
        ("macros/m.sql", "f(target) {{ f(target.name) }} {{ t.host }}", "passed"),
        ("macros/m.sql", "{% macro f(\nt) %}{{ t.port }}{{ f(\n  target\n) }}", "refused"),
        ("macros/m.sql", "{% macro merge(target, rows) %}{{ server.host }}", "passed"),
        ("models/m.sql", "{{ log(target) }}{% for s in servers %}{{ s.port }}", "passed"),
        ("dbt_packages/p/macros/m.sql", "\n{{ target.host }}", "warned"),
        ("models/m.sql", "{{ this }} as target on target.host = 'x'", "passed"),
        ("models/m.sql", "{{ config(condition='target.host = 1') }}", "passed"),
        ("models/m.sql", "{# {{ target.host }} #} {{ target.hostname }}", "passed"),
        ("target/m.sql", "{{ target.host }}", "passed"),
    ],
)
def test_project_that_would_see_our_address_is_told(workspace, path, text, outcome):
    workspace.write({"profiles.yml": profiles(dev=at(type="redshift")), path: text})
    result = workspace.exec(workspace.show)
    assert result.returncode == (2 if outcome == "refused" else 0)
    assert (f"{path}:2 reads target." in result.stderr) == (outcome != "passed")
