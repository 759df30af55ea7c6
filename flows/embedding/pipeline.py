"""All that decides a text's vector. State records it, because vectors of two pipelines do not compare."""

from pathlib import Path
from typing import Literal, TypeAlias

from msgspec.structs import replace

from openworld.flows.embedding.files import folder_digest, is_folder_name
from openworld.flows.embedding.pooling import is_as_in_version_1
from openworld.schemas.base import Value
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import UsageError

Backend: TypeAlias = Literal["onnx", "sentence-transformers", "projection"]
Precision: TypeAlias = Literal["int8", "float32"]

# Raise one of these with any change that moves a vector, and keep the old behaviour for old state.
VERSION = 2  # clipping, windowing, pooling and the projection's features
OWN_POOLING = 2  # the version from which an ONNX model is pooled as it asks
MASKING_VERSION = 1

DEFAULT_MODELS: dict[Backend, str] = {
    "onnx": "Xenova/all-MiniLM-L6-v2",
    "sentence-transformers": "sentence-transformers/all-MiniLM-L6-v2",
    "projection": "projection",
}
# Lets state move between the hub's default model and a copy of it in a folder, with no download.
_HUB_DIGESTS = {DEFAULT_MODELS["onnx"]: "4d2810af00b378f0"}


class Pipeline(Value, frozen=True):
    backend: Backend
    model: str  # a hub name, or the absolute path of a folder
    masking: int = MASKING_VERSION  # 0 is none
    version: int = 1  # the oldest that gives these vectors, so that they compare with older state's
    digest: str | None = None  # of the model's files, where known: one model has one digest in any place
    precision: Precision = "float32"
    prefix: str = ""

    @property
    def is_default_model(self) -> bool:
        named = self.backend != "projection" and self.model in DEFAULT_MODELS.values()
        return named or self.digest in _HUB_DIGESTS.values()

    @property
    def is_newer(self) -> bool:
        return self.version > VERSION or self.masking > MASKING_VERSION

    def __str__(self) -> str:
        return self.backend if self.backend == "projection" else f"{self.model} ({self.backend})"


def choose_pipeline(settings: EmbeddingConfig, stored: Pipeline | None) -> Pipeline:
    """Return the pipeline to use and to record. It differs from `stored` only if the model has moved."""
    if stored is None:
        return _new(settings)
    if stored.is_newer:
        raise UsageError(
            f"this state's embedding pipeline (version {stored.version}, masking {stored.masking}) "
            "comes from a newer openworld: upgrade, or use another --state"
        )
    if settings.mask is not None and settings.mask != bool(stored.masking):
        raise UsageError(
            f"this state was made with embedding.mask = {str(not settings.mask).lower()}: "
            "remove the setting, or use another --state"
        )
    if settings.precision not in (None, stored.precision):
        raise UsageError(
            f'this state was made with embedding.precision = "{stored.precision}": '
            "remove the setting, or use another --state"
        )
    if settings.prefix not in (None, stored.prefix):
        raise UsageError(
            f"this state was made with {_prefix(stored)}: remove the setting, or use another --state"
        )
    if settings.backend in (None, stored.backend) and settings.model in (None, stored.model):
        return stored
    # Beside a projection's state, a model alone asks for a backend that can load one.
    backend = settings.backend or ("onnx" if stored.backend == "projection" else stored.backend)
    asked = _named(backend, settings.model)
    if not _same_model(asked, stored):
        raise UsageError(
            f"this state was made with {stored}, and the settings ask for {asked}. Their vectors do not "
            "compare: remove embedding.backend and embedding.model, or use another --state"
        )
    return replace(stored, model=asked.model)


def difference(one: Pipeline, other: Pipeline) -> tuple[str, str] | None:
    """Name each of two pipelines by what sets it apart, or return None if their vectors compare."""
    steps = {(each.masking, each.version, each.prefix) for each in (one, other)}
    if _same_model(one, other) and len(steps) == 1:
        return None

    def name(pipeline: Pipeline) -> str:
        if str(one) != str(other) and not _same_model(one, other):
            return str(pipeline)
        if bool(one.masking) != bool(other.masking):
            return f"embedding.mask = {str(bool(pipeline.masking)).lower()}"
        if one.prefix != other.prefix:
            return _prefix(pipeline)
        return f"{pipeline}, version {pipeline.version}.{pipeline.masking} {pipeline.digest or ''}".rstrip()

    return name(one), name(other)


def _new(settings: EmbeddingConfig) -> Pipeline:
    named = _named(settings.backend or "onnx", settings.model)
    if settings.precision == "int8" and named.backend != "onnx":
        raise UsageError(f'embedding.precision = "int8" needs the onnx backend, not {named.backend}')
    if settings.prefix and named.backend == "projection":
        raise UsageError("embedding.prefix is for a model that was trained with one, not for the projection")
    if named.backend == "onnx" and not named.is_default_model and not is_as_in_version_1(named.model):
        named = replace(named, version=OWN_POOLING)
    # What 8 bits cost in quality has been measured for the default model only.
    usual: Precision = "int8" if named.backend == "onnx" and named.is_default_model else "float32"
    masking = 0 if settings.mask is False else MASKING_VERSION
    return replace(
        named, masking=masking, precision=settings.precision or usual, prefix=settings.prefix or ""
    )


def _prefix(pipeline: Pipeline) -> str:
    return f'embedding.prefix = "{pipeline.prefix}"' if pipeline.prefix else "no embedding.prefix"


def _named(backend: Backend, model: str | None) -> Pipeline:
    if backend == "projection" or not model or model in DEFAULT_MODELS.values():
        # The default model has two names, one for each runtime. Either selects it.
        model = DEFAULT_MODELS[backend]
    elif is_folder_name(model):
        folder = Path(model).expanduser().resolve()
        return Pipeline(backend, str(folder), digest=folder_digest(folder, backend))
    return Pipeline(backend, model, digest=_HUB_DIGESTS.get(model))


def _same_model(one: Pipeline, other: Pipeline) -> bool:
    if one.digest and other.digest:
        return one.digest == other.digest
    return (one.backend, one.model) == (other.backend, other.model)
