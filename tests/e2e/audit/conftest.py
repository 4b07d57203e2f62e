import uuid

import pytest


@pytest.fixture
def create_role(cluster):
    """Roles belong to the shared cluster, so each gets a name of its own."""

    def create():
        name = f"role_{uuid.uuid4().hex[:8]}"
        cluster.sql(f"create role {name} login")
        return name

    return create
