import pytest

from support.jobs import GATES
from support.pgbouncer import PgBouncer


@pytest.fixture
def db(db):
    db.sql(f"{GATES} create schema shop; create table shop.orders (id int)")
    return db


@pytest.fixture
def pgbouncer(cleanup, db):
    return cleanup.enter_context(PgBouncer(db, pool_size=40))
