"""The command line."""

import argparse
import os
import re
import resource
import signal
import sys
import time
from pathlib import Path

from support.endpoint import forget_client_settings

from . import chart, report
from .lab import Lab
from .sections import SECTIONS
from .table import Selection, Table


def parse_arguments():
    summaries = (f"  {name:12}{run.__doc__.splitlines()[0]}" for name, run in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures ddlgate beside a direct connection and other proxies.\n"
        "DDLGATE_BENCH_BINARY names a binary to use in place of a fresh release build.",
        epilog="\n".join(["sections:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="default: all")
    add("--rounds", type=int, default=3, metavar="N", help="of each measurement (default 3)")
    add("--case", type=re.compile, default="", metavar="REGEX", help="only the rows that match")
    add("--route", type=re.compile, default="", metavar="REGEX", help="only the columns that match")
    add(
        "--scale",
        type=float,
        default=1,
        metavar="F",
        help="multiply the rebuilds' rows, models and views by F, for a trial with no targets",
    )
    add("--markdown", type=Path, metavar="FILE", help="also write the results there")
    add("--svg", type=Path, metavar="FILE", help="chart the headline figures")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 0 < arguments.scale <= 10:
        parser.error("--scale must be above 0 and at most 10")
    return arguments


def run_section(lab, name, selection):
    started = time.monotonic()
    table = Table(name, SECTIONS[name].__doc__, selection)
    SECTIONS[name](lab, table)
    print(report.section(table), flush=True)
    print(f"==> {name} took {time.monotonic() - started:.0f} s\n", file=sys.stderr)
    return table


def main():
    arguments = parse_arguments()
    forget_client_settings()
    # So that the servers are stopped, as they are on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    selection = Selection(arguments.rounds, arguments.case, arguments.route)
    preamble = report.preamble(arguments.rounds, os.getloadavg()[0])
    print(preamble, flush=True)
    with Lab(arguments.scale) as lab:
        tables = {
            name: run_section(lab, name, selection) for name in arguments.sections or SECTIONS
        }
    targets = report.targets(tables.values()) if arguments.scale == 1 else ""
    print(targets, end="")

    if arguments.markdown:
        parts = [preamble, targets, *map(report.section, tables.values())]
        arguments.markdown.write_text("\n".join(parts))
    if arguments.svg:
        arguments.svg.write_text(chart.draw(tables))


if __name__ == "__main__":
    main()
