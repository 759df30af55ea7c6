"""What the processes of a cluster must agree on, or an outcome's fate would depend on who handled it."""

from collections.abc import Mapping
from hashlib import file_digest
from pathlib import Path

import msgspec

from openworld.flows.embedding import choose_pipeline
from openworld.flows.system.disk import attempt
from openworld.flows.system.identity import product_version
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config

# These hold secrets, or may differ between machines. Any other section must agree, including a new one.
_LOCAL_SECTIONS = ("cluster", "embedding", "kafka", "log", "metrics", "server", "store", "webhooks")


def shared_settings(config: Config, asked: Mapping[str, object]) -> dict[str, str]:
    """Return a digest of each value that must agree, by name. `asked` adds values from the command."""
    values: dict[str, object] = {"version of openworld": product_version(), **asked}
    values["number of peers"] = len(config.cluster.peers)
    pipeline = choose_pipeline(config.embedding, None)
    # An unset one follows the state or the traffic, so it differs from one that names the default.
    unset = [
        getattr(config.embedding, name) is None
        for name in ("backend", "model", "mask", "precision", "prefix")
    ]
    model = pipeline.digest or str(pipeline)
    values["embedding pipeline"] = model, pipeline.masking, pipeline.precision, pipeline.prefix, unset
    values["kafka.group"] = config.kafka.group
    values["store.retention_days"] = _plain(config.store.retention_days)
    hooks = config.webhooks  # process 0 sends, but every process fills the outbox
    values["webhooks"] = bool(hooks.url or hooks.url_file), bool(hooks.slack_url or hooks.slack_url_file)
    for section, settings in msgspec.to_builtins(config).items():
        if section not in _LOCAL_SECTIONS:
            values |= {f"{section}.{key}": _plain(value) for key, value in settings.items()}
    if path := config.novelty.known_texts:
        with attempt("read novelty.known_texts", path), Path(path).expanduser().open("rb") as file:
            values["novelty.known_texts"] = file_digest(file, "sha256").hexdigest()
    return {name: derive_id(value) for name, value in values.items()}


def disagreement(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    names = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    return f"it differs from process 0 in: {', '.join(names)}" if names else None


def _plain(value: object) -> object:
    """A default of 5 and a setting of 5.0 agree."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
