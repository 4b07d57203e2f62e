"""The manual says what the program does, and its links and alerts work."""

import re
import subprocess

import yaml

from support import ROOT
from support.endpoint import LOOPBACK
from support.proxy import run_ddlgate

LOG_PAGE = (ROOT / "docs/log.md").read_text()
ALERTS = re.search(r"^```yaml\n(.*?)^```$", LOG_PAGE, re.M | re.S)[1]


def quoted_words(text):
    return set(re.findall(r"`([\w-]+)[`{]", text))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_table_of_rules_has_every_rule():
    rules = re.search(r"^Rules: (.*)", run_ddlgate("--help").stdout, re.M)[1].split(", ")
    listed = re.findall(r"^\| \[`([\w-]+)`\]", (ROOT / "docs/rules.md").read_text(), re.M)
    assert sorted(listed) == sorted(rules)


def test_the_log_page_has_every_event():
    table = (ROOT / "proxy/observe/events.c").read_text()
    logged = set(re.findall(r'\{"(\w+)", LEVEL_(?!NONE)', table))
    assert "swap_finished" in logged
    assert logged - quoted_words(LOG_PAGE) == set()


def test_the_log_page_and_the_alerts_name_the_real_metrics(start_proxy, db):
    text = start_proxy(db, "--http", f"{LOOPBACK}:0").get("/metrics").text
    metrics = set(re.findall(r"^# TYPE ddlgate_(\w+)", text, re.M))
    assert metrics - quoted_words(LOG_PAGE) == set()
    assert set(re.findall(r"ddlgate_(\w+)", ALERTS)) <= metrics


def test_the_swap_alert_fires_after_five_minutes_of_waiting(tmp_path):
    def firing(when, samples):
        query = 'count(ALERTS{alertname="DdlgateSwapBlocked", alertstate="firing"})'
        return {"expr": query, "eval_time": when, "exp_samples": samples}

    case = {
        "interval": "1m",
        "input_series": [{"series": "ddlgate_swap_oldest_wait_seconds", "values": "0+60x10"}],
        "promql_expr_test": [firing("4m", []), firing("7m", [{"labels": "{}", "value": 1}])],
    }
    (tmp_path / "alerts.yml").write_text(ALERTS)
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["alerts.yml"], "tests": [case]}))

    subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=tmp_path, check=True)
