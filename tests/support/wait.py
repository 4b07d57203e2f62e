"""Waiting for a condition, so that no test has to guess how long something takes."""

import time

# Generous, because it is reached only on failure, and a loaded machine can stall for seconds.
TIMEOUT = 30.0
POLL_INTERVAL = 0.01


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true value of condition(), or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(POLL_INTERVAL)
    return value
