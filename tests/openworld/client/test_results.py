import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from openworld import Client
from openworld.flows.runtime import runner
from tests.flows.traffic import PROJECTION, stored, traffic
from tests.openworld.server.serving import serving

INTAKE, READ = "intake-0123456789abcdef", "read-0123456789abcdef"


def test_gaps_are_listed_only_once_the_reported_outcomes_are_analysed(tmp_path, monkeypatch):
    monkeypatch.setattr("openworld.client.results._PAGE", 1)
    with serving(tmp_path) as server, Client(str(server.base_url)) as client, ThreadPoolExecutor() as pool:
        for record in (json.loads(line) for line in traffic(600) if "broken" not in line):
            client.report(**record, release="v1")
        assert client.flush(30)
        with pytest.raises(TimeoutError, match="594 of its records: no job is running"):
            client.wait(0)
        assert client.gaps(wait=False) == []

        listed = pool.submit(client.gaps)
        runner.run([], state=tmp_path, config=PROJECTION)

        confirmed = [gap for gap in stored(tmp_path)["gaps"] if gap["status"] == "confirmed"]
        assert len(confirmed) > 1
        assert [(gap.id, gap.title) for gap in listed.result()] == [(g["id"], g["title"]) for g in confirmed]
        assert client.wait(0).accepted == 594
        assert client.gaps(release="v1") == listed.result()
        assert client.gaps("dismissed") == client.gaps(release="v2") == []
        with pytest.raises(ValueError, match="status"):
            client.gaps("open")


def test_a_check_cannot_pass_without_a_result(tmp_path):
    with serving(tmp_path, intake_token=INTAKE, read_token=READ) as server:
        url = str(server.base_url)
        with Client(url, token=INTAKE) as client:
            with pytest.raises(PermissionError, match="read right"):
                client.gaps()
            client.report("no number", outcome={"value": float("nan")})
            with pytest.raises(RuntimeError, match="1 dropped"):
                client.wait()
            assert client.wait().dropped == 1
    with Client(url) as client, pytest.raises(ConnectionError, match="cannot be reached"):
        client.gaps()
