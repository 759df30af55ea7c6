from openworld.flows.embedding import Embedder, choose_pipeline
from openworld.flows.embedding.projection import ProjectionEncoder
from openworld.schemas.config import EmbeddingConfig


def embed_all(texts):
    embedder = Embedder(ProjectionEncoder, masked=False, english_only=True)
    for text in texts:
        embedder.embed([text])


def test_traffic_in_other_scripts_is_pointed_to_the_setting_once(caplog):
    embed_all(
        f"{text} {number}" for number in range(30) for text in ["重置密码", "نسيت كلمة المرور", "hello"]
    )
    (message,) = caplog.messages
    assert "embedding.model" in message


def test_accents_emoji_and_the_odd_foreign_request_raise_no_warning(caplog):
    embed_all(f"Café {number} in 東京 🙂" if number % 20 else f"重置密码 {number}" for number in range(400))
    assert caplog.messages == []


def test_only_the_default_model_is_known_to_be_english():
    choices = [{}, {"backend": "sentence-transformers"}, {"backend": "projection"}, {"model": "acme/many"}]
    defaults = [choose_pipeline(EmbeddingConfig(**choice), None).is_default_model for choice in choices]
    assert defaults == [True, True, False, False]
