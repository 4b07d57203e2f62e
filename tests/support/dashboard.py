"""A reader that repeats one query, and records what a rebuild does to it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .comparison import succeed


class Dashboard:
    """Reads for the length of a `with` block, and once more at its end. Times are in seconds.

    `switch_wait` is how long the first query to get a new answer took. That is the query which
    waited for the swap's lock, if one did, so other delays on the machine stay out of this figure.
    """

    def __init__(self, endpoint, sql, pause=0.002):
        self.queries = 0
        self.errors = []
        self.worst_wait = 0
        self.switch_wait = None
        self._endpoint, self._sql, self._pause = endpoint, sql, pause
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(1)

    def __enter__(self):
        self._wire = self._endpoint.wire(application_name="dashboard")
        self._wire.socket.settimeout(None)
        self._first_answer = succeed(self._wire, self._sql).rows
        self._reading = self._threads.submit(self._read)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        with self._wire, self._threads:
            self._reading.result()

    def _read(self):
        while not self._stopping.wait(self._pause):
            self._ask()
        self._ask()

    def _ask(self):
        started = time.perf_counter()
        replies = self._wire.query(self._sql)
        wait = time.perf_counter() - started
        self.queries += 1
        self.errors += [error["M"] for error in replies.errors]
        self.worst_wait = max(self.worst_wait, wait)
        if self.switch_wait is None and replies.rows != self._first_answer:
            self.switch_wait = wait
