"""Stand-ins for the sources and sinks that only process 0 has. Every process must build the same steps."""

from dataclasses import dataclass
from threading import Event
from typing import Any, NoReturn

from bytewax.inputs import FixedPartitionedSource
from bytewax.outputs import FixedPartitionedSink


@dataclass(frozen=True)
class SourceElsewhere(FixedPartitionedSource[Any, None]):
    asked: Event  # Bytewax asks for partitions only once it has connected the processes

    def list_parts(self) -> list[str]:
        self.asked.set()
        return []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> NoReturn:
        raise AssertionError("Bytewax builds a partition only where it was listed")


class SinkElsewhere(FixedPartitionedSink[Any, None]):
    def list_parts(self) -> list[str]:
        return []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> NoReturn:
        raise AssertionError("Bytewax builds a partition only where it was listed")
