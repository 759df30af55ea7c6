"""The choice of a context's model, and its change in place, with stand-ins for the two default models."""

import json
import random
from contextlib import closing
from pathlib import Path

import pytest

from openworld.flows.embedding import embedder
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL
from openworld.flows.embedding.projection import ProjectionEncoder
from openworld.flows.queries.advice import Adviser
from openworld.flows.store import open_store
from openworld.flows.store.write import indexing
from openworld.schemas.advice import Question
from openworld.schemas.config import Config, StoreConfig
from openworld.schemas.errors import OpenworldError

START = 1_767_225_600
HEALTHY = ["what is the weather forecast", "play my favourite jazz album", "translate this letter for me"]
REFUND, INVOICE = "refund my broken blender order", "export the quarterly invoice spreadsheet"
PLACES = "amber birch cedar delta ember fjord grove heath inlet jetty knoll ledge marsh".split()  # noqa: SIM905
CHINESE = [
    "请取消我明天早上的闹钟",
    "请取消我今天晚上的闹钟",
    "帮我取消所有的闹钟",
    "取消我周末的闹钟",
    "我想取消下午的闹钟",
]
ENGLISH_MODEL = "Xenova/all-MiniLM-L6-v2"


class StandIn:
    """Any two models have vectors of different lengths, so a vector that is left behind cannot pass."""

    def __init__(self, model):
        self.length = {ENGLISH_MODEL: 512, MULTILINGUAL_MODEL: 448}.get(model, 384)

    def encode(self, texts):
        return ProjectionEncoder().encode(texts)[:, : self.length]


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    models = []

    def load(pipeline, _):
        if pipeline.model == "acme/missing":
            raise OpenworldError("cannot download acme/missing")
        models.append(pipeline.model)
        return StandIn(pipeline.model)

    monkeypatch.setattr(embedder, "_load_encoder", load)
    return models


def traffic(*failing, rounds=13, **fields):
    return [
        {"text": f"{text} {PLACES[n % 13]}", "success": text in HEALTHY, "tools": ["look", "act"], **fields}
        for n in range(rounds)
        for text in (*HEALTHY, *failing)
    ]


def chinese(count=15, **fields):
    return [{"text": CHINESE[n % 5] + "。" * (n // 5), "success": False, **fields} for n in range(count)]


def write(name, records, timed=True):
    first = sum(len(path.read_text().splitlines()) for path in Path().glob("*.jsonl"))
    lines = (
        {"id": f"o{n}", **({"time": START + 60 * n} if timed else {}), **each}
        for n, each in enumerate(records, first)
    )
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


def exported(cli, what, *options):
    return [json.loads(line) for line in cli("export", what, *options).stdout.splitlines()]


def alerts(cli):
    return [each["gap_id"] for each in exported(cli, "events") if each.get("new_status") == "confirmed"]


@pytest.fixture
def two_gaps(cli, read):
    cli("run", write("first.jsonl", traffic(REFUND, INVOICE)))
    gaps = {
        word: gap["id"]
        for gap in read("gaps", "list")
        for word in ("refund", "invoice")
        if word in gap["title"]
    }
    cli("gaps", "dismiss", gaps["invoice"])
    return gaps


def summary(read):
    return {gap["id"]: (gap["status"], gap["failure_count"]) for gap in read("gaps", "list", "--all")}


def test_english_traffic_loads_only_the_english_model(cli, loaded):
    cli("run", write("log.jsonl", [*traffic(REFUND), *chinese(2)]))
    assert loaded == [ENGLISH_MODEL]


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_takes_the_multilingual_model_from_its_first_outcome_in_any_order(cli, loaded, seed):
    records = [*traffic(), *chinese()]
    random.Random(seed).shuffle(records)
    cli("run", write("log.jsonl", records, timed=False))
    assert loaded == [MULTILINGUAL_MODEL]


def test_a_few_foreign_requests_at_the_start_of_a_sample_decide_nothing(cli, loaded):
    cli("run", write("log.jsonl", [*chinese(5), *traffic(rounds=40)], timed=False))
    assert loaded == [ENGLISH_MODEL]


def test_gaps_keep_their_ids_and_decisions_when_traffic_turns_multilingual(cli, read, two_gaps):
    patterns = {each["id"] for each in read("patterns", "list")}
    later = cli("run", write("later.jsonl", [*chinese(), *traffic(REFUND, INVOICE)]))
    assert f"changes to {MULTILINGUAL_MODEL}" in later.stderr
    gaps = summary(read)
    assert (gaps.pop(two_gaps["refund"]), gaps.pop(two_gaps["invoice"])) == (
        ("confirmed", 26),
        ("dismissed", 26),
    )
    assert list(gaps.values()) == [("confirmed", 15)]
    assert sorted(alerts(cli)) == sorted([*two_gaps.values(), *gaps])
    assert patterns
    assert patterns <= {each["id"] for each in read("patterns", "list")}


def test_a_named_model_takes_over_at_once_and_later_runs_follow_it(cli, read, two_gaps, loaded, monkeypatch):
    before, events = summary(read), exported(cli, "events")
    with monkeypatch.context() as patch:
        patch.setenv("OPENWORLD_EMBEDDING_MODEL", "acme/other")
        cli("run", "first.jsonl")
    assert (summary(read), exported(cli, "events")) == (before, events)
    loaded.clear()
    assert read("search", REFUND)[0]["gap_id"] == two_gaps["refund"]
    cli("run", write("later.jsonl", traffic(REFUND, rounds=1)))
    assert set(loaded) == {"acme/other"}
    *healthy, failed = exported(cli, "outcomes")[-4:]
    assert ({each["result"] for each in healthy}, failed["gap_id"]) == ({"known"}, two_gaps["refund"])


def test_a_model_that_cannot_be_loaded_changes_nothing(cli, read, two_gaps, monkeypatch):
    before = read("status")["embedding"]
    with monkeypatch.context() as patch:
        patch.setenv("OPENWORLD_EMBEDDING_MODEL", "acme/missing")
        assert "acme/missing" in cli("run", "first.jsonl", status=1).stderr
    assert "changes to" not in cli("run", "first.jsonl").stderr
    assert read("status")["embedding"] == before


def test_a_change_that_is_cut_off_before_its_snapshot_is_made_again(cli, read, two_gaps, monkeypatch):
    before, project = summary(read), indexing.project

    def fail_after(*arguments):
        project(*arguments)
        raise OpenworldError("cut off")

    with monkeypatch.context() as patch:
        patch.setenv("OPENWORLD_EMBEDDING_MODEL", "acme/other")
        patch.setattr(indexing, "project", fail_after)
        cli("run", "first.jsonl", status=1)
    assert read("search", REFUND)[0]["gap_id"] == two_gaps["refund"]
    assert "changes to acme/other" in cli("run", "first.jsonl").stderr
    assert summary(read) == before
    assert read("search", REFUND)[0]["gap_id"] == two_gaps["refund"]


def test_each_context_is_searched_advised_and_shared_with_its_own_model(cli, read):
    a, b = {"context": {"agent": "a"}}, {"context": {"agent": "b"}}
    cli("run", write("log.jsonl", [*traffic(REFUND, **a), *traffic(**b), *chinese(**b)]))
    ids = {gap["context"]["agent"]: gap["id"] for gap in read("gaps", "list")}
    assert [read("search", text)[0]["gap_id"] for text in (REFUND, CHINESE[0])] == [ids["a"], ids["b"]]
    with closing(open_store(StoreConfig(), Path(".openworld"), create=False)) as store:
        adviser = Adviser(store, Config())
        for agent, text in (("a", REFUND), ("b", CHINESE[0])):
            assert adviser.advise(Question(text=text, context={"agent": agent})).gap.id == ids[agent]

    cli("knowledge", "export", "all.parquet")
    cli("knowledge", "import", "all.parquet", "--state", "new")
    cli("run", write("new.jsonl", [*traffic(rounds=1, **a), *traffic(rounds=1, **b)]), "--state", "new")
    assert {each["result"] for each in exported(cli, "outcomes", "--state", "new")} == {"known"}

    cli("run", write("english.jsonl", traffic(**b)), "--state", "english")
    refusal = cli("knowledge", "import", "all.parquet", "--state", "english", status=1).stderr
    assert f"uses {MULTILINGUAL_MODEL} (onnx) in all.parquet, and {ENGLISH_MODEL}" in refusal


def test_a_dismissal_from_another_deployment_outlasts_a_change(cli, read, two_gaps):
    cli("knowledge", "export", "all.parquet")
    cli("knowledge", "import", "all.parquet", "--state", "new")
    records = [*traffic(INVOICE), *chinese(), *traffic(INVOICE)]
    cli("run", write("new.jsonl", records), "--state", "new")
    gaps = read("gaps", "list", "--all", "--state", "new")
    assert [gap["status"] for gap in gaps if "invoice" in gap["title"]] == ["dismissed"]


def test_a_context_with_ready_vectors_keeps_its_model_and_says_why(cli, read, monkeypatch):
    ready = [
        each | {"embedding": StandIn(ENGLISH_MODEL).encode([each["text"]])[0].tolist()} for each in traffic()
    ]
    cli("run", write("first.jsonl", [*ready, *traffic(rounds=1)]))
    monkeypatch.setenv("OPENWORLD_EMBEDDING_MODEL", "acme/other")
    later = cli("run", write("later.jsonl", [*traffic(rounds=1), *ready[:3]]), "--strict")
    assert f"ready vectors, which cannot be embedded again, so it keeps {ENGLISH_MODEL}" in later.stderr


def test_a_user_who_names_the_english_model_keeps_it_and_is_warned(cli, loaded, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_MODEL", ENGLISH_MODEL)
    assert cli("run", write("log.jsonl", chinese())).stderr.count("not in English") == 1
    assert loaded == [ENGLISH_MODEL]


def test_known_texts_are_embedded_by_the_contexts_own_model(cli, monkeypatch):
    Path("known.txt").write_text(REFUND)
    monkeypatch.setenv("OPENWORLD_NOVELTY_KNOWN_TEXTS", "known.txt")
    cli("run", write("log.jsonl", [*chinese(), {"text": REFUND}]))
    assert exported(cli, "outcomes")[-1]["result"] == "known"


def test_two_sides_with_different_models_are_compared_by_one(cli, read, monkeypatch):
    monkeypatch.setattr("openworld.flows.runtime.in_memory._models", embedder.load_models)
    found = read("compare", write("a.jsonl", traffic()), write("b.jsonl", [*traffic(), *chinese()]))
    assert not [note for note in found["notes"] if "by their words" in note]


def test_a_comparison_stops_if_the_multilingual_model_is_missing(cli, monkeypatch, capfd):
    def load(pipeline, _):
        if pipeline.model == MULTILINGUAL_MODEL:
            raise OpenworldError("cannot download it")
        return StandIn(pipeline.model)

    monkeypatch.setattr(embedder, "_load_encoder", load)
    monkeypatch.setattr("openworld.flows.runtime.in_memory._models", embedder.load_models)
    refusal = cli("compare", write("a.jsonl", traffic()), write("b.jsonl", chinese()), status=1).stderr
    assert "cannot download it" in refusal
    assert "panicked" not in capfd.readouterr().err


def test_a_language_that_fails_on_every_topic_is_one_gap(cli, read):
    topics = [
        "Wie wird das Wetter morgen in",
        "Spiele bitte meine Lieblingsmusik aus",
        "Übersetze diesen Brief für",
    ]
    others = [
        "Wo finde ich einen guten Arzt in",
        "Ich möchte einen Tisch reservieren bei",
        "Wann fährt der Zug nach",
    ]
    german = [
        {"text": f"{text} {place}", "success": False} for text in topics + others for place in PLACES[:4]
    ]
    cli("run", write("log.jsonl", [*traffic(rounds=26), *german], timed=False))
    assert [gap["subject"] for gap in read("gaps", "list")] == ["language=de"]
