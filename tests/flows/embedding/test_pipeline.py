import msgspec
import pytest
from msgspec.structs import replace

from openworld.flows.embedding import Pipeline, choose_pipeline, load_embedder
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError, UsageError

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
        ({}, {"precision": "float32"}, 'embedding.precision = "int8"'),
    ],
)
def test_another_pipeline_is_refused_by_name(made_with, asked, names):
    with pytest.raises(UsageError, match=names):
        choose(choose(**made_with), **asked)


@pytest.mark.parametrize("newer", [{"version": 99}, {"masking": 99}])
def test_a_newer_pipeline_is_refused(newer):
    with pytest.raises(UsageError, match=r"99.*newer openworld"):
        choose(replace(choose(), **newer))


@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({}, "int8"),
        ({"precision": "float32"}, "float32"),
        ({"model": "acme/other"}, "float32"),
        ({"model": "acme/other", "precision": "int8"}, "int8"),
        ({"backend": "sentence-transformers"}, "float32"),
    ],
)
def test_only_the_default_onnx_model_runs_in_8_bits_unasked(settings, precision):
    assert choose(**settings).precision == precision


def test_8_bits_are_refused_for_a_backend_that_lacks_them():
    with pytest.raises(UsageError, match="needs the onnx backend, not projection"):
        choose(backend="projection", precision="int8")


def test_a_relative_folder_is_recorded_in_full(tmp_path, monkeypatch):
    folder = model_folder(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert choose(model="model").model == folder


def test_a_model_may_move_but_not_change(tmp_path):
    stored = choose(model=model_folder(tmp_path / "old"), mask=False)
    copy = model_folder(tmp_path / "copy")
    assert choose(stored, model=copy) == replace(stored, model=copy)
    with pytest.raises(UsageError, match=r"old.*other"):
        choose(stored, model=model_folder(tmp_path / "other", b"retrained"))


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
