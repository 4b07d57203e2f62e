"""Results as Markdown, aligned so that it also reads well in a terminal."""

import inspect
import os
import platform
import re
import statistics
import subprocess
from pathlib import Path

from support.postgres import program
from support.proxy import BINARY

VERSION_COMMANDS = {
    "ddlgate": lambda: [BINARY, "--version"],
    "PostgreSQL": lambda: [program("postgres"), "--version"],
    "PgBouncer": lambda: ["pgbouncer", "--version"],
    "HAProxy": lambda: ["haproxy", "-v"],
    "Pgpool-II": lambda: ["pgpool", "--version"],
}


def number(value):
    """To three significant digits, or to the unit."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def preamble(rounds, load):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    versions = (f"{name} {_version(command())}" for name, command in VERSION_COMMANDS.items())
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, Linux {platform.release()}, "
        f"over loopback; load {load:.1f} at the start.\n{', '.join(versions)}.\n\n"
        f"A cell is the median of {rounds} interleaved round(s) ± half their range. In brackets is "
        "ddlgate's figure divided by it.\nCPU is the proxy's own, user and system, in all of its "
        "threads and processes. A MB is 1,000,000 bytes.\n"
    )


def section(table):
    rows = [
        [case, metric, *(_cell(samples, route) for route in table.routes)]
        for (case, metric), samples in table.rows.items()
    ]
    grid = _grid(["Case", "Figure", *table.routes], rows) if rows else "Nothing was selected.\n"
    notes = "".join(f"\n{note}\n" for note in table.notes)
    return f"### {table.name}\n\n{inspect.cleandoc(table.description)}\n\n{grid}{notes}"


def targets(tables):
    rows = [
        [
            table.name,
            target.what,
            f"{target.relation} {target.limit:g}{target.unit}",
            f"{number(target.measured)}{target.unit}",
            "met" if target.is_met else "MISSED",
        ]
        for table in tables
        for target in table.targets
    ]
    heading = ["Section", "Work", "Target", "Measured", "Result"]
    return f"### Targets\n\n{_grid(heading, rows)}" if rows else ""


def _version(command):
    output = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    return re.search(r"\d+(\.\d+)+", output)[0]


def _cell(samples, route):
    if not (values := samples.get(route)):
        return ""
    median = statistics.median(values)
    text = number(median)
    if median and len(values) > 1:
        text += f" ±{(max(values) - min(values)) / 2 / abs(median):.0%}"
    if median and route != "ddlgate" and "ddlgate" in samples:
        text += f" ({statistics.median(samples['ddlgate']) / median:.2f})"
    return text


def _grid(heading, rows):
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |\n" for line in lines
    )
