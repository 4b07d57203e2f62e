import pytest

from support.jobs import GATES
from support.pgbouncer import transaction_pooler


@pytest.fixture
def db(db):
    db.sql(f"{GATES} create schema shop; create table shop.orders (id int)")
    return db


@pytest.fixture
def pgbouncer(cleanup, db):
    return cleanup.enter_context(transaction_pooler(db, size=40))
