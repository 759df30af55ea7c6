"""All that decides a text's vector. Contexts record it, as vectors of two pipelines do not compare."""

from typing import Literal, TypeAlias

from openworld.schemas.base import Value

Backend: TypeAlias = Literal["onnx", "sentence-transformers", "projection"]
Precision: TypeAlias = Literal["int8", "float32"]


class Pipeline(Value, frozen=True):
    backend: Backend
    model: str  # a hub name, or the absolute path of a folder
    masking: int = 1  # the version of the rules, or 0 for none
    version: int = 1  # the oldest that gives these vectors, so that they compare with older state's
    digest: str | None = None  # of the model's files, where known: one model has one digest in any place
    precision: Precision = "float32"
    prefix: str = ""

    def has_model_of(self, other: "Pipeline") -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return (self.backend, self.model) == (other.backend, other.model)

    def __str__(self) -> str:
        return self.backend if self.backend == "projection" else f"{self.model} ({self.backend})"


class Pipelines(Value, frozen=True):
    """Those that a job's contexts choose from."""

    usual: Pipeline | None = None  # None if nothing is to be embedded
    multilingual: Pipeline | None = None  # for traffic that is not English. None if a user chose the model
    first: Pipeline | None = None  # the state's first, which made the vectors of a context that records none


NO_PIPELINES = Pipelines()


def difference(one: Pipeline | None, other: Pipeline | None) -> tuple[str, str] | None:
    """Name each of two pipelines by what sets it apart. None if their vectors compare, or one is None."""
    if one is None or other is None or one == other:
        return None
    steps = {(each.masking, each.version, each.prefix) for each in (one, other)}
    if one.has_model_of(other) and len(steps) == 1:
        return None

    def name(pipeline: Pipeline) -> str:
        if str(one) != str(other) and not one.has_model_of(other):
            return str(pipeline)
        if bool(one.masking) != bool(other.masking):
            return f"embedding.mask = {str(bool(pipeline.masking)).lower()}"
        if one.prefix != other.prefix:
            return f'embedding.prefix = "{pipeline.prefix}"' if pipeline.prefix else "no embedding.prefix"
        return f"{pipeline}, version {pipeline.version}.{pipeline.masking} {pipeline.digest or ''}".rstrip()

    return name(one), name(other)
