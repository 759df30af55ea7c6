"""Which pipelines a job uses, given its settings and its state."""

from pathlib import Path

from msgspec.structs import replace

from openworld.flows.embedding.files import folder_digest, is_folder_name
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.pipeline import Backend, Pipeline, Pipelines, Precision

# Raise one of these with any change that moves a vector. What contexts hold is then embedded again.
VERSION = 2  # clipping, windowing, pooling and the projection's features
MASKING_VERSION = 1

ENGLISH_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_MODELS: dict[Backend, str] = {
    "onnx": ENGLISH_MODEL,
    "sentence-transformers": "sentence-transformers/all-MiniLM-L6-v2",
    "projection": "projection",
}
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Lets state move between one of these on the hub and a copy of it in a folder, with no download.
_DIGESTS = {ENGLISH_MODEL: "4d2810af00b378f0", MULTILINGUAL_MODEL: "a7452bb361d4f56d"}


def choose_pipeline(settings: EmbeddingConfig, stored: Pipeline | None) -> Pipeline:
    """Return the pipeline that the settings ask for. Those that are unset follow `stored`."""
    if stored and is_newer(stored):
        raise UsageError(
            f"this state's embedding pipeline (version {stored.version}, masking {stored.masking}) "
            "comes from a newer openworld: upgrade, or use another --state"
        )
    model = _model(settings, stored)
    # A prefix and a precision suit one model only.
    before = stored if stored and stored.has_model_of(model) else None
    # What 8 bits cost in quality has been measured for the two default models only.
    usual: Precision = "int8" if model.backend == "onnx" and model.digest in _DIGESTS.values() else "float32"
    masked = (not stored or bool(stored.masking)) if settings.mask is None else settings.mask
    if settings.precision == "int8" and model.backend != "onnx":
        raise UsageError(f'embedding.precision = "int8" needs the onnx backend, not {model.backend}')
    if settings.prefix and model.backend == "projection":
        raise UsageError("embedding.prefix is for a model that was trained with one, not for the projection")
    return replace(
        model,
        # Version 2 changed only how other ONNX models than the English one are pooled.
        version=VERSION if model.backend == "onnx" and not is_english(model) else 1,
        masking=MASKING_VERSION if masked else 0,
        precision=settings.precision or (before.precision if before else usual),
        prefix=(before.prefix if before else "") if settings.prefix is None else settings.prefix,
    )


def choose_pipelines(
    settings: EmbeddingConfig, stored: Pipeline | None = None, first: Pipeline | None = None
) -> Pipelines:
    """Unless a user has chosen the model, a context may take the multilingual one."""
    usual, multilingual = choose_pipeline(settings, stored), None
    if is_english(usual) and settings.model is None:
        multilingual = choose_pipeline(replace(settings, model=MULTILINGUAL_MODEL), usual)
    return Pipelines(usual, multilingual, first or stored)


def located(pipeline: Pipeline, settings: EmbeddingConfig) -> Pipeline:
    """Return a context's pipeline for a reader, whose settings may name the same model in another place."""
    asked = choose_pipeline(settings, pipeline)
    return replace(pipeline, model=asked.model) if asked.has_model_of(pipeline) else pipeline


def is_english(pipeline: Pipeline) -> bool:
    named = pipeline.backend != "projection" and pipeline.model in DEFAULT_MODELS.values()
    return named or pipeline.digest == _DIGESTS[ENGLISH_MODEL]


def is_newer(pipeline: Pipeline) -> bool:
    return pipeline.version > VERSION or pipeline.masking > MASKING_VERSION


def _model(settings: EmbeddingConfig, stored: Pipeline | None) -> Pipeline:
    if stored and settings.backend in (None, stored.backend) and settings.model is None:
        return stored
    # Beside a projection's state, a model alone asks for a backend that can load one.
    backend = settings.backend or (stored.backend if stored and stored.backend != "projection" else "onnx")
    model = settings.model
    if backend == "projection" or not model or model in DEFAULT_MODELS.values():
        # The default model has two names, one for each runtime. Either selects it.
        model = DEFAULT_MODELS[backend]
    elif is_folder_name(model):
        folder = Path(model).expanduser().resolve()
        return Pipeline(backend, str(folder), digest=folder_digest(folder, backend))
    return Pipeline(backend, model, digest=_DIGESTS.get(model) if backend == "onnx" else None)
