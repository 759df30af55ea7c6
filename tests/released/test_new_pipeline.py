"""State that a release wrote, whose contexts record no pipeline, can move to another."""

import pytest

from tests.released.deployment import RELEASES, Deployment, go_on, unpack
from tests.released.scenario import Traffic


@pytest.mark.parametrize("release", RELEASES)
def test_gaps_keep_their_ids_and_decisions_and_go_on_counting(tmp_path, release):
    deployment, noted = Deployment(tmp_path), unpack(tmp_path, None, release)
    before = deployment.gaps()
    status, _, stderr = deployment.call("run", "log.jsonl", OPENWORLD_EMBEDDING_MASK="false")
    assert (status, "is embedded again" in stderr) == (0, True)
    moved = deployment.gaps()
    assert {id_: moved[id_]["status"] for id_ in before} == {
        id_: gap["status"] for id_, gap in before.items()
    }

    traffic, topics = Traffic("new", noted["time"]), ("confirmed", "dismissed")
    go_on(deployment, [record for topic in topics for record in traffic.failures(topic, 4)])
    after = deployment.gaps()
    for id_ in (noted["ids"][topic] for topic in topics):
        assert after[id_]["failure_count"] == before[id_]["failure_count"] + 4
        assert after[id_]["status"] == before[id_]["status"]
    assert [each for each in deployment.alerts if "confirmed" in each[0]] == []
