import time

import numpy as np
from bytewax.testing import TestingSink as MemorySink
from bytewax.testing import TestingSource as MemorySource
from bytewax.testing import run_main
from msgspec.structs import replace

from openworld.flows.dataflow import Sinks, Sources, build_flow
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.step import Models, embed_batch
from openworld.flows.formats.parser import parse_message
from openworld.operators.context import idle
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.gap import Status
from openworld.schemas.outcome import Origin
from openworld.schemas.update import Resync
from openworld.schemas.work import Work
from tests.flows.traffic import PROJECTION, START, traffic


def parsed(lines):
    options = {"default_time": START, "now": time.time(), "config": PROJECTION}
    return [
        parse_message(line.encode(), Origin("memory", n), **options)[0] for n, line in enumerate(lines, 1)
    ]


def in_memory(lines, batch_size=50, commands=()):
    updates, rejects, events = [], [], []
    models = Models(choose_pipelines(PROJECTION.embedding), load_models(PROJECTION.embedding))
    sources = Sources(MemorySource(parsed(lines), batch_size), MemorySource(commands))
    sinks = Sinks(MemorySink(updates), MemorySink(rejects), MemorySink(events))
    return build_flow(sources, sinks, models, PROJECTION), updates, rejects, events


def by_context(events):
    return sorted((event for _, event in events), key=lambda event: (event.context_hash, event.sequence))


def test_failing_topics_become_gaps_and_bad_lines_become_rejects():
    flow, updates, rejects, _ = in_memory(traffic(600))
    run_main(flow)
    assert [reject.position for reject in rejects] == [97, 194, 291, 388, 485, 582]
    assert sum(len(update.outcomes) for update in updates) == 594
    confirmed = {gap.id: gap for update in updates for gap in update.gaps if gap.status is Status.CONFIRMED}
    assert confirmed
    for gap in confirmed.values():
        assert {"invoice", "contract"} & set(" ".join(gap.examples).split()), gap.examples


def test_what_a_context_refuses_joins_the_rejects():
    flow, _, rejects, _ = in_memory(
        ['{"text": "a", "embedding": [1, 0]}', '{"text": "b", "embedding": [1, 0, 0]}']
    )
    run_main(flow)
    assert [reject.position for reject in rejects] == [2]


def test_the_size_of_a_batch_changes_no_event():
    flow, _, _, whole = in_memory(traffic(300), batch_size=300)
    run_main(flow)
    flow, _, _, in_pieces = in_memory(traffic(300), batch_size=7)
    run_main(flow)
    assert by_context(in_pieces) == by_context(whole) != []


def test_a_rest_after_every_batch_changes_no_update(monkeypatch):
    lines = [line.replace('"success"', '"tools": ["find", "pay"], "success"') for line in traffic(400)]
    flow, awake, _, _ = in_memory(lines, batch_size=20)
    run_main(flow)

    rests, rest = [], idle.Slot.rest
    monkeypatch.setattr(idle, "IDLE_SECONDS", -1)
    monkeypatch.setattr(idle.Slot, "rest", lambda *arguments: rests.append(rest(*arguments)))
    flow, rested, _, _ = in_memory(lines, batch_size=20)
    run_main(flow)
    assert len(rests) == len(awake)
    assert any(update.gaps for update in awake)
    assert any(update.patterns.changed for update in awake[2:])
    assert rested == awake


def test_a_command_to_forget_reaches_an_idle_context(monkeypatch):
    lines = [line.replace('"success"', '"user_id": "ann", "success"') for line in traffic(40)]
    context_hash, updates = parsed(lines)[0].context_hash, []
    commands = [  # one comes with each batch, so the last has none
        ForgetUser(context_hash=context_hash, number=number, digests=(digest(user),), until=START * 2)
        for number, user in enumerate(["bob", "cat", "dan", "ann"], 1)
    ]
    for seconds in (idle.IDLE_SECONDS, -1):
        monkeypatch.setattr(idle, "IDLE_SECONDS", seconds)
        flow, made, _, _ = in_memory(lines, batch_size=20, commands=commands)
        run_main(flow)
        updates.append([update for update in made if update.context_hash == context_hash])
    awake, rested = updates
    assert rested[-2].context.fingerprint_count > rested[-1].context.fingerprint_count == 0
    assert rested == awake


def test_the_ids_of_steps_with_state_never_change():
    """A renamed step resumes empty. Changing this list needs a new version of the state folder."""

    def with_state(steps):
        for step in steps:
            if type(step).__name__ in ("input", "stateful_batch", "output"):
                yield step.step_id
            yield from with_state(step.substeps)

    assert list(with_state(in_memory([])[0].substeps)) == [
        "openworld.commands",
        "openworld.records",
        "openworld.join",
        "openworld.admit",
        "openworld.distil",
        "openworld.detect",
        "openworld.write_updates",
        "openworld.write_rejects",
        "openworld.write_events",
    ]


def test_only_the_gists_of_outcomes_without_a_vector_reach_the_model():
    plain, ready = parsed(['{"text": "Hello. Pay it"}', '{"text": "b", "embedding": [0, 3]}'])
    asked = []

    def embed(pipeline, texts):
        asked.append(texts)
        return np.array([[1, 0]], dtype=np.float32)

    batch = [Work(1, plain, "Pay it"), Work(2, Resync("c")), Work(3, ready, "b"), Work(4, plain, "Pay it")]
    pipelines = choose_pipelines(PROJECTION.embedding)
    batch = [replace(work, pipeline=pipelines.usual) for work in batch]
    first, resync, third, fourth = embed_batch(Models(pipelines, embed), batch)
    assert asked == [["Pay it"]]
    assert [work.vector.tolist() for work in (first, third, fourth)] == [[1, 0], [0, 1], [1, 0]]
    assert (third.item.embedding, resync) == (None, batch[1])
