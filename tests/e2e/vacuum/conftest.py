import pytest

from support.vacuum_setup import WITH_STATUS


@pytest.fixture(params=["postgres", "redshift"])
def adapter(request):
    return request.param


@pytest.fixture
def warehouse(adapter, db, request):
    """db itself, or the stand-in before it. Either gives its own account by vacuums()."""
    return request.getfixturevalue("fake_redshift") if adapter == "redshift" else db


@pytest.fixture
def start_replica(start_proxy, db):
    """Starts ddlgate with a lock database, by default db, and waits until it is connected."""

    def start(upstream, *options, lock_db=db, **url):
        url = lock_db.conninfo(**url)
        replica = start_proxy(upstream, "--lock-url", url, *WITH_STATUS, *options)
        replica.wait_for("lock_database_up")
        return replica

    return start


@pytest.fixture
def dbt_models(dbt_project):
    """Makes a project with one small model for each keyword, whose value is its config."""

    def make(**configs):
        return dbt_project(
            {
                f"models/{name}.sql": f"{{{{ config({_arguments(config)}) }}}} select 1 as id"
                for name, config in configs.items()
            }
        )

    return make


def _arguments(config):
    config = {"materialized": "table"} | config
    return ", ".join(f"{name}={value!r}" for name, value in config.items())
