import json
import re
from pathlib import Path

import msgspec
import pytest

from openworld.configuration import load_config
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError


@pytest.fixture
def load(tmp_path):
    def load(toml="", **variables):
        path = tmp_path / "my.toml"
        path.write_bytes(toml.encode() if isinstance(toml, str) else toml)
        return load_config(path, variables)

    return load


def test_nothing_set_gives_the_defaults(load):
    assert load() == load_config(None, {}) == Config()


def test_a_variable_overrides_the_file_key_by_key(load):
    config = load("[gaps]\nwindow_hours = 1\nmax_baseline = 0.5", OPENWORLD_GAPS_WINDOW_HOURS="2")
    assert (config.gaps.window_hours, config.gaps.max_baseline) == (2, 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding, newline):
    assert load(f'[context]{newline}keys = ["é"]{newline}'.encode(encoding)).context.keys == ("é",)


@pytest.mark.parametrize(
    ("variable", "text", "expected"),
    [
        ("NOVELTY__DBSCAN_EPS", "0.3", 0.3),
        ("NOVELTY__DBSCAN_EPS", "Auto", "auto"),
        ("NOVELTY__EMIT_KNOWN", "1", True),
        ("EMBEDDING__MASK", "False", False),
        ("EMBEDDING__MODEL", "123", "123"),
        ("EMBEDDING__MODEL", "", None),
        ("LIMITS__GAPS", " 1_000 ", 1000),
        ("CONTEXT__KEYS", "tenant, agent", ("tenant", "agent")),
        ("CONTEXT__KEYS", '["a,b"]', ("a,b",)),
        ("CONTEXT__KEYS", "[]", ()),
    ],
)
def test_a_variable_is_read_as_its_setting_s_type(load, variable, text, expected):
    section, key = variable.lower().split("__")
    assert getattr(getattr(load(**{f"OPENWORLD_{variable}": text}), section), key) == expected


@pytest.mark.parametrize(
    "name",
    ["STATE", "CONFIG", "SOURCES", "PORT", "SERVICE_HOST", "STORE_SERVICE_HOST", "STORE_PORT_5432_TCP"],
)
def test_variables_that_are_not_settings_are_left_alone(load, caplog, name):
    assert load(**{f"OPENWORLD_{name}": "x"}) == Config()
    assert caplog.messages == []


def test_a_variable_with_a_misspelt_section_is_warned_of(load, caplog):
    assert load(OPENWORLD_EMBEDING_BACKEND="projection") == Config()
    assert "did you mean OPENWORLD_EMBEDDING_BACKEND?" in caplog.text


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[gaps]\nwindow_hour = 1", "unknown key gaps.window_hour; did you mean gaps.window_hours?"),
        ("[gaps]\nsurface_threshold = 1", "did you mean response.surface_threshold?"),
        ("[Gaps]", "unknown section [Gaps]; did you mean [gaps]?"),
        ('backend = "onnx"', "did you mean backend under [embedding]?"),
        ("gaps = 1", "gaps must be a section"),
        (
            "[gaps]\nmax_baseline = 30",
            "gaps.max_baseline must be a number that is above 0 and below 1, not 30",
        ),
        ("[gaps]\nwindow_hours = nan", "gaps.window_hours must be a number"),
        ("[gaps]\nnegative_attribution_threshold = -inf", "negative_attribution_threshold must be a number"),
        ("[limits]\ngaps = true", "limits.gaps must be a whole number that is at least 1, not true"),
        (f"[limits]\ngaps = {2**64}", "limits.gaps is too large"),
        ('[novelty]\ndbscan_eps = "x"', 'below 1, or "auto", not "x"'),
        ('[embedding]\nbackend = "x"', '"onnx" or "projection" or "sentence-transformers"'),
        ('[sinks]\ngaps = "a.jsonl"', "sinks.gaps must be a list of strings"),
        ('[failure]\nsignals = ["refusal"]', 'failure.signals must be a list in which each is "looped" or'),
        ("[gaps]\n\nwindow_hours 1", "line 3"),
        ("[gaps]\nwindow_hours =\u00a01", "replace its no-break spaces"),
        pytest.param("#" * 2_000_000, "too large", id="huge"),
    ],
)
def test_a_mistake_in_the_file_is_named(load, toml, message):
    with pytest.raises(UsageError, match=rf"my\.toml.*{re.escape(message)}"):
        load(toml)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OPENWORLD_GAPS_WINDOW": "1"}, "did you mean OPENWORLD_GAPS_WINDOW_HOURS?"),
        ({"OPENWORLD_LIMITS_GAPS": "1.5"}, "OPENWORLD_LIMITS_GAPS: limits.gaps must be a whole number"),
        ({"OPENWORLD_CONTEXT_KEYS": "[a"}, "context.keys must be a list of strings"),
        ({"OPENWORLD_GAPS_MEDIUM_SEVERITY_COUNT": "30"}, "must not be above high_severity_count"),
    ],
)
def test_a_mistake_in_a_variable_is_named(load, variables, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(**variables)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml", {})


def test_the_manual_has_every_setting_and_its_default():
    manual = (Path(__file__).parents[2] / "docs/reference/configuration.md").read_text(encoding="utf-8")
    sections = dict(re.findall(r"^### `\[(\w+)\]`\n(.*?)(?=^#|\Z)", manual, re.M | re.S))
    for section, defaults in msgspec.to_builtins(Config()).items():
        rows = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", sections[section], re.M))
        assert rows.keys() == defaults.keys(), section
        for key, default in defaults.items():
            assert default is None or rows[key].strip("`") == json.dumps(default), f"{section}.{key}"
