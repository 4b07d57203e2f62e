import pytest

from support.jobs import GATES
from support.pgbouncer import transaction_pooler
from support.vacuum_setup import WITH_STATUS


@pytest.fixture
def db(db):
    db.sql(f"{GATES} create schema shop; create table shop.orders (id int)")
    return db


@pytest.fixture
def pgbouncer(cleanup, db):
    return cleanup.enter_context(transaction_pooler(db, size=40))


@pytest.fixture(params=["postgres", "redshift"])
def warehouse(request, db):
    return db if request.param == "postgres" else request.getfixturevalue("fake_redshift")


@pytest.fixture
def gateway(start_proxy, warehouse):
    return start_proxy(warehouse, *WITH_STATUS)
