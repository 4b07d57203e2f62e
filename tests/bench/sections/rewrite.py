"""The rewrite that frees index names."""

from ..meter import Meter
from ..table import median_figures

REPEATS = 3
RENAME = 'alter table "public"."{0}" rename to "{0}__dbt_backup"'
DROP = 'drop table if exists "public"."{0}__dbt_backup" cascade'
COUNT = "select count(*) from pg_index where indrelid = '{0}__dbt_backup'::regclass"


def rewrite(lab, table):
    """dbt's rename of a table with 1 to 1,000 indexes, and then its drop of the backup.

    ddlgate moves the dropping of indexes from the second to the first. Both are rolled back.
    """
    with lab.routes(["direct", "ddlgate"]) as routes:
        for indexes in (1, 10, 100, 1000):
            name = f"indexed_{indexes}"
            lab.db.sql(f"drop table if exists {name}; create table {name} (id int)")
            lab.db.sql(";".join(f"create index {name}_{n} on {name} (id)" for n in range(indexes)))
            case = "1 index" if indexes == 1 else f"{indexes:,} indexes"
            table.measure(case, routes, _swap, name, routes["ddlgate"])


def _swap(route, name, proxy):
    samples = []
    for _ in range(REPEATS):
        # A new backend each time, with cold caches, as dbt has for each model.
        with route.connect(autocommit=False, sslmode="disable") as connection:
            connection.execute("select 1")
            with Meter(route) as rename:
                connection.execute(RENAME.format(name))
            [left] = connection.execute(COUNT.format(name)).fetchone()
            assert (left == 0) == (route is proxy), f"the backup has {left} indexes"
            with Meter(route) as drop:
                connection.execute(DROP.format(name))
            connection.rollback()
        both = rename.seconds + drop.seconds
        times = {"rename, ms": rename.seconds * 1e3, "rename and drop, ms": both * 1e3}
        samples.append(times | rename.cpu("CPU for the rename, ms", 1e3))
    return median_figures(samples)
