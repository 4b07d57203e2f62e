"""A rebuild of the table t, whose hook loses its index unless ddlgate frees the name."""

from support.swap import DROP_BACKUP, TABLE, swap

REBUILD = [*swap("create index if not exists t_a on t (a)"), DROP_BACKUP]


def assert_index_survives_only_through(proxy, db, run):
    """run(endpoint) must send REBUILD."""
    db.sql(TABLE)
    run(proxy)
    assert db.indexes("t") == ["t_a"]
    run(db)
    assert db.indexes("t") == []
