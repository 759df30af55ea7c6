import pytest

from openworld.configuration import load_config
from openworld.flows.runtime.cluster.shared_settings import disagreement, shared_settings


def objection(**theirs):
    variables = {f"OPENWORLD_{name.upper()}": value for name, value in theirs.items()}
    return disagreement(
        shared_settings(load_config(None, {}), {}), shared_settings(load_config(None, variables), {})
    )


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
