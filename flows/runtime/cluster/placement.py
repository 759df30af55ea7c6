"""Spreading the recovery partitions over the state folders of a cluster, or gathering them in fewer.

It is safe to interrupt. A partition is deleted only once its copy is on the other disk, and the next
start drops the spare. A folder that missed a start has an older generation, and what it holds is never used.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.runtime import recovery
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Chunk, Hello, Link, Plan
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.system.disk import attempt, replacing, sync
from openworld.schemas.errors import OpenworldError

_log = logging.getLogger("openworld")

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Folder:
    """This process's own state folder."""

    state: Path
    partitions: Path

    def adopt(self, manifest: Manifest) -> None:
        write_manifest(self.state, manifest)

    def give(self, index: int) -> Iterator[bytes]:
        """Call it after `recovery.rewind`, which leaves nothing in the write-ahead log."""
        with attempt("read", self._file(index)), self._file(index).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    def take(self, index: int, chunks: Iterable[bytes]) -> None:
        self.drop(index)
        with (
            attempt("write to", self.partitions),
            replacing(self._file(index)) as draft,
            draft.open("wb") as file,
        ):
            file.writelines(chunks)

    def drop(self, index: int) -> None:
        with attempt("write to", self.partitions):
            for ending in ("", "-wal", "-shm"):
                Path(f"{self._file(index)}{ending}").unlink(missing_ok=True)
            sync(self.partitions)

    def _file(self, index: int) -> Path:
        return self.partitions / f"part-{index}.sqlite3"


def make_plan(hellos: Sequence[Hello], manifest: Manifest, keepers: int) -> Plan:
    """As process 0, choose one copy of each partition, from what all the processes say that they hold."""
    holders: dict[int, int] = {}
    surveys, stale = [], []
    for hello in hellos:
        lead = hello.manifest.generation - manifest.generation if hello.manifest else 0
        if lead > 1:
            raise _older_folder(0, than=hello.process_id)
        if lead < 0 and hello.partitions:
            stale.append(hello.process_id)
            continue
        for survey in hello.partitions:
            if holders.setdefault(survey.index, hello.process_id) == hello.process_id:
                surveys.append(survey)
    if recovery.is_whole(surveys):
        return Plan(manifest, keepers, holders, recovery.resume_point(surveys))
    if stale:
        raise _older_folder(stale[0], than=0)
    raise OpenworldError(
        f"these {len(hellos)} processes hold only {len(surveys)} of the recovery partitions, which were "
        f"spread over {manifest.keepers}: start each with its own state folder, and run `openworld rescale` "
        "before leaving one out"
    )


def follow_plan(plan: Plan, own: Folder, group: ProcessGroup) -> Manifest:
    """With the others, leave one copy of each partition, ready to resume, in the keepers' folders."""
    for index, holder in plan.holders.items():
        if holder != group.process_id:
            own.drop(index)

    manifest = replace(plan.manifest, keepers=max(plan.manifest.keepers, plan.keepers))
    if not group.leads:
        manifest = replace(manifest, leads=False, recovery=Manifest().recovery)
    # Process 0 goes last, so an interruption leaves others one generation ahead. Two steps tell that
    # from its folder's having been restored alone.
    for _ in range(2):
        manifest = replace(manifest, generation=manifest.generation + 1)
        for leaders_turn in (False, True):
            if group.leads == leaders_turn:
                own.adopt(manifest)
            group.meet()
    recovery.rewind(own.state, own.partitions, *plan.resume_point)

    moves = plan_moves(plan.holders, plan.keepers)
    for index, target in moves.items():
        _move(index, plan.holders[index], target, own, group)
    group.meet()
    if group.leads:
        if moves:
            _log.info("Moved %d of %d recovery partitions.", len(moves), len(plan.holders))
        own.adopt(manifest := replace(manifest, keepers=plan.keepers))
    group.meet()
    return manifest


def plan_moves(holders: Mapping[int, int], keepers: int) -> dict[int, int]:
    """Return where to move which partitions, so that the first `keepers` processes hold even shares."""
    room = Counter(place % keepers for place in range(len(holders)))
    leaving = []
    for index, holder in sorted(holders.items()):
        room[holder] -= 1
        if room[holder] < 0:
            leaving.append(index)
    return dict(zip(leaving, room.elements(), strict=True))


def _move(index: int, source: int, target: int, own: Folder, group: ProcessGroup) -> None:
    """The others have no link to each other, so process 0 passes the file on."""

    def link_to(process_id: int) -> Link:
        return group.links[process_id - 1 if group.leads else 0]

    if group.process_id in (0, source, target):
        chunks = own.give(index) if group.process_id == source else _received(link_to(source))
        if group.process_id == target:
            own.take(index, chunks)
        else:
            for chunk in chain(chunks, [b""]):
                link_to(target).send(Chunk(chunk))
    group.meet()
    if group.process_id == source:
        own.drop(index)


def _received(link: Link) -> Iterator[bytes]:
    while chunk := link.expect(Chunk).content:
        yield chunk


def _older_folder(process_id: int, than: int) -> OpenworldError:
    return OpenworldError(
        f"the state folder of process {process_id} is older than that of process {than}: "
        "restore all folders from one backup"
    )
