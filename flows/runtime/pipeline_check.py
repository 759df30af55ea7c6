"""Ties the state to the embedding pipeline that made its vectors."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.models import Models
from openworld.flows.monitoring import Monitor
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Embedded
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.store import open_store
from openworld.schemas.config import Config
from openworld.schemas.pipeline import Pipeline, difference
from openworld.schemas.vector import Matrix


def recording_models(
    state: Path, manifest: Manifest, config: Config, group: ProcessGroup, monitor: Monitor
) -> Models:
    """Record the pipeline once it has worked, and before any of its vectors can reach a snapshot."""
    pipelines = choose_pipelines(config.embedding, manifest.pipeline, manifest.first_pipeline)
    pipeline, embed_with, counters = pipelines.usual, load_models(config.embedding), monitor.counters
    among_workers = Lock()

    def record() -> None:
        nonlocal manifest
        with among_workers:
            if pipeline and manifest.pipeline != pipeline:
                first = pipelines.first if difference(pipelines.first, pipeline) else None
                manifest = replace(manifest, pipeline=pipeline, first_pipeline=first)
                if group.leads:
                    with closing(open_store(config.store, state, create=False)) as store:
                        store.record_pipeline(pipeline)
                    write_manifest(state, manifest)
                else:
                    group.tell(Embedded())

    def embed(used: Pipeline, texts: Sequence[str]) -> Matrix:
        vectors = embed_with(used, texts)
        counters.embedded += len(texts)
        if used in (pipeline, pipelines.multilingual):
            record()
        return vectors

    group.listeners.append(lambda message: record() if isinstance(message, Embedded) else None)
    return Models(pipelines, monitor.timed(embed), counters.count_embedded_again)
