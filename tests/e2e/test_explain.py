"""ddlgate explain, which needs no server."""

import re

import pytest

from support.proxy import run_ddlgate
from support.rebuild import statements

RENAME = 'alter table "db"."public"."x" rename to "x__dbt_backup"'
DROP = 'drop table if exists "db"."public"."x__dbt_backup" cascade'


def explain(sql, *options):
    result = run_ddlgate("explain", *options, input=sql)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def rules(sql, *options):
    """For each statement, the rules that match it."""
    return re.findall(r"^\d+\. .*\n   (?:rule: (.*)|no rule)", explain(sql, *options), re.M)


def test_names_the_rules_for_each_statement():
    matched = rules(f"select 1; {RENAME}; vacuum s.x; {DROP}")
    assert matched == [
        "",
        "audit, catalog-races, swap-lock, keep-views, keep-policies, index",
        "vacuum",
        "model-lock, catalog-races, swap-lock, cascade, drop-retry",
    ]


def test_follows_transactions():
    sql = "begin; vacuum s.x; rollback to p; vacuum s.x; commit; vacuum s.x"
    assert rules(sql)[1::2] == ["postpone", "postpone", "vacuum"]


def test_follows_a_swap_to_its_commit():
    steps = statements("create index i on s.x (a)")
    matched = rules(";".join(steps))

    assert ["late-swap" in names for names in matched[2:]] == [True, True, True, False, False]
    assert {"analyze", "swap-lock", "keep-views", "index"} <= set(matched[5].split(", "))
    assert 'sent instead: create index i on s. "x__dbt_tmp" (a)' in explain(";".join(steps))


def test_takes_the_proxys_options():
    assert rules(
        RENAME, "--disable", "audit,cascade,catalog-races,swap-lock,keep-views,keep-policies"
    ) == ["index"]
    assert "sent at disconnect: vacuum s.x" in explain("vacuum s.x", "--vacuum-mode=background")


def test_shows_the_sql_that_the_proxy_sends(start_proxy, db):
    sql = "alter table public.x rename to x__dbt_backup"
    db.sql("create table x (n int)")
    wire = start_proxy(db, "--disable", "audit").wire(application_name="dbt")
    assert wire.query(sql).errors == []
    blocks = re.findall(r"sent first.*?: (.*)", explain(sql, "--disable", "audit"))
    [sent] = db.statements(wire.pid)
    assert [block in sent for block in blocks] == [True] * len(blocks) != []


def test_redshift_has_its_own_grammar_and_no_index_rule():
    sql = f"vacuum sort only s.x to 75 percent boost; {RENAME}"
    assert rules(sql, "--redshift") == ["vacuum", ""]


def test_redshift_statement_is_found_behind_a_backslash():
    assert rules(r"select 'it\'s; fine'; vacuum s.x", "--redshift") == ["", "vacuum"]


def test_semicolon_in_a_string_or_comment_ends_nothing():
    assert rules("select '; vacuum a', $$; vacuum b$$ /* ; vacuum c */ -- ; vacuum d") == [""]


def test_reads_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "hook.sql"
    path.write_bytes(b"\xef\xbb\xbfvacuum s.x;\r\nselect 1;\r\n")
    assert explain("", path) == explain("vacuum s.x; select 1", "-")


@pytest.mark.parametrize("sql", ["", " ;\n;", "-- only a comment"])
def test_says_when_there_is_no_statement(sql):
    assert "no statement" in explain(sql)


@pytest.mark.parametrize("sql", ["selec 1", "select 'unfinished", "vacuum {{ this }}"])
def test_says_when_the_grammar_rejects_the_text(sql):
    assert "rejects" in explain(sql)


def test_survives_deep_sql():
    assert rules("select " + "+".join("1" * 200_000) + "; vacuum s.x") == ["", "vacuum"]


@pytest.mark.parametrize("name", ["absent.sql", ".", "utf16.sql"])
def test_unreadable_file_is_named(tmp_path, name):
    (tmp_path / "utf16.sql").write_text("vacuum", encoding="utf-16")
    result = run_ddlgate("explain", tmp_path / name)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert str(tmp_path / name) in line
