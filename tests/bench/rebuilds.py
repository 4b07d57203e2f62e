"""Two ways to rebuild a model: real dbt, and a replay of its statements in either protocol."""

from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from support.comparison import PROTOCOLS, send_each
from support.dbt import Project
from support.rebuild import statements
from support.swap import commented

# dbt's limit for a whole run. Sections that expect a runaway query set a statement_timeout.
RUN_TIMEOUT = 1800


class Replay(NamedTuple):
    protocol: str
    tls: bool


REPLAYS = {
    "simple": Replay("simple", tls=False),
    "extended": Replay("extended", tls=False),
    "simple with TLS": Replay("simple", tls=True),
}


def replay(route, protocol, *hooks, check=True, settings=None, **options):
    """Rebuilds s.x on a new connection, as dbt does. `options` are those of statements()."""
    as_model = partial(commented, node="model.shop.x")
    *build, drop = statements(*map(as_model, hooks), **options)
    with route.wire(tls=route.tls, application_name="dbt", **settings or {}) as wire:
        replies = send_each(wire, [*build, as_model(drop)], PROTOCOLS[protocol])
    assert not (check and replies.errors), replies.errors
    return replies


class Job(NamedTuple):
    """A dbt project that always takes one route, so that dbt parses it only once."""

    route: object
    project: Project

    def run(self, check=True, **profile):
        return self.project.start(self.route, "run", **profile).wait(check, RUN_TIMEOUT)


@contextmanager
def jobs(lab, ways):
    """Jobs by name. Each of `ways` is a route, a project's files, and the config of its models."""
    with ExitStack() as stack:

        def job(route, files, config):
            models = {"+materialized": "table"} | config
            project = {"dbt_project.yml": {"name": "shop", "profile": "shop", "models": models}}
            return Job(route, stack.enter_context(closing(Project(lab.scratch, files | project))))

        yield {name: job(*way) for name, way in ways.items()}
