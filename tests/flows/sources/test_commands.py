from threading import Event
from types import SimpleNamespace

import pytest

from openworld.flows.sources.queues import CommandSource
from openworld.flows.state import positions
from openworld.schemas.commands import ResetNovelty
from openworld.schemas.update import Resync


def reset(number):
    return ResetNovelty(context_hash="c", number=number)


def test_resyncs_come_first_and_the_queue_is_read_once_more_when_the_input_ends():
    queue, ended = [reset(1), reset(2)], Event()
    store = SimpleNamespace(commands_after=lambda number: queue[number:], resume_commands=lambda _: None)
    source = CommandSource(store, ended.is_set, [Resync("c")])
    partition = source.build_part("commands", "queue", 1)
    assert partition.next_batch() == [Resync("c"), reset(2)]
    queue.append(reset(3))
    ended.set()
    assert partition.next_batch() == [reset(3)]
    assert positions.decode(partition.snapshot(), int) == 3
    with pytest.raises(StopIteration):
        partition.next_batch()
