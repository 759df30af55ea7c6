"""Spreading the recovery partitions over the state folders of a cluster, or gathering them in fewer.

It is safe to interrupt. A partition is deleted only once its copy is on the other disk, and the next
start drops the spare. A folder that missed a start has an older generation, and what it holds is never used.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from openworld.flows.runtime import recovery
from openworld.flows.runtime.cluster.link import (
    Adopt,
    Chunk,
    Done,
    Drop,
    Give,
    Hello,
    Link,
    PeerError,
    Rewind,
    Take,
)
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

    def rewind(self, execution: int, epoch: int) -> None:
        recovery.rewind(self.state, self.partitions, execution, epoch)

    def give(self, index: int) -> Iterator[bytes]:
        """Call it after `rewind`, which leaves nothing in the write-ahead log."""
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


@dataclass(frozen=True)
class _RemoteFolder:
    link: Link

    def adopt(self, manifest: Manifest) -> None:
        self._ask(Adopt(replace(manifest, leads=False, recovery=Manifest().recovery)))

    def rewind(self, execution: int, epoch: int) -> None:
        self._ask(Rewind(execution, epoch))

    def give(self, index: int) -> Iterator[bytes]:
        self.link.send(Give(index))
        return _received(self.link)

    def take(self, index: int, chunks: Iterable[bytes]) -> None:
        self.link.send(Take(index))
        _send(self.link, chunks)
        self.link.expect(Done)

    def drop(self, index: int) -> None:
        self._ask(Drop(index))

    def _ask(self, request: Adopt | Rewind | Drop) -> None:
        self.link.send(request)
        self.link.expect(Done)


_Folders: TypeAlias = Sequence[Folder | _RemoteFolder]


def arrange(own: Folder, manifest: Manifest, peers: Sequence[tuple[Link, Hello]], keepers: int) -> Manifest:
    """As process 0, leave one copy of each partition, ready to resume, in the first `keepers` folders."""
    folders: _Folders = [own, *(_RemoteFolder(link) for link, _ in peers)]
    hellos = [
        Hello(0, {}, manifest, recovery.survey(own.state, own.partitions)),
        *(hello for _, hello in peers),
    ]
    holders, surveys = _current_copies(manifest, hellos)
    for hello in hellos:
        for survey in hello.partitions:
            if holders[survey.index] != hello.process_id:
                folders[hello.process_id].drop(survey.index)

    # Process 0 goes last, so an interruption leaves others one generation ahead. Two steps tell that
    # from its folder's having been restored alone.
    for _ in range(2):
        manifest = replace(
            manifest, generation=manifest.generation + 1, keepers=max(manifest.keepers, keepers)
        )
        for folder in reversed(folders):
            folder.adopt(manifest)
    for folder in folders:
        folder.rewind(*recovery.resume_point(surveys))

    moves = plan_moves(holders, keepers)
    for index, target in moves.items():
        folders[target].take(index, folders[holders[index]].give(index))
        folders[holders[index]].drop(index)
    if moves:
        _log.info("Moved %d of %d recovery partitions.", len(moves), len(holders))
    own.adopt(manifest := replace(manifest, keepers=keepers))
    for link, _ in peers:
        link.send(Done())
    return manifest


def serve(own: Folder, link: Link) -> None:
    """Do as process 0 asks while it arranges the partitions."""
    while True:
        match link.receive():
            case Adopt(manifest):
                own.adopt(manifest)
            case Rewind(execution, epoch):
                own.rewind(execution, epoch)
            case Drop(index):
                own.drop(index)
            case Take(index):
                own.take(index, _received(link))
            case Give(index):
                _send(link, own.give(index))
                continue
            case Done():
                return
            case _:
                raise PeerError(f"{link.peer} is out of step")
        link.send(Done())


def plan_moves(holders: Mapping[int, int], keepers: int) -> dict[int, int]:
    """Return where to move which partitions, so that the first `keepers` processes hold even shares."""
    room = Counter(place % keepers for place in range(len(holders)))
    leaving = []
    for index, holder in sorted(holders.items()):
        room[holder] -= 1
        if room[holder] < 0:
            leaving.append(index)
    return dict(zip(leaving, room.elements(), strict=True))


def _current_copies(
    manifest: Manifest, hellos: Sequence[Hello]
) -> tuple[dict[int, int], list[recovery.Survey]]:
    holders: dict[int, int] = {}
    surveys, stale = [], []
    for hello in hellos:
        lead = hello.manifest.generation - manifest.generation if hello.manifest else 0
        if lead > 1:
            raise OpenworldError(
                f"the state folder of process 0 is older than that of process {hello.process_id}: "
                "restore all folders from one backup"
            )
        if lead < 0 and hello.partitions:
            stale.append(hello.process_id)
            continue
        for survey in hello.partitions:
            if holders.setdefault(survey.index, hello.process_id) == hello.process_id:
                surveys.append(survey)
    if recovery.is_whole(surveys):
        return holders, surveys
    if stale:
        raise OpenworldError(
            f"the state folder of process {stale[0]} is older than that of process 0: "
            "restore all folders from one backup"
        )
    raise OpenworldError(
        f"these {len(hellos)} processes hold only {len(surveys)} of the recovery partitions, which were "
        f"spread over {manifest.keepers}: start each with its own state folder, and run `openworld rescale` "
        "before leaving one out"
    )


def _send(link: Link, chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        link.send(Chunk(chunk))
    link.send(Chunk(b""))


def _received(link: Link) -> Iterator[bytes]:
    while chunk := link.expect(Chunk).content:
        yield chunk
