"""Each section is a function of a Lab and a Table. Its docstring goes above the results."""

from . import (
    analytics,
    bulk,
    connections,
    dbt_runs,
    mutex,
    queries,
    readers,
    statements,
    swap_lock,
    tiny_models,
)

SECTIONS = {
    "readers": readers.index_hooks,
    "report": readers.long_report,
    "lock": swap_lock.small_model,
    "views": swap_lock.views,
    "analytics": analytics.analytics,
    "tiny": tiny_models.dbt_runs,
    "model": tiny_models.one_model,
    "dbt": dbt_runs.dbt,
    "handover": mutex.handover,
    "bulk": bulk.plain,
    "tls": bulk.tls,
    "tail": bulk.tail,
    "small": queries.small,
    "neighbours": queries.neighbours,
    "memory": connections.memory,
    "connect": connections.connect,
    "rewrite": swap_lock.indexes,
    "queue": mutex.queue,
    "prepared": statements.prepared,
    "log": queries.log,
    "statements": statements.sizes,
}
