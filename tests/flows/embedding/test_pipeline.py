import re

import msgspec
import pytest
from msgspec.structs import replace

from openworld.flows.embedding import choose_pipeline, choose_pipelines, load_embedder
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.pipeline import Pipeline, difference

E5 = {"backend": "sentence-transformers", "model": "intfloat/e5-small-v2"}


def choose(stored=None, **settings):
    return choose_pipeline(EmbeddingConfig(**settings), stored)


def model_folder(path, weights=b"weights"):
    path.mkdir(exist_ok=True)
    (path / "model.onnx").write_bytes(weights)
    (path / "tokenizer.json").write_text("{}")
    return str(path)


def test_new_state_gets_the_default_model_with_masking():
    pipeline = choose()
    assert (pipeline.backend, pipeline.model, pipeline.masking) == ("onnx", "Xenova/all-MiniLM-L6-v2", 1)
    assert msgspec.json.decode(msgspec.json.encode(pipeline), type=Pipeline) == pipeline


@pytest.mark.parametrize(
    ("backend", "model"),
    [("sentence-transformers", "sentence-transformers/all-MiniLM-L6-v2"), ("projection", "projection")],
)
def test_changing_only_the_backend_of_a_default_configuration_works(backend, model):
    assert choose(backend=backend, model="Xenova/all-MiniLM-L6-v2").model == model


@pytest.mark.parametrize(
    "settings", [{}, E5, {"backend": "projection", "mask": False}, {"precision": "float32"}]
)
def test_unset_or_repeated_settings_follow_the_state(settings):
    stored = choose(**settings)
    assert choose(stored) == choose(stored, threads=3) == stored
    for name, value in settings.items():
        assert choose(stored, **{name: value}) == stored


@pytest.mark.parametrize(
    ("made_with", "asked", "names"),
    [
        ({}, {"model": "acme/other"}, "Xenova/all-MiniLM-L6-v2.*acme/other"),
        ({}, {"backend": "projection"}, "Xenova/all-MiniLM-L6-v2.*projection"),
        ({}, {"backend": "sentence-transformers"}, r"\(onnx\).*\(sentence-transformers\)"),
        ({"backend": "projection"}, {"model": "acme/other"}, "projection.*acme/other"),
        (E5, {"model": "acme/other"}, "e5-small-v2.*acme/other"),
        ({}, {"mask": False}, "embedding.mask = true"),
    ],
)
def test_settings_that_are_given_change_the_pipeline(made_with, asked, names):
    stored = choose(**made_with)
    assert re.search(names, " ".join(difference(stored, choose(stored, **asked))))


def test_another_precision_needs_no_new_vectors():
    changed = choose(choose(), precision="float32")
    assert (changed.precision, difference(choose(), changed)) == ("float32", None)


def test_a_prefix_and_a_precision_do_not_pass_to_another_model_but_masking_does():
    changed = choose(choose(prefix="query: ", mask=False), model="acme/other")
    assert (changed.prefix, changed.precision, changed.masking) == ("", "float32", 0)


def test_contexts_may_take_the_multilingual_model_unless_a_user_chose_one():
    offered = choose_pipelines(EmbeddingConfig()).multilingual
    assert (offered.backend, offered.model, offered.precision) == ("onnx", MULTILINGUAL_MODEL, "int8")
    for settings in ({"model": "Xenova/all-MiniLM-L6-v2"}, {"backend": "projection"}, E5):
        assert choose_pipelines(EmbeddingConfig(**settings)).multilingual is None


@pytest.mark.parametrize("newer", [{"version": 99}, {"masking": 99}])
def test_a_newer_pipeline_is_refused(newer):
    with pytest.raises(UsageError, match=r"99.*newer openworld"):
        choose(replace(choose(), **newer))


@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({}, "int8"),
        ({"precision": "float32"}, "float32"),
        ({"model": MULTILINGUAL_MODEL}, "int8"),
        ({"model": "acme/other"}, "float32"),
        ({"model": "acme/other", "precision": "int8"}, "int8"),
        ({"backend": "sentence-transformers"}, "float32"),
    ],
)
def test_only_the_default_onnx_models_run_in_8_bits_unasked(settings, precision):
    assert choose(**settings).precision == precision


def test_8_bits_are_refused_for_a_backend_that_lacks_them():
    with pytest.raises(UsageError, match="needs the onnx backend, not projection"):
        choose(backend="projection", precision="int8")


def test_a_relative_folder_is_recorded_in_full(tmp_path, monkeypatch):
    folder = model_folder(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert choose(model="model").model == folder


def test_a_model_that_moves_is_the_same_and_one_that_changes_is_another(tmp_path):
    stored = choose(model=model_folder(tmp_path / "old"), mask=False)
    copy = model_folder(tmp_path / "copy")
    assert choose(stored, model=copy) == replace(stored, model=copy)
    assert not difference(stored, choose(stored, model=copy))
    assert difference(stored, choose(stored, model=model_folder(tmp_path / "other", b"retrained")))


def test_a_model_replaced_in_its_folder_is_refused(tmp_path):
    embedder = load_embedder(choose(model=model_folder(tmp_path)), EmbeddingConfig())
    model_folder(tmp_path, b"retrained")
    with pytest.raises(UsageError, match="not the one that made this state"):
        embedder.embed(["hi"])


def test_a_folder_without_a_usable_model_says_what_is_wrong(tmp_path):
    with pytest.raises(UsageError, match="there is no folder"):
        choose(model=str(tmp_path / "missing"))
    with pytest.raises(UsageError, match=r"must hold tokenizer\.json"):
        choose(model=str(tmp_path))
    with pytest.raises(OpenworldError, match="cannot load the model in"):
        load_embedder(choose(model=model_folder(tmp_path)), EmbeddingConfig()).embed(["hi"])
