"""Each section is a function of a Lab and a Table. Its docstring goes above the results."""

from . import bulk, connections, dbt_runs, mutex, queries, rewrite, statements

SECTIONS = {
    "dbt": dbt_runs.dbt,
    "handover": mutex.handover,
    "bulk": bulk.plain,
    "tls": bulk.tls,
    "tail": bulk.tail,
    "small": queries.small,
    "neighbours": queries.neighbours,
    "memory": connections.memory,
    "connect": connections.connect,
    "rewrite": rewrite.rewrite,
    "queue": mutex.queue,
    "prepared": statements.prepared,
    "log": queries.log,
    "statements": statements.sizes,
}
