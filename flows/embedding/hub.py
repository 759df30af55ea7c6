"""Models from the Hugging Face hub: fetched once, then read from its cache with no network."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import huggingface_hub as hf  # it loads each part when that is first used, and a cached model needs few
from huggingface_hub import constants

from openworld.flows.embedding import files
from openworld.flows.embedding.pipeline import ENGLISH_MODEL, MULTILINGUAL_MODEL
from openworld.schemas.errors import OpenworldError, UsageError

_REACH_SECONDS = 15
# So that its publisher cannot change the vectors under a state. The Dockerfile fetches through this too.
REVISIONS = {
    ENGLISH_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def settings_folder(model: str) -> Path:
    """Return the cache folder with a model's tokenizer and settings, downloading the model if need be."""
    return (_cached(model, files.TOKENIZER) or _download(model)).parent


def weights(model: str) -> Path:
    """Return a model's weights in the cache, downloading them if need be."""
    if not _cached(model, *_weight_names(model)):
        _download(model)
    if found := _cached(model, *_weight_names(model)):
        return found
    raise UsageError(f'{model} has no ONNX weights: set embedding.backend = "sentence-transformers"')


def _weight_names(model: str) -> tuple[str, ...]:
    # Not every copy of that model has an ONNX file, and all must give the same vectors.
    return (files.SAFETENSORS,) if model == MULTILINGUAL_MODEL else files.WEIGHTS


def _download(model: str) -> Path:
    """Return the tokenizer. It comes last, so once it is in the cache, the rest is too."""
    with downloading(model):
        served = hf.list_repo_files(model, revision=REVISIONS.get(model))
        first_weights = [name for name in _weight_names(model) if name in served][:1]
        for name in (*(name for name in files.SETTINGS if name in served), *first_weights, files.TOKENIZER):
            path = hf.hf_hub_download(model, name, revision=REVISIONS.get(model))
        return Path(path)


@contextmanager
def downloading(model: str) -> Iterator[None]:
    """Fail at once if the hub cannot be reached. Its client would retry each file for half a minute."""
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError  # it loads an HTTP client

    try:
        with quietly():
            with suppress(HfHubHTTPError):  # any answer will do
                hf.get_hf_file_metadata(hf.hf_hub_url(model, files.TOKENIZER), timeout=_REACH_SECONDS)
            logging.getLogger(__name__).info("Downloading %s, once", model)
            yield
    except LocalEntryNotFoundError as error:
        raise _download_failed(model, "the hub cannot be reached, or does not serve it") from error
    except Exception as error:  # the hub client's errors change with its HTTP library
        raise _download_failed(model, first_line(error)) from error


def _download_failed(model: str, cause: str) -> OpenworldError:
    if model == MULTILINGUAL_MODEL:
        names = files.TOKENIZER, files.POOLING, files.SENTENCE_SETTINGS, files.ARCHITECTURE, files.SAFETENSORS
        options = f"--revision {REVISIONS[model]} --local-dir multilingual"
        return OpenworldError(
            f"cannot download {model}, the model for requests that are not in English ({cause}). "
            f"Where there is a network, run `hf download {model} {' '.join(names)} {options}`, and set "
            "OPENWORLD_EMBEDDING_MODEL to a copy of that folder. To go on with the English model, which "
            f"groups them poorly, set it to {ENGLISH_MODEL}"
        )
    return OpenworldError(
        f"cannot download the model {model} ({cause}). Check the name and the network, set "
        "OPENWORLD_EMBEDDING_MODEL to a local folder that holds the model, or set "
        "OPENWORLD_EMBEDDING_BACKEND=projection, which needs no download"
    )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__


@contextmanager
def quietly(*libraries: str) -> Iterator[None]:
    """Hide the hub's and these libraries' warnings for a block only: the process may be a notebook's."""
    with ExitStack() as undo:
        for log in map(logging.getLogger, ("huggingface_hub", *libraries)):
            undo.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        yield


def _cached(model: str, *names: str) -> Path | None:
    """Return the first of these files that is in the cache. The hub's own look-up is slow to import."""
    folder = Path(constants.HF_HUB_CACHE, "--".join(["models", *model.split("/")]))  # a documented layout
    latest = folder / "refs" / "main"
    revision = REVISIONS.get(model) or (latest.read_text().strip() if latest.is_file() else "")
    return next((path for name in names if (path := folder / "snapshots" / revision / name).is_file()), None)
