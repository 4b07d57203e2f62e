"""Fixtures. Whatever they start is stopped, and checked, when the test ends."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from support import dbt
from support.certs import Authority
from support.clock import Clock
from support.comparison import PROTOCOLS, Comparison
from support.dbt import Project
from support.endpoint import forget_client_settings
from support.fake_redshift import FakeRedshift
from support.fake_server import FakeServer
from support.launch import Launch
from support.netns import NetworkNamespace
from support.postgres import Cluster, major_version
from support.proxy import Proxy
from support.workspace import Workspace


def pytest_configure():
    forget_client_settings()


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests of features that this version of PostgreSQL does not have."""
    version = major_version()

    def applies(item):
        return all(mark.args[0] <= version for mark in item.iter_markers("needs_postgres"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture
def cleanup():
    """An ExitStack, so that things end in the reverse of the order in which they began."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certs"))


@pytest.fixture(scope="session")
def cluster():
    """Shared between tests, as are its roles. To stop or alter a cluster, use start_cluster."""
    with Cluster() as shared:
        yield shared


@pytest.fixture(scope="session")
def tls_cluster(ca):
    """Like cluster, but it offers TLS, with a certificate from ca for the loopback names."""
    with Cluster(tls=ca.issue()) as shared:
        yield shared


@pytest.fixture
def start_cluster(cleanup):
    return lambda **options: cleanup.enter_context(Cluster(**options))


@pytest.fixture
def create_db(cleanup, request):
    def create(cluster=None, options=""):
        database = (cluster or request.getfixturevalue("cluster")).create_database(options)
        cleanup.callback(database.drop)
        return database

    return create


@pytest.fixture
def db(create_db, cluster):
    return create_db(cluster)


@pytest.fixture
def tls_db(create_db, tls_cluster):
    return create_db(tls_cluster)


@pytest.fixture(scope="module")
def own_cluster():
    with Cluster() as own:
        yield own


@pytest.fixture
def stoppable_db(create_db, own_cluster):
    """A database in own_cluster, which the test may stop or kill."""
    yield create_db(own_cluster)
    if not own_cluster.is_running:
        own_cluster.start()


@pytest.fixture
def start_proxy(cleanup):
    def start(upstream, *options, **keywords):
        proxy = cleanup.enter_context(Proxy(upstream, *options, **keywords))
        # pytest shows this only if the test fails.
        cleanup.callback(lambda: print(f"ddlgate on {proxy.address}:\n{proxy.log()[-20000:]}"))
        return proxy

    return start


@pytest.fixture
def proxy(start_proxy, db):
    """ddlgate on its default settings, in front of db."""
    return start_proxy(db)


@pytest.fixture(scope="module")
def compare(cluster):
    """A Comparison whose database and proxy last for the module: alter only schemas' contents."""
    with ExitStack() as stack:
        database = cluster.create_database()
        stack.callback(database.drop)
        yield Comparison(database, stack.enter_context(Proxy(database)))


@pytest.fixture(params=PROTOCOLS)
def send(request):
    """send(wire, sql) returns the replies, by each protocol in turn."""
    return PROTOCOLS[request.param]


@pytest.fixture
def start_fake_redshift(cleanup, db):
    return lambda **settings: cleanup.enter_context(FakeRedshift(db, **settings))


@pytest.fixture
def fake_redshift(start_fake_redshift):
    """The Redshift stand-in on its default settings, in front of db."""
    return start_fake_redshift()


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def netns(cleanup):
    return cleanup.enter_context(NetworkNamespace())


@pytest.fixture
def fake_server(cleanup):
    return cleanup.enter_context(FakeServer())


@pytest.fixture
def dbt_project(cleanup, tmp_path):
    return lambda files=None: cleanup.enter_context(closing(Project(tmp_path, files)))


@pytest.fixture
def launch(cleanup, db):
    """Starts `ddlgate exec ARGUMENTS`, with the variables that psql and the example read."""

    def start(*arguments, upstream=db, **options):
        env = dbt.environment(upstream) | {"DDLGATE_UPSTREAM": upstream.address}
        return cleanup.enter_context(Launch("exec", *arguments, env=env, **options))

    return start


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def background():
    """background(function, *arguments) calls it on a thread, and returns a Future."""
    threads = ThreadPoolExecutor(max_workers=64)
    yield threads.submit
    # After a failure, a thread may be blocked until the servers have been stopped.
    threads.shutdown(wait=False)
