"""A login through exec ends as libpq's own does, whichever way its settings arrive."""

import pytest

from support.certs import Authority
from support.endpoint import PASSWORD
from support.workspace import profiles, target_for


@pytest.fixture
def outcomes(workspace):
    """Returns what a direct login gives, and one through exec: tls, plain or failed."""

    def run(target, env=None, options=()):
        workspace.write({"profiles.yml": profiles(dev=target)})
        direct = workspace.direct(workspace.connect, env=env)
        proxied = workspace.exec(*options, "--", workspace.connect, env=env)
        print(direct.stderr, proxied.stderr)
        assert "no_client" not in proxied.stderr
        return [result.stdout.strip() or "failed" for result in (direct, proxied)]

    return run


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


@pytest.mark.parametrize("source", ["profile", "variables", "home", "service"])
@pytest.mark.parametrize(
    ("sslmode", "trusted", "expected"),
    [("require", False, "failed"), ("verify-full", True, "tls"), ("verify-ca", False, "failed")],
)
def test_roots_and_mode_are_found_where_libpq_finds_them(
    workspace, outcomes, tls_db, ca, stranger, source, sslmode, trusted, expected
):
    roots = (ca if trusted else stranger).cert
    fields, env = {}, {}
    if source == "profile":
        fields, env = {"sslmode": sslmode, "sslrootcert": str(roots)}, {"PGSSLMODE": "disable"}
    elif source == "variables":
        env = {"PGSSLMODE": sslmode, "PGSSLROOTCERT": roots}
    elif source == "home":
        fields = {"sslmode": sslmode}
        workspace.write({"../home/.postgresql/root.crt": roots.read_text()})
    else:
        service = f"[w]\nsslmode={sslmode}\nsslrootcert={roots}\n"
        workspace.write({"../home/.pg_service.conf": service})
        env = {"PGSERVICE": "w"}
    assert outcomes(target_for(tls_db, user="scram_user", **fields), env) == [expected] * 2


@pytest.mark.parametrize(
    ("server", "fields", "expected"),
    [
        ("tls_db", {}, "tls"),
        ("db", {}, "plain"),
        ("db", {"sslmode": "allow"}, "plain"),
        ("tls_db", {"sslmode": "disable"}, "plain"),
        ("tls_db", {"sslmode": "require"}, "tls"),
        ("db", {"sslmode": "require"}, "failed"),
        ("tls_db", {"sslmode": "verify-full"}, "failed"),
    ],
)
def test_modes_without_roots(outcomes, request, server, fields, expected):
    assert outcomes(target_for(request.getfixturevalue(server), **fields)) == [expected] * 2


@pytest.mark.parametrize(("trusted", "expected"), [(True, "tls"), (False, "failed")])
def test_system_roots(outcomes, tls_db, ca, stranger, trusted, expected):
    env = {"SSL_CERT_FILE": (ca if trusted else stranger).cert}
    assert outcomes(target_for(tls_db, sslrootcert="system"), env) == [expected] * 2


@pytest.mark.parametrize(
    ("host", "sslmode", "expected"),
    [
        ("localhost", "verify-full", "tls"),
        ("127.0.0.2", "verify-full", "failed"),
        ("127.0.0.2", "verify-ca", "tls"),
    ],
)
def test_hostaddr_is_dialled_and_host_is_verified(outcomes, tls_db, ca, host, sslmode, expected):
    target = target_for(tls_db, host=host, sslmode=sslmode, sslrootcert=str(ca.cert))
    assert outcomes(target, {"PGHOSTADDR": tls_db.host}) == [expected] * 2


def test_our_options_win(outcomes, tls_db, ca, stranger):
    distrustful = target_for(tls_db, sslmode="verify-full", sslrootcert=str(stranger.cert))
    assert outcomes(distrustful, options=["--upstream-ca", ca.cert]) == ["failed", "tls"]
    assert outcomes(distrustful, options=["--upstream-sslmode", "require"]) == ["failed", "tls"]
    lax = target_for(tls_db)
    assert outcomes(lax, options=["--upstream-ca", stranger.cert]) == ["tls", "failed"]


@pytest.mark.parametrize(
    ("entries", "mode", "expected"),
    [
        ("localhost:1:*:*:no\r\nlocalhost:{port}:*:scram_user:{password}\r\n", 0o600, "plain"),
        ("127.0.0.1:*:*:*:no\n# a comment\n*:{port}:*:*:{password}", 0o600, "plain"),
        ("127.0.0.1:*:*:*:{password}\n", 0o600, "failed"),
        ("*:*:*:*:{password}\n", 0o644, "failed"),
    ],
)
@pytest.mark.parametrize("named", [False, True])
def test_password_file_matches_on_the_warehouses_address(
    workspace, outcomes, db, entries, mode, expected, named
):
    text = entries.format(port=db.port, password=PASSWORD)
    path = workspace.write({"passwords" if named else "../home/.pgpass": text}, mode)
    target = target_for(db, host="localhost", user="scram_user", password="")
    assert outcomes(target, {"PGPASSFILE": path} if named else {}) == [expected] * 2


@pytest.mark.parametrize(
    ("fields", "env", "complaint"),
    [
        ({"sslcert": "some.pem"}, {}, "client certificate"),
        ({}, {"PGSSLCERT": "some.pem"}, "client certificate"),
        ({}, {"PGCHANNELBINDING": "require"}, "channel_binding=require"),
        ({}, {"PGGSSENCMODE": "require"}, "gssencmode=require"),
        ({}, {"PGHOSTADDR": "127.0.0.2"}, "PGHOSTADDR"),
        ({"sslmode": "require", "sslrootcert": "some.pem"}, {"PGSSLCRL": "some.pem"}, "revocation"),
        ({"sslmode": "verify-ca", "sslrootcert": "absent.pem"}, {}, "absent.pem"),
    ],
)
def test_what_cannot_pass_through_stops_start_up(workspace, cluster, fields, env, complaint):
    workspace.write({"profiles.yml": profiles(dev=target_for(cluster, **fields)), "some.pem": ""})
    assert complaint in workspace.refusal(command="true", env=env)


def test_client_certificate_that_may_be_for_another_server_is_a_warning(workspace, db):
    files = {"../home/.postgresql/postgresql.crt": "", "profiles.yml": profiles(dev=target_for(db))}
    workspace.write(files)
    result = workspace.exec(workspace.connect)
    assert result.returncode == 0
    assert "postgresql.crt cannot pass through" in result.stderr
