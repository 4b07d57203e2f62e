"""What the tests of kept views share."""

from .rebuild import OLD

VIEW = f"{OLD}; create view s.v as select a, b from s.x"


def relations(db, schema="s"):
    sql = "select relname, relkind::text from pg_class where relnamespace = %s::regnamespace"
    return dict(db.sql(sql, [schema]))


def model(kind, sql):
    return f"{{{{ config(materialized='{kind}') }}}} {sql}"
