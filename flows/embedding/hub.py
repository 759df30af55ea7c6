"""Models from the Hugging Face hub: fetched once, then read from its cache with no network."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import huggingface_hub as hf  # it loads each part when that is first used, and a cached model needs few
from huggingface_hub import constants

from openworld.flows.embedding.files import (
    ARCHITECTURE,
    MODULES,
    POOLING,
    SAFETENSORS,
    SENTENCE_SETTINGS,
    TOKENIZER,
    WEIGHTS,
)
from openworld.flows.embedding.pipeline import DEFAULT_MODELS, MULTILINGUAL_MODEL
from openworld.schemas.errors import OpenworldError, UsageError

_REACH_SECONDS = 15
# So that its publisher cannot change the vectors under a state. The Dockerfile fetches through this too.
REVISIONS = {
    DEFAULT_MODELS["onnx"]: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
# Not every copy of this model has an ONNX file, and all must give the same vectors.
_ONLY_WEIGHTS = {MULTILINGUAL_MODEL: (SAFETENSORS,)}

_log = logging.getLogger(__name__)


def settings_folder(model: str) -> Path:
    """Return the cache folder with a model's tokenizer and settings, downloading them if need be."""
    if not (tokenizer := _cached(model, TOKENIZER)):
        with _downloading(model):
            begin_download(model)
            # The tokenizer comes last: once it is in the cache, the rest is too.
            for name in (POOLING, SENTENCE_SETTINGS):
                _fetch_if_there(model, name)
            tokenizer = Path(hf.hf_hub_download(model, TOKENIZER, revision=REVISIONS.get(model)))
    return tokenizer.parent


def weights(model: str) -> Path:
    """Return a model's weights in the cache, downloading them if need be."""
    names = _ONLY_WEIGHTS.get(model, WEIGHTS)
    with _downloading(model):
        found = next(filter(None, (_cached(model, name) for name in names)), None)
        for name in () if found else names:
            for described_by in (ARCHITECTURE, MODULES) if name == SAFETENSORS else ():
                _fetch_if_there(model, described_by)
            if found := _fetch_if_there(model, name):
                break
    if found is None:
        raise UsageError(f'{model} has no ONNX weights: set embedding.backend = "sentence-transformers"')
    return found


@contextmanager
def _downloading(model: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except Exception as error:  # the hub client's errors change with its HTTP library
        raise download_failed(model, error) from error


def begin_download(model: str) -> None:
    """Raise at once if the hub cannot be reached. Its client would retry each file for half a minute."""
    from huggingface_hub.errors import HfHubHTTPError  # this module loads an HTTP client

    with suppress(HfHubHTTPError):  # any answer will do
        hf.get_hf_file_metadata(hf.hf_hub_url(model, TOKENIZER), timeout=_REACH_SECONDS)
    _log.info("Downloading %s, once", model)


def download_failed(model: str, error: Exception) -> OpenworldError:
    if model == MULTILINGUAL_MODEL:
        files = " ".join((TOKENIZER, POOLING, SENTENCE_SETTINGS, ARCHITECTURE, SAFETENSORS))
        return OpenworldError(
            f"cannot download {model}, the model for requests that are not in English ({first_line(error)}). "
            f"Where there is a network, run `hf download {model} {files} --revision {REVISIONS[model]} "
            "--local-dir multilingual`, and set OPENWORLD_EMBEDDING_MODEL to a copy of that folder. To go on "
            f"with the English model, which groups them poorly, set it to {DEFAULT_MODELS['onnx']}"
        )
    return OpenworldError(
        f"cannot download the model {model} ({first_line(error)}). Check the name and the network, set "
        "OPENWORLD_EMBEDDING_MODEL to a local folder that holds the model, or set "
        "OPENWORLD_EMBEDDING_BACKEND=projection, which needs no download"
    )


def first_line(error: BaseException) -> str:
    from huggingface_hub.errors import LocalEntryNotFoundError

    if isinstance(error, LocalEntryNotFoundError):
        return "the hub cannot be reached, or does not serve it"
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__


@contextmanager
def quietly(*libraries: str) -> Iterator[None]:
    """Hide the hub's and these libraries' warnings for a block only: the process may be a notebook's."""
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    with ExitStack() as undo:
        for log in map(logging.getLogger, ("huggingface_hub", *libraries)):
            undo.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        if not (sys.stderr.isatty() or are_progress_bars_disabled()):
            disable_progress_bars()
            undo.callback(enable_progress_bars)
        yield


def _cached(model: str, name: str) -> Path | None:
    if revision := REVISIONS.get(model):  # by the cache's documented layout, as its look-up is slow to import
        file = Path(
            constants.HF_HUB_CACHE, "--".join(["models", *model.split("/")]), "snapshots", revision, name
        )
        return file if file.is_file() else None
    path = hf.try_to_load_from_cache(model, name)
    return Path(path) if isinstance(path, str) else None


def _fetch_if_there(model: str, name: str) -> Path | None:
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError

    try:
        return Path(hf.hf_hub_download(model, name, revision=REVISIONS.get(model)))
    except LocalEntryNotFoundError as error:
        # A mirror may answer a bare 404, which the client reports as it does a dead network.
        cause = error.__cause__
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code == HTTPStatus.NOT_FOUND:
            return None
        raise
    except EntryNotFoundError:
        return None
