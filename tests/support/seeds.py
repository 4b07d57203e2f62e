"""The seeds of a property test. DDLGATE_TEST_SEEDS=FIRST-LAST replaces each test's own."""

import os


def batches(default, size=40):
    """Ranges of seeds, one for each case of the test."""
    first, last = map(int, os.environ.get("DDLGATE_TEST_SEEDS", default).split("-"))
    return [range(start, min(start + size, last + 1)) for start in range(first, last + 1, size)]
