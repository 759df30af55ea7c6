"""Texts that are known to mislead a detector, through the real models."""

import json
from pathlib import Path
from statistics import mode

import pytest

from openworld.flows.embedding import choose_pipeline, load_models
from openworld.flows.embedding.step import Models, embed_batch
from openworld.flows.formats.runs import arguments_text
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.pipeline import Pipelines
from tests.integration.tasks import TASKS, requests
from tests.operators.world import START, World, outcome

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
HEALTHY = [
    {"text": text, "success": True}
    for texts in zip(*map(requests, ["weather", "music", "meeting", "news"]), strict=True)
    for text in texts
]


def embedder(**settings):
    config = EmbeddingConfig(**settings)
    return Models(Pipelines(choose_pipeline(config, None)), load_models(config))


@pytest.fixture(scope="module")
def english():
    return embedder()


@pytest.fixture(params=["english", "projection"])
def embed(request, english):
    return english if request.param == "english" else embedder(backend="projection")


def detect(embed, records):
    world = World()
    outcomes = [outcome(n, **{**fields, "time": START + 60 * n}) for n, fields in enumerate(records)]
    world.take(embed_batch(embed, [world.admission.admit(made, embed.pipelines) for made in outcomes]))
    return world


def failing(texts, **fields):
    return [{"text": text, "success": False, **fields} for text in texts]


def in_turn(*runs):
    return [record for records in zip(*runs, strict=True) for record in records]


def counts(world):
    return sorted(gap.failure_count for gap in world.confirmed)


def test_paraphrases_of_one_request_are_one_gap(embed):
    assert counts(detect(embed, HEALTHY + failing(requests("lease")))) == [30]


def test_ids_dates_urls_and_paths_do_not_split_a_problem(embed):
    texts = [
        f"export invoice {n * 7919:08x} of 2026-01-{n:02} from https://files.example/{n}/x to /srv/u{n}/a.pdf"
        for n in range(1, 26)
    ]
    assert counts(detect(embed, HEALTHY + failing(texts))) == [25]


def test_one_request_that_fails_with_two_codes_shows_both(embed):
    runs = (failing(requests("parcel")[:15], error=f"HTTP {code}") for code in (401, 429))
    (gap,) = detect(embed, HEALTHY + in_turn(*runs)).confirmed
    assert {cause.value: cause.share for cause in gap.causes} == {"HTTP 401": 0.5, "HTTP 429": 0.5}


def test_requests_behind_a_preamble_longer_than_the_window_are_told_apart(english):
    preamble = " ".join(
        f"Rule {word}: be brief, polite and exact, and cite the {word} handbook when you are unsure."
        for word in [*TASKS, *(task + "s" for task in TASKS)]
    )
    records = HEALTHY + in_turn(failing(requests("tax")[:15]), failing(requests("printer")[:15]))
    world = detect(english, [{**record, "text": f"{preamble}\n{record['text']}"} for record in records])
    assert counts(world) == [15, 15]
    assert not any("handbook" in gap.title for gap in world.confirmed)


def test_twenty_tasks_that_fail_in_turn_are_all_found_and_never_mixed(english):
    tasks = {text: task for task in list(TASKS)[:20] for text in requests(task)}
    world = detect(english, HEALTHY + in_turn(*(failing(requests(task)[:20]) for task in list(TASKS)[:20])))
    held = [{tasks[m.outcome.text] for m in world.members(gap)} for gap in world.confirmed]
    assert set(map(len, held)) == {1}
    assert len(set.union(*held)) == 20
    assert len(held) <= 21  # trimming a video and adding subtitles to it are told apart


def test_other_scripts_group_by_meaning_and_get_readable_titles():
    topics = {
        "退款": ["我想申请退款", "请帮我办理订单退款", "这个订单怎么退款", "退款什么时候到账"],
        "パスワード": ["パスワードを忘れました", "パスワードを再設定したい", "パスワードの変更方法は"],
        "رحلة": ["أريد حجز رحلة طيران", "احجز لي رحلة طيران إلى دبي", "ابحث عن رحلة طيران رخيصة"],
        "crème": ["recette de crème brûlée", "réussir une crème brûlée", "cuisson de la crème brûlée"],
    }
    runs = (failing((texts * 4)[:12]) for texts in topics.values())
    world = detect(embedder(model=MULTILINGUAL), HEALTHY + in_turn(*runs))
    assert counts(world) == [12] * 4
    assert sorted(word for gap in world.confirmed for word in topics if word in gap.title) == sorted(topics)


def test_the_sample_gives_its_five_planted_gaps_and_no_other(english):
    lines = (Path(__file__).parents[2] / "examples/outcomes.jsonl").read_text(encoding="utf-8").splitlines()
    records = [json.loads(line) for line in lines]
    for step in (step for record in records for step in record.get("steps", ())):
        step["arguments"] = arguments_text(step.get("arguments"))
    world = detect(english, records)
    held = [[records[each.number - 1]["tools"][0] for each in world.members(g)] for g in world.confirmed]
    found = [(mode(tools), gap.category) for tools, gap in zip(held, world.confirmed, strict=True)]
    assert sorted(found) == [  # the tool that most failed runs begin with tells the faults apart
        ("directory.lookup", "regression"),
        ("handbook.search", "novel_domain"),
        ("purchasing.order", "recurring_failure"),
        ("receipts.read", "regression"),
        ("travel.search", "negative_impact"),
    ]
    [skipped] = [gap for gap in world.confirmed if gap.behavior]
    assert (skipped.subject, skipped.failure_count) == ("calls purchasing.order without budget.check", 18)
    assert skipped.behavior.fix == "Call budget.check before purchasing.order."
