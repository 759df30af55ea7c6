import pytest
from click.testing import CliRunner

from openworld.cli import main
from openworld.flows.sinks.webhooks.endpoints import load_endpoints
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.errors import UsageError
from tests.flows.sinks.webhooks.receiver import SECRET

URL = "https://example.com/hunter2"


def test_secrets_may_come_from_files_and_keys_may_be_several(tmp_path):
    (tmp_path / "url").write_text(f"\ufeff{URL}\r\n")
    (tmp_path / "keys").write_text(f"{SECRET}\n{SECRET}\n")
    url, keys = str(tmp_path / "url"), str(tmp_path / "keys")
    endpoints = load_endpoints(WebhooksConfig(url_file=url, secret_file=keys, slack_url_file=url))
    assert [(each.name, each.url, len(each.keys)) for each in endpoints] == [
        ("json", URL, 2),
        ("slack", URL, 0),
    ]
    assert "hunter2" not in repr(endpoints)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"url": URL}, "needs webhooks.secret"),
        ({"url": URL, "secret": "hunter2"}, "24 bytes or more in base64"),
        ({"slack_url": "example.com/hunter2"}, "slack_url must be one URL"),
        ({"slack_url": "https://example.com:hunter2/"}, "slack_url must be one URL"),
        ({"slack_url": f"{URL}\n{URL}"}, "slack_url must be one URL"),
        ({"slack_url_file": URL}, "cannot read the file that webhooks.slack_url_file names"),
        ({"slack_url": URL, "slack_url_file": "url"}, "both set"),
        ({"dashboard_url": "dashboard:8080"}, "dashboard_url must be one URL"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(settings, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        load_endpoints(WebhooksConfig(**settings))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("store", ["postgres://me:hunter2@db/x", "postgres://db:5432/x?password=a@hunter2"])
def test_config_prints_no_secret(tmp_path, store):
    variables = {f"OPENWORLD_WEBHOOKS_{name}": URL for name in ("URL", "SECRET", "SLACK_URL")}
    variables["OPENWORLD_STORE_URL"] = store
    printed = CliRunner().invoke(main, ["config", "--state", str(tmp_path)], env=variables).output
    assert 'slack_url = "***"' in printed
    assert "hunter2" not in printed
