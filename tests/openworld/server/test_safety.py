import re

import pytest

from openworld.schemas.config import ServerConfig
from openworld.schemas.errors import UsageError
from openworld.server import app
from openworld.server.access import Tokens
from openworld.server.app import listen
from tests.flows.store import rows
from tests.openworld.server.serving import serving

READ, INTAKE, ADA, SHARED = (f"{word}-0123456789abcdef" for word in ("read", "intake", "ada", "shared"))
PUBLIC = {"/api/health", "/api/session"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    (state / "triage").write_text(f"ada:{ADA}\r\n{SHARED}\r\n")
    tokens = {"read_token": READ, "intake_token": INTAKE, "triage_token_file": str(state / "triage")}
    with serving(state, **tokens) as client:
        client.store.write([rows.update(1, gaps=[rows.gap("aa11")])])
        yield client


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state"), allowed_hosts=("Gaps.Example.com",)) as client:
        yield client


def test_every_route_but_health_and_session_needs_a_token(locked):
    for path, item in locked.get("/api/openapi.json").json()["paths"].items():
        for method in item:
            for headers in ({}, bearer(READ[:-1]), {"Authorization": READ}):
                answer = locked.request(method, re.sub(r"{\w+}", "gaps", path), headers=headers)
                assert answer.status_code == (200 if path in PUBLIC else 401), (method, path)


@pytest.mark.parametrize(
    ("token", "statuses"), [(READ, [200, 403, 403]), (INTAKE, [403, 202, 403]), (ADA, [200, 403, 202])]
)
def test_each_right_opens_only_its_own_routes(locked, token, statuses):
    answers = [
        locked.get("/api/gaps", headers=bearer(token)),
        locked.post("/api/outcomes", json={"text": "hello"}, headers=bearer(token)),
        locked.post("/api/gaps/aa/dismiss", headers=bearer(token)),
    ]
    assert [answer.status_code for answer in answers] == statuses


@pytest.mark.parametrize(("token", "actor"), [(ADA, "ada"), (SHARED, "bob (shared token)")])
def test_the_log_has_who_when_and_why_and_a_named_token_outranks_the_caller_s_word(locked, token, actor):
    answer = locked.post(
        "/api/gaps/aa/resolve", json={"actor": "bob", "reason": "fixed"}, headers=bearer(token)
    )
    assert answer.json()["status"] == "queued"  # this server has no state folder
    command = locked.get("/api/gaps/aa/triage", headers=bearer(READ)).json()["items"][0]["command"]
    assert (command["kind"], command["actor"], command["reason"]) == ("resolve_gap", actor, "fixed")
    assert command["requested_at"].endswith("Z")


def test_the_settings_show_no_token(locked):
    answer = locked.get("/api/config", headers=bearer(READ))
    assert answer.json()["server"]["read_token"] == "***"
    assert "0123456789" not in answer.text


@pytest.mark.parametrize("token", ["hunter2", "ada:hunter2", "", f"{READ} hunter2", "hunter2é" * 4])
def test_a_weak_or_malformed_token_is_refused_without_being_shown(token):
    with pytest.raises(UsageError, match=r"server\.read_token: entry") as error:
        Tokens(ServerConfig(read_token=token))
    assert "hunter2" not in str(error.value)


def test_an_address_beyond_loopback_is_refused_without_a_token():
    config = ServerConfig(host="0.0.0.0", port=0)
    with pytest.raises(UsageError, match="a token is required"):
        listen(config, Tokens(config))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:1234"}, 200),
        ({"Host": "gaps.example.com", "Origin": "https://gaps.example.com"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://gaps.example.com"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "[localhost"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
    ],
    ids=str,
)
def test_foreign_hosts_and_other_sites_are_refused(api, headers, status):
    assert api.get("/api/gaps", headers=headers).status_code == status
    assert api.post("/api/novelty/reset", headers=headers).status_code == status


@pytest.fixture
def dashboard(tmp_path, monkeypatch):
    (tmp_path / "files").mkdir()
    for name in ("files/index.html", "files/app.js", "outside.js"):
        (tmp_path / name).write_text(name)
    monkeypatch.setattr(app, "DASHBOARD", tmp_path / "files")


@pytest.mark.usefixtures("dashboard")
def test_a_link_from_another_site_opens_the_dashboard_without_a_token(locked):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    for path in ("/", "/gaps/aa11"):
        assert locked.get(path, headers=link).text == "files/index.html"
    assert locked.get("/app.js").headers["content-type"].startswith("text/javascript")
    for path in ("/missing.js", "/%2e%2e/outside.js", "/api/missing", "/v1/metrics"):
        assert locked.get(path).status_code == 404


@pytest.mark.usefixtures("dashboard")
@pytest.mark.parametrize(
    ("path", "host"), [("/", "localhost"), ("/api/gaps/x", "localhost"), ("/", "a.example")]
)
def test_every_answer_has_the_security_headers(api, path, host):
    headers = api.get(path, headers={"Host": host}).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")
