"""Ties the state to the embedding pipeline that made its vectors."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from openworld.flows.common.counters import Counters
from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.flows.embedding.step import Embed
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Embedded
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.store import open_store
from openworld.schemas.config import Config
from openworld.schemas.vector import Matrix


def recording_embed(
    state: Path, manifest: Manifest, config: Config, group: ProcessGroup, counters: Counters
) -> Embed:
    """Record the pipeline once it has worked, and before any of its vectors can reach a snapshot."""
    pipeline = choose_pipeline(config.embedding, manifest.pipeline)
    embedder = load_embedder(pipeline, config.embedding)
    among_workers = Lock()

    def record() -> None:
        nonlocal manifest
        with among_workers:
            if manifest.pipeline != pipeline:
                manifest = replace(manifest, pipeline=pipeline)
                if group.leads:
                    with closing(open_store(config.store, state, create=False)) as store:
                        store.record_pipeline(pipeline)
                    write_manifest(state, manifest)
                else:
                    group.tell(Embedded())

    def embed(texts: Sequence[str]) -> Matrix:
        vectors = embedder.embed(texts)
        counters.embedded += len(texts)
        record()
        return vectors

    group.listeners.append(lambda message: record() if isinstance(message, Embedded) else None)
    return embed
