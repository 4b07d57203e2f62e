"""`meson setup` and `meson install` give one program, which needs nothing from the sources."""

import os
import re
import shutil
import subprocess

from support import ROOT
from support.comparison import succeed
from support.proxy import BINARY
from support.swap import RENAME, TABLE

NOT_SOURCES = shutil.ignore_patterns(".*", "build", "tests", "examples")


def test_the_installed_binary_works_once_the_sources_are_gone(db, start_proxy, tmp_path):
    sources, prefix = tmp_path / "sources", tmp_path / "prefix"
    shutil.copytree(ROOT, sources, ignore=NOT_SOURCES)
    setup = ["setup", "build", "--buildtype=plain", f"--prefix={prefix}"]
    for arguments in (setup, ["install", "-C", "build"]):
        subprocess.run(["meson", *arguments], cwd=sources, check=True)
    shutil.rmtree(sources)

    programs = [path for path in prefix.rglob("*") if path.is_file() and os.access(path, os.X_OK)]
    assert programs == [prefix / "bin/ddlgate"]
    db.sql(TABLE)
    succeed(start_proxy(db, binary=programs[0], wrapper=["env", "--chdir=/"]).wire(), RENAME)
    assert db.indexes() == []


def test_libpg_query_stands_in_for_no_function_of_another_library():
    """It exports copies of some of libc's and libpq's, which are slower or of another release."""
    env = os.environ | {"LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}
    trace = subprocess.run([BINARY, "--version"], env=env, capture_output=True, text=True)
    bound = re.findall(r"file (\S+) \S+ to \S+libpg_query\S+ .* symbol `(\w+)'", trace.stderr)

    used = {symbol for user, symbol in bound if "libpg_query" not in user}
    assert used and all(symbol.startswith("pg_query_") for symbol in used), used
