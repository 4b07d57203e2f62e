"""PostgreSQL's own programs."""

import subprocess

from support.postgres import program
from support.vacuums import most_at_once

TABLES = ["a", "b", "c", "d"]

OTHER_OBJECTS = """
    create view both_sides as select * from a join b using (id, body);
    create function twice(n int) returns int begin atomic select n * 2; end;
    comment on table a is 'vacuum a; alter table a rename to a__dbt_backup';
    select lo_from_bytea(0, convert_to(repeat('large', 100000), 'UTF8'))
"""


def run(name, endpoint, *arguments):
    command = [program(name), "--dbname", endpoint.conninfo(), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def plain_dump(endpoint):
    """Without psql's \\restrict and \\unrestrict, whose key is random."""
    return [line for line in run("pg_dump", endpoint).splitlines() if "restrict " not in line]


def test_parallel_dump_and_restore_reproduce_the_database(
    gate, tls_db, tls_cluster, create_db, start_proxy, tmp_path
):
    for table in TABLES:
        tls_db.sql(
            f"create table {table} (id int primary key, body text);"
            f"insert into {table} select n, md5(n::text) from generate_series(1, 20000) n"
        )
    tls_db.sql(OTHER_OBJECTS)
    copy = create_db(tls_cluster)
    copy.user = tls_db.user

    run("pg_dump", gate, "--format=directory", "--jobs=3", "--file", tmp_path / "dump")
    run("pg_restore", start_proxy(copy), "--jobs=3", "--exit-on-error", tmp_path / "dump")

    original = plain_dump(tls_db)
    assert len(original) > 80000
    assert plain_dump(gate) == original
    assert plain_dump(copy) == original


def test_vacuumdb_jobs_take_turns(gate, tls_db):
    for table in TABLES:
        tls_db.sql(f"create table {table} as select 1")
    tls_db.slow_vacuums()
    options = ["--jobs=4", *(f"--table={table}" for table in TABLES)]

    run("vacuumdb", gate, *options)
    assert [tls_db.vacuum_count(table) for table in TABLES] == [1, 1, 1, 1]
    assert most_at_once(tls_db.vacuums()) == 1

    run("vacuumdb", tls_db, *options)
    assert most_at_once(tls_db.vacuums()) > 1
