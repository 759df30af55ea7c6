"""Spreading the recovery partitions over the state folders of a cluster, or gathering them in fewer.

It is safe to interrupt. A partition is deleted only once its copy is on the other disk, and the next
start drops the spare. A folder that missed a start has an older generation, and what it holds is never used.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace

from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Hello
from openworld.flows.runtime.recovery import Partitions, Survey, is_whole
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.schemas.errors import OpenworldError

_OLDER = "the state folder of process {} is older than that of process {}: restore all from one backup"

_log = logging.getLogger("openworld")


def place_partitions(hellos: Sequence[Hello], own: Partitions, group: ProcessGroup) -> Manifest:
    """With the others, leave one copy of each partition, ready to resume, in the keepers' folders."""
    manifest, keepers = hellos[0].manifest, min(hellos[0].keepers or len(hellos), len(hellos))
    assert manifest, "process 0 has one"
    holders, surveys = _current_copies(hellos, manifest)
    for index, holder in holders.items():
        if holder != group.process_id:
            own.drop(index)

    manifest = replace(manifest, keepers=max(manifest.keepers, keepers))
    if not group.leads:
        manifest = replace(manifest, leads=False, recovery=Manifest().recovery)
    # Process 0 goes last, so an interruption leaves the others one generation ahead. Each start adds two,
    # so that this differs from process 0's folder having been restored alone.
    for _ in range(2):
        manifest = replace(manifest, generation=manifest.generation + 1)
        for leaders_turn in (False, True):
            if group.leads == leaders_turn:
                write_manifest(own.state, manifest)
            group.barrier()
    own.rewind(surveys)

    moves = plan_moves(holders, keepers)
    for index, target in moves.items():
        _move(index, holders[index], target, own, group)
    group.barrier()
    if group.leads:
        if moves:
            _log.info("Moved %d of %d recovery partitions.", len(moves), len(holders))
        write_manifest(own.state, manifest := replace(manifest, keepers=keepers))
    group.barrier()
    return manifest


def _current_copies(hellos: Sequence[Hello], manifest: Manifest) -> tuple[dict[int, int], list[Survey]]:
    """Choose one copy of each partition. Return its holder by its index, and the surveys of those copies."""
    holders: dict[int, int] = {}
    surveys, stale = [], []
    for hello in hellos:
        lead = hello.manifest.generation - manifest.generation if hello.manifest else 0
        if lead > 1:
            raise OpenworldError(_OLDER.format(0, hello.process_id))
        for survey in hello.partitions:
            if lead < 0:
                stale.append(hello.process_id)
            elif holders.setdefault(survey.index, hello.process_id) == hello.process_id:
                surveys.append(survey)
    if is_whole(surveys):
        return holders, surveys
    if stale:
        raise OpenworldError(_OLDER.format(stale[0], 0))
    raise OpenworldError(
        f"these {len(hellos)} processes hold only {len(surveys)} of the recovery partitions, which were "
        f"spread over {manifest.keepers}: start each with its own state folder, and run `openworld rescale` "
        "before leaving one out"
    )


def plan_moves(holders: Mapping[int, int], keepers: int) -> dict[int, int]:
    """Return where to move which partitions, so that the first `keepers` processes hold even shares."""
    room = Counter(place % keepers for place in range(len(holders)))
    leaving = []
    for index, holder in sorted(holders.items()):
        room[holder] -= 1
        if room[holder] < 0:
            leaving.append(index)
    return dict(zip(leaving, room.elements(), strict=True))


def _move(index: int, source: int, target: int, own: Partitions, group: ProcessGroup) -> None:
    """The others have no link to each other, so process 0 passes the file on. No bytes mark its end."""
    if group.process_id in (0, source, target):
        inward, outward = (group.links[other - 1 if group.leads else 0] for other in (source, target))
        received = iter(partial(inward.expect, bytes), b"")
        chunks = own.read_file(index) if group.process_id == source else received
        if group.process_id == target:
            own.write_file(index, chunks)
        else:
            for chunk in chain(chunks, [b""]):
                outward.send(chunk)
    group.barrier()
    if group.process_id == source:
        own.drop(index)
