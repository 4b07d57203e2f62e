"""Checks that each folder includes only from those beneath it, and that no modules form a circle.

A module is a header with the source file of the same name.
"""

import re
import subprocess
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def layers():
    """The folders, lowest first. Those of proxy/ are in the order of its meson.build."""
    listed = re.findall(r"'(\w+)/\w+\.c'", (ROOT / "proxy/meson.build").read_text())
    inner = [f"proxy/{folder}" for folder in dict.fromkeys(listed)]
    return ["base", "parser", "rules/engine", "rules", *inner, "proxy"]


def includes():
    """Each source file, with each header of ours that it includes."""
    files = ["git", "ls-files", "*.c", "*.h", ":!tests"]
    for name in subprocess.check_output(files, cwd=ROOT, text=True).split():
        for header in re.findall(r'^#include "(.+)"', (ROOT / name).read_text(), re.MULTILINE):
            if (ROOT / header).exists():  # The others are generated.
                yield Path(name), Path(header)


def faults():
    height = {Path(folder): number for number, folder in enumerate(layers())}
    modules = defaultdict(set)
    for source, header in includes():
        if height[header.parent] > height[source.parent]:
            yield f"{source} includes {header}, which is in a higher layer"
        if source.with_suffix("") != header.with_suffix(""):
            modules[source.with_suffix("")].add(header.with_suffix(""))
    try:
        TopologicalSorter(modules).prepare()
    except CycleError as error:
        yield "these include each other: " + " -> ".join(map(str, reversed(error.args[1])))


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
