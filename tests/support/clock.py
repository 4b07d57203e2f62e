"""Moves a ddlgate's clock forward, so that no test has to sit through a long timeout."""

from pathlib import Path

from .proxy import SANITIZER_ENV


class Clock:
    """Start the proxy with `env`. libfaketime then adds the offset in a file to its clocks."""

    def __init__(self, directory):
        [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        self._path = directory / "clock"
        self._offset = 0
        self._path.write_text("+0")
        self.env = {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": self._path,
            "FAKETIME_NO_CACHE": 1,
            "ASAN_OPTIONS": SANITIZER_ENV["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def skip(self, seconds):
        """The process notices when something next wakes its loop."""
        self._offset += seconds
        draft = self._path.with_suffix(".new")
        draft.write_text(f"+{self._offset}")
        draft.replace(self._path)

    def advance(self, proxy, seconds):
        """Returns once the timers that fell due have run. The proxy needs --http."""
        self.skip(seconds)
        # The first request wakes the loop, and its timers run before it answers the second.
        for _ in range(2):
            proxy.get("/healthz")
