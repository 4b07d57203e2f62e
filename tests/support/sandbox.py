"""Runs a test where it may change addresses and host names, and can reach nothing outside."""

import functools
import os
import subprocess
import sys

from . import ROOT

_INSIDE = "DDLGATE_TEST_SANDBOXED"

# Not root inside, which PostgreSQL would refuse, but with root's powers over the new namespaces.
# With a pid namespace, whatever the test started ends when it does.
_UNSHARE = [
    *("unshare", "--user", "--map-user=1000", "--map-group=1000", "--keep-caps"),
    *("--net", "--mount", "--pid", "--mount-proc", "--kill-child"),
]

# For a shell in a new mount namespace: ./hosts becomes the only source of host names.
USE_PRIVATE_HOSTS = r"""
    touch hosts
    printf 'passwd: files\nhosts: files\n' >nsswitch.conf
    mount --bind hosts /etc/hosts
    mount --bind nsswitch.conf /etc/nsswitch.conf
    [ ! -d /var/run/nscd ] || mount --bind . /var/run/nscd
"""


def sandboxed(test):
    """Decorates a test that asks for its fixtures with request.getfixturevalue()."""

    @functools.wraps(test)
    def run(request):
        if _INSIDE in os.environ:
            ip("link", "set", "lo", "up")
            test(request)
            return
        base = request.getfixturevalue("tmp_path") / "sandbox"
        node = f"{request.path}::{request.node.name}"
        pytest = [sys.executable, "-m", "pytest", "-pno:cacheprovider", f"--basetemp={base}", node]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        subprocess.run([*_UNSHARE, *pytest], cwd=ROOT, env=env | {_INSIDE: "1"}, check=True)

    return run


def ip(*arguments):
    assert _INSIDE in os.environ, "this would change the machine's own network"
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    subprocess.run(["ip", *arguments], env={"PATH": path}, check=True)


def private_hosts_file(directory):
    """Returns an empty file, which is from now on the only source of host names."""
    assert _INSIDE in os.environ, "this would change the machine's own names"
    subprocess.run(["sh", "-ec", USE_PRIVATE_HOSTS], cwd=directory, check=True)
    return directory / "hosts"
