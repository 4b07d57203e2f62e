"""Redshift's driver asks AWS for the same credentials with exec's profile as with the user's.

The driver and dbt-redshift are real. AWS's client and the connection itself are replaced.
"""

import socket
from datetime import UTC, datetime

import pytest
import redshift_connector
from dbt.adapters.redshift.connections import RedshiftCredentials, get_connection_method
from redshift_connector.iam_helper import IamHelper

from support.workspace import profiles

PROVISIONED = "sales.abc123.eu-west-1.redshift.amazonaws.com"
SERVERLESS = "sales.123456789012.us-east-2.redshift-serverless.amazonaws.com"
FIELDS = {"type": "redshift", "port": 5439, "dbname": "dev", "schema": "s", "user": "dbt"}
KEYS = {"access_key_id": "id", "secret_access_key": "key", "autocommit": False}


class FakeAws:
    """It knows no custom domain, and keeps the requests that it grants."""

    def __init__(self):
        self.granted = []

    def client(self, _provider, info):
        self._place = (info.region, info._is_serverless, info.serverless_acct_id)
        return self

    def __getattr__(self, operation):
        def call(**arguments):
            if "customdomainname" in map(str.lower, arguments):
                raise LookupError("no such custom domain")
            self.granted.append((self._place, operation, arguments))
            names = ["DbUser", "DbPassword", "dbUser", "dbPassword"]
            return dict.fromkeys(names, "x") | dict.fromkeys(
                ["Expiration", "expiration"], datetime.now(UTC)
            )

        return call


@pytest.fixture
def requests_for(monkeypatch):
    def look_up(*_, **__):
        pytest.fail("the driver looked for its region in DNS")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(
        redshift_connector.RedshiftProperty, "set_region_from_endpoint_lookup", look_up
    )
    monkeypatch.setattr(redshift_connector, "Connection", lambda **_: None)

    def log_in(target):
        aws = FakeAws()
        monkeypatch.setattr(IamHelper, "get_boto3_redshift_client", aws.client)
        monkeypatch.setattr(IamHelper, "credentials_cache", {})
        fields = RedshiftCredentials.translate_aliases(target)
        del fields["type"]
        RedshiftCredentials.validate(fields)
        get_connection_method(RedshiftCredentials.from_dict(fields))()
        return aws.granted

    return log_in


@pytest.mark.parametrize("method", ["iam", "iam_role"])
@pytest.mark.parametrize(
    "fields",
    [
        {"host": PROVISIONED, "cluster_id": "sales"},
        {"host": PROVISIONED, "cluster_id": "sales", "region": "eu-north-1"},
        {"host": SERVERLESS},
        {"host": SERVERLESS, "serverless_work_group": "other", "region": None},
        {"host": SERVERLESS.removeprefix("sales.")},
        {"host": "serverless.example.com", "serverless_work_group": "w", "region": "eu-west-1"},
        {"host": "warehouse.example.com", "cluster_id": "sales", "region": "eu-west-1"},
    ],
)
def test_same_credentials_are_asked_for(workspace, requests_for, method, fields):
    original = FIELDS | KEYS | {"method": method} | fields
    workspace.write({"profiles.yml": profiles(dev=original)})
    given = workspace.given("build")[0]["shop"]["outputs"]["dev"]
    assert given["host"] == "127.0.0.1"
    [request] = requests_for(original)
    assert requests_for(given) == [request]


@pytest.mark.parametrize(
    ("fields", "missing"),
    [
        ({"cluster_id": "sales"}, "region"),
        ({"is_serverless": True, "region": "eu-west-1"}, "serverless_work_group"),
    ],
)
def test_custom_domain_needs_what_its_name_does_not_tell(workspace, fields, missing):
    target = FIELDS | {"host": "warehouse.example.com", "method": "iam"} | fields
    workspace.write({"profiles.yml": profiles(dev=target)})
    assert f'"{missing}" must be set' in workspace.refusal("build")
