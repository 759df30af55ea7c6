import os

import pytest

from openworld.server import access
from tests.openworld.server.serving import serving

LISTENING = "0: 0100007F:223D 00000000:0000 0A 0:0 0:0 0 1000 0 11"
CLIENT = "1: 0100007F:9C40 0100007F:223D 01 0:0 0:0 0 {user} 0 {inode}"


@pytest.mark.parametrize(
    ("rows", "is_other"),
    [
        ([LISTENING, CLIENT.format(user=1000, inode=12)], False),
        ([LISTENING, CLIENT.format(user=0, inode=12)], False),
        ([LISTENING, CLIENT.format(user=1001, inode=12)], True),
        ([LISTENING, CLIENT.format(user=0, inode=0)], True),  # closed, which shows as root's
        ([LISTENING], True),
        ([], False),
    ],
)
def test_a_connection_s_owner_is_read_from_the_system_s_table(tmp_path, monkeypatch, rows, is_other):
    (tmp_path / "tcp").write_text("\n".join(["heading", *rows]))
    monkeypatch.setattr(access, "_TABLES", (tmp_path / "tcp", tmp_path / "absent"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert access.is_another_users(40_000, 8765) is is_other


def test_without_tokens_another_user_may_post_outcomes_and_may_not_read_or_triage(tmp_path, monkeypatch):
    with serving(tmp_path) as client:
        assert client.get("/api/gaps").status_code == 200
        monkeypatch.setattr("openworld.server.access.is_another_users", lambda *_: True)
        assert client.post("/api/outcomes", json={"text": "hello"}).status_code == 202
        refused = [client.get("/api/export/outcomes"), client.post("/api/forget", json={"user_id": "ann"})]
    assert [each.status_code for each in refused] == [403, 403]
    assert "OPENWORLD_SERVER_READ_TOKEN" in refused[0].json()["error"]
