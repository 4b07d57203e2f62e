"""The demo that scripts/run shows, with a smaller table."""

import re

import demo


def figures(output):
    """By label, what is shown for a direct connection and for ddlgate."""
    rows = (re.split(r" {2,}", line.strip()) for line in output.splitlines())
    return {row[0]: tuple(row[1:]) for row in rows}


def test_rebuild_shows_each_fault_directly_and_none_through_ddlgate(
    dbt_project, cluster, tmp_path, capsys
):
    demo.show_rebuild(dbt_project, cluster, tmp_path / "demo.html", page_views=100)
    shown = figures(capsys.readouterr().out)
    assert shown["The hand-made view"] == ("gone", "still there")
    assert shown["Indexes kept"] == ("5 of 10", "10 of 10")
    assert shown["VACUUMs"][1] == "in turn"
    assert shown["The dashboard's errors"][0] != "none" == shown["The dashboard's errors"][1]
    assert "model.shop.page_views" in (tmp_path / "demo.html").read_text()


def test_two_jobs_double_the_rows_only_directly(dbt_project, cluster, capsys):
    demo.show_two_jobs(dbt_project, cluster)
    shown = figures(capsys.readouterr().out)
    assert shown["Jobs that report success"] == ("2 of 2", "2 of 2")
    assert shown["Duplicate rows"] == ("100", "none")
