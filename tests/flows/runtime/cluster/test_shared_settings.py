from pathlib import Path

import pytest

from openworld.configuration import load_config
from openworld.flows.runtime.cluster import discovery
from openworld.flows.runtime.cluster.group import Job
from openworld.flows.runtime.cluster.link import Hello


def hello(**settings):
    variables = {f"OPENWORLD_{name.upper()}": value for name, value in settings.items()}
    return Hello(0, discovery.shared_settings(Job(Path(), load_config(None, variables))), None, [])


def objection(**theirs):
    return discovery.objection(hello(), hello(**theirs))


@pytest.mark.parametrize(
    ("setting", "value", "named"),
    [
        ("context_keys", "tenant", "context.keys"),
        ("privacy_redact", "false", "privacy.redact"),
        ("embedding_backend", "projection", "embedding pipeline"),
        ("webhooks_slack_url_file", "slack.txt", "webhooks"),
        ("cluster_peers", "a:1,b:1", "number of peers"),
    ],
)
def test_a_setting_that_changes_results_must_agree(setting, value, named):
    assert objection(**{setting: value}) == f"it differs from process 0 in: {named}"


def test_machines_may_differ_and_a_default_may_be_spelt_out():
    assert objection(embedding_threads="3", metrics_address="9000", gaps_window_hours="auto") is None
    assert objection(recovery_snapshot_seconds="5.0", store_retention_days="90") is None
